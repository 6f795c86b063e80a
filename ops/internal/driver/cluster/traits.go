package cluster

import (
	"fmt"

	"github.com/rackhand/rackhand/inventory"
)

// Traits are all that the planner and the executor need to know of a cluster's driver.
// The zero value, which a cluster that the inventory lacks has, can do nothing.
type Traits struct {
	// CanCreate says that rackhand creates such a cluster. Otherwise it only joins nodes to one that exists.
	CanCreate bool
	// HasOwnID says that any member can be asked for the ID of its cluster, even one that has been removed.
	HasOwnID bool
	// KnownByName says that the cluster's ID is only its name, and that only a member's start command
	// can tell whether it is stopped.
	KnownByName bool
	// HasLearners says that a node joins without a vote, and is promoted once it has caught up.
	HasLearners bool
	// HandsOver says that a leader passes its leadership on before it is removed.
	HandsOver bool
	// NeedsItsData says that a member must never start with an empty disk, since it would forget its votes.
	NeedsItsData bool
	// CanDrain says that members carry work which can be moved. DrainsByAPI says that this needs no login to the node.
	CanDrain, DrainsByAPI bool
	// FencesDead says that removing a dead member restarts its work elsewhere, so it must be seen to be stopped first.
	FencesDead bool
	// JoinsOnce says that the join command can't be run twice, so that a node is reset before a second try.
	JoinsOnce bool
	// CanStart and CanStop say that there is a command for that.
	CanStart, CanStop bool
	// CanRecover says that the driver is Recoverable.
	CanRecover bool

	// Service is what plans call the program on a node, and StopSummary the step that stops it.
	Service, StopSummary string
}

var traits = map[string]func(*inventory.Cluster) Traits{
	"etcd": func(*inventory.Cluster) Traits {
		return Traits{
			CanCreate: true, HasOwnID: true, HasLearners: true, HandsOver: true, NeedsItsData: true,
			CanStart: true, CanStop: true, Service: "etcd", StopSummary: "stop etcd", CanRecover: true,
		}
	},
	"kubernetes": func(c *inventory.Cluster) Traits {
		return Traits{
			CanCreate: c.Create != nil, CanDrain: true, DrainsByAPI: true, FencesDead: true, JoinsOnce: true,
			CanStart: c.Start != "", CanStop: true, Service: "kubernetes", StopSummary: "reset its kubelet",
		}
	},
	"script": func(c *inventory.Cluster) Traits {
		return Traits{
			CanCreate: true, KnownByName: true, CanDrain: c.Drain != "",
			CanStart: c.Start != "", CanStop: c.Stop != "", Service: c.Name, StopSummary: "stop " + c.Name,
		}
	},
}

// TraitsOf returns the traits of a cluster's driver. The cluster may be nil.
func TraitsOf(c *inventory.Cluster) Traits {
	if c == nil || traits[c.Driver] == nil {
		return Traits{}
	}
	return traits[c.Driver](c)
}

// CheckTraits fails if the cluster's driver has no traits, so that nothing is planned by guessing them.
func CheckTraits(c *inventory.Cluster) error {
	if traits[c.Driver] == nil {
		return fmt.Errorf("cluster %s has the unknown driver %q", c.Name, c.Driver)
	}
	return nil
}
