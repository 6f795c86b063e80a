// Package cluster says what rackhand asks of a cluster, whatever its kind. Drivers hold no policy:
// guards, locks and records are the caller's.
package cluster

import (
	"context"
	"errors"
	"io"

	"github.com/rackhand/rackhand/ops/fleet"
)

// ErrExited marks a service that was started and did not stay up. It ends the driver's own retries,
// but it is a crash loop, which may be transient.
var ErrExited = errors.New("exited after it was started")

// Known is what the caller knows of a cluster before asking it.
type Known struct {
	// ID is the pinned cluster ID. An endpoint that answers for another is never believed or changed.
	// Empty means that none is on record.
	ID    string
	Token string
	// Members is the last known list. Addresses are further hosts that may be members.
	Members   []fleet.Peer
	Addresses []string
	// Voters are those of Addresses that are to have a vote.
	Voters []string
	// Check is the caller's guard, and may be nil. Remove runs it immediately before each attempt to remove the member,
	// since another voter may have died while it waited. If it fails, Remove returns its error and tries no more.
	Check func(context.Context) error
}

// Listed is Members in the form that a fleet.MemberKey searches.
func (k Known) Listed() []fleet.Member {
	members := make([]fleet.Member, len(k.Members))
	for i, p := range k.Members {
		members[i].Peer = p
	}
	return members
}

// Guard runs Check, if there is one.
func (k Known) Guard(ctx context.Context) error {
	if k.Check == nil {
		return nil
	}
	return k.Check(ctx)
}

// Node is a machine that is, or is to be, a member.
type Node struct {
	Name    string // the member's name
	Address string // the member's address
	Host    string // the machine's own address, which may differ
	ID      string // the member ID on its record, if there is one
	Worker  bool   // it is to have no vote
	// Left says that the node's last cluster was ended or left, so Create may set aside whatever it still holds.
	Left bool
	// Ended says that its cluster is being ended, or never got beyond this node, so that there is no quorum to keep.
	Ended bool
	// Config is the content of the cluster's create.config, and Voters are the healthy voters among the other nodes.
	// They are set for a Creator's Create and Join.
	Config []byte
	Voters []Node
	// Run runs a script under sh on the machine, alone and with its output logged.
	Run func(ctx context.Context, script string, env map[string]string) error
	// Ask runs a script that changes nothing, and returns its standard output.
	Ask func(ctx context.Context, script string, env map[string]string) (string, error)
	// Fetch reads a file of the machine's. Send writes one, which only the login may read.
	Fetch func(ctx context.Context, path string, w io.Writer) error
	Send  func(ctx context.Context, path string, r io.Reader) error
	// KubeDir is kubeadm's folder on the machine, if the member is a static pod of that Kubernetes.
	KubeDir string
	// Progress reports progress in one line.
	Progress func(text string)
	// Conceal keeps a secret that the driver made out of all that is shown or saved.
	Conceal func(secret string)
}

// Key finds the node among a cluster's members.
func (n Node) Key() fleet.MemberKey {
	return fleet.MemberKey{ID: n.ID, Name: n.Name, Address: n.Address, Host: n.Host}
}

// Driver speaks to one cluster. It is safe for concurrent use, and its errors carry a fault.Kind.
// Every change may be called again after a crash at any point, and then finishes the job.
// Changes retry transient faults until their context ends.
type Driver interface {
	// Observe reads the member list and each member's health. It never waits on one endpoint for the
	// list while another answers, and sends nothing further to an address that is not a member.
	Observe(ctx context.Context, known Known) fleet.ClusterView
	// Serves returns the ID of the cluster that answers at address, or "" if nothing listens there.
	// Anything else, such as silence or a failed TLS handshake, is an error.
	Serves(ctx context.Context, address string) (string, error)
	// HasData reports whether the node's disk holds a member's data.
	HasData(ctx context.Context, node Node) (bool, error)

	// Create starts a cluster of one, unless it is running already, and waits until it is healthy.
	// It refuses a node that is in a cluster with others.
	Create(ctx context.Context, token string, node Node) (fleet.ClusterView, error)
	// Join adds the node, starts it and waits until it is a healthy voter. It goes on with a learner
	// that it finds at the node's address. If it fails, other than by cancellation, it leaves no learner.
	Join(ctx context.Context, known Known, node Node) error
	// Start starts a member on its own data and settings, unless it is running. It doesn't wait for quorum.
	Start(ctx context.Context, known Known, node Node) error
	// Remove hands over leadership if the member leads, removes it, and confirms that from a survivor.
	Remove(ctx context.Context, known Known, memberID string, say func(string)) error
	// Stop stops the service on the node, and waits until nothing listens.
	Stop(ctx context.Context, node Node) error
	// Reset sets the node's data aside. It refuses while a member runs there.
	Reset(ctx context.Context, node Node) error

	Close() error
}

// Creator is the Driver of a cluster that has the key create. Its Create writes rackhand's login to this machine,
// and returns before the member is healthy.
type Creator interface {
	// CheckConfig fails if the node's Config can't be used for it. It does no I/O.
	CheckConfig(node Node) error
	// CheckUnused fails if the login's files exist, or if something answers at the cluster's endpoint.
	CheckUnused(ctx context.Context) error
	// SetLoginAside renames those files once the cluster has ended, so that it can be created again.
	SetLoginAside() error
}

// Leader is a Driver whose cluster is spared an election if its leader steps down before it stops.
type Leader interface {
	// HandOver returns once the member doesn't lead, or is the only voter.
	HandOver(ctx context.Context, known Known, memberID string, say func(string)) error
}

// SelfChecker is a Driver whose Observe has a member's health at second hand,
// and so may not have noticed a quick restart.
type SelfChecker interface {
	// CheckSelf fails unless the node itself says that it is a healthy member.
	CheckSelf(ctx context.Context, node Node) error
}

// Drainer is a Driver whose members carry work that can be moved to others.
type Drainer interface {
	// Losses lists the work whose data a drain would lose, less what the inventory allows. It changes nothing.
	Losses(ctx context.Context, node Node) ([]string, error)
	// Drain keeps new work off the member, moves what it has, and waits until that runs elsewhere.
	// Work that plainly won't, or that can't be moved in time, is a transient fault.
	Drain(ctx context.Context, known Known, node Node, how Draining) error
	// Undrain undoes what Drain did, and nothing that somebody else did.
	Undrain(ctx context.Context, known Known, node Node) error
}

// Draining is how to drain.
type Draining struct {
	// Dead says that the member is not healthy, so that nothing on it will confirm that it has ended.
	Dead bool
	// Lose allows what Losses lists.
	Lose bool
}
