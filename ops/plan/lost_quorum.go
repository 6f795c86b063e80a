package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// A cluster has lost its quorum only on evidence. Silence is none: the members may be serving,
// while rackhand's own network path, certificate or password is at fault.

// isOff reports whether the node's BMC says so, and nothing says otherwise.
func isOff(n *fleet.Node) bool {
	return n.Seen.BMC.OK && n.Seen.Power == fleet.PowerOff && !n.Seen.SSH.OK && n.Seen.Standing.Serves == ""
}

// unreachable reports whether nothing at all is known of the node.
func unreachable(n *fleet.Node) bool {
	return !n.Seen.BMC.OK && !n.Seen.SSH.OK && n.Seen.Standing.Serves == ""
}

// CheckDown fails unless an examined node's member is seen not to run.
// With forced, the operator vouches for a node that can't be reached in any way.
func CheckDown(n *fleet.Node, forced bool) error {
	switch seen := n.Seen; {
	case isOff(n), seen.Standing.Stopped, forced && unreachable(n):
		return nil
	case seen.Standing.Problem != "":
		return fmt.Errorf("%s: %s", n.Name, seen.Standing.Problem)
	case seen.SSH.OK, seen.Standing.Serves != "":
		return fmt.Errorf("%s runs its member", n.Name)
	case seen.BMC.OK:
		return fmt.Errorf("%s is powered on, and doesn't answer over SSH", n.Name)
	}
	return fmt.Errorf("%s answers neither over SSH nor through a BMC", n.Name)
}

// hasLeader also counts a cluster that an alarm keeps from taking writes. A recovery would not help that.
func hasLeader(snap *fleet.Snapshot, c *fleet.Cluster) bool {
	return slices.ContainsFunc(c.Members, func(m fleet.Member) bool {
		n := snap.Node(m.Node)
		return m.Leader || m.Healthy || n != nil && n.Seen.Standing.HasLeader && n.Seen.Standing.Serves == c.ID
	})
}

// takesPart reports whether the node may hold data of the cluster. A survivor's own list may be out of date.
func takesPart(n *fleet.Node, c *fleet.Cluster) bool {
	seat := n.Record.Seat
	return n.Place(c.Name) != nil || n.OldData == c.Name || seat != nil && !seat.Left
}

// CheckQuorumLost fails unless the cluster is seen to have no quorum. Its nodes must have been examined.
func CheckQuorumLost(inv *inventory.Inventory, snap *fleet.Snapshot, name string, forced bool) error {
	c := snap.Cluster(name)
	if hasLeader(snap, c) {
		return fmt.Errorf("cluster %s has quorum, so there is nothing to recover; "+
			"rackhand apply brings back the members that are down", name)
	}
	voters, _ := c.Voters()
	var mayServe []string
	for _, m := range c.Strangers() {
		if m.Votes() && !forced {
			mayServe = append(mayServe, m.Label())
		}
	}
	limit := len(inv.Nodes) + len(c.Members)
	for _, def := range votersOf(inv, name) {
		n := snap.Node(def.Name)
		if !takesPart(n, c) || n.OldData != "" {
			continue
		}
		if n.Place(name) == nil && !c.Answered && def.Cluster.Name != name {
			voters++ // kubeadm adds a stacked member, so the list on record may lack it
		}
		if data := n.Seen.Standing.Data; data != nil && len(data.Members) > 0 && !c.Answered {
			limit = min(limit, len(data.Members)) // members may have been removed by hand since the list was recorded
		}
		if n.Seen.Standing.Serves == "" && CheckDown(n, forced) != nil {
			mayServe = append(mayServe, n.Name)
		}
	}
	switch {
	case voters == 0:
		return fmt.Errorf("no member of cluster %s is on record, and none answers", name)
	case len(mayServe) < fleet.Majority(min(voters, limit)):
		return nil
	}
	why := "no answer"
	if c.Problem != nil {
		why = c.Problem.Reason
	} else if i := slices.IndexFunc(c.Members, func(m fleet.Member) bool { return m.Label() == mayServe[0] }); i >= 0 {
		why = c.Members[i].Reason
	}
	advice := "If they are lost, stop etcd on them or power them off"
	if slices.ContainsFunc(mayServe, func(name string) bool {
		return snap.Node(name) == nil || unreachable(snap.Node(name))
	}) {
		advice += "; --force quorum vouches for those that neither SSH nor a BMC reaches"
	}
	return fmt.Errorf("can't tell whether cluster %s has quorum: %s may be serving, unseen from here (%s). %s",
		name, fleet.Fold(mayServe), why, advice)
}

// votersOf lists the nodes that the inventory gives a vote in the cluster, also by way of a Kubernetes on top of it.
func votersOf(inv *inventory.Inventory, name string) []*inventory.Node {
	return slices.DeleteFunc(slices.Clone(inv.Nodes), func(n *inventory.Node) bool {
		return n.Cluster == nil || n.Cluster.Name != name && n.Cluster.Etcd != name || n.Member.Role == inventory.Worker
	})
}

// survivors lists the examined nodes that have data of the cluster, the freshest first.
func survivors(nodes []*nodePlan, c *fleet.Cluster) []*nodePlan {
	found := slices.DeleteFunc(slices.Clone(nodes), func(np *nodePlan) bool {
		standing := np.seen.Seen.Standing
		return standing.Data == nil || np.seen.OldData != "" || holdsOtherCluster(standing, c)
	})
	slices.SortStableFunc(found, func(x, y *nodePlan) int {
		a, b := x.seen.Seen.Standing, y.seen.Seen.Standing
		switch {
		case a.Data.Revision != b.Data.Revision:
			return falseFirst(a.Data.Revision < b.Data.Revision, a.Data.Revision > b.Data.Revision)
		case a.OnDisk != b.OnDisk:
			return falseFirst(a.OnDisk, b.OnDisk) // their indexes are not counted alike
		}
		return falseFirst(a.Data.Index < b.Data.Index, a.Data.Index > b.Data.Index)
	})
	return found
}

func holdsOtherCluster(standing fleet.Standing, c *fleet.Cluster) bool {
	if standing.OnDisk {
		return len(c.Members) > 0 && !sharesMember(standing.Data, c, nil)
	}
	return standing.Serves != "" && c.ID != "" && standing.Serves != c.ID
}

// sharesMember reports whether the data lists a member of the cluster, or one of the former IDs.
func sharesMember(data *fleet.Backup, c *fleet.Cluster, former []string) bool {
	return slices.ContainsFunc(data.Members, func(p fleet.Peer) bool {
		return slices.Contains(former, p.ID) || fleet.MemberKey{ID: p.ID}.Find(c.Members) != nil
	})
}

var errOffline = errors.New("backup and recover have to ask the members, so they can't go with --offline")
