// Package script drives any cluster through commands of the operator's own, which run on its nodes.
package script

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// Host runs commands on a node.
type Host interface {
	Connect(ctx context.Context) error
	Output(ctx context.Context, script string, env map[string]string) (string, error)
	RunOnce(ctx context.Context, id string, c ssh.Command) error
}

// Driver implements cluster.Driver, cluster.Drainer and cluster.SelfChecker. The cluster's ID is its name.
type Driver struct {
	config  *inventory.Cluster
	nodes   []*inventory.Node
	host    func(*inventory.Node) Host
	records func(context.Context) map[string]fleet.Record
	redact  func(string) string
	// startupTimeout is how long members may go on failing on a first node that an earlier run has just started.
	startupTimeout time.Duration

	mu sync.Mutex
	// lastAnswered gave the last list. They are asked first, so that the view doesn't alternate between members that
	// lag.
	lastAnswered []*inventory.Node
}

// New returns a driver. The nodes' records tell it which have been removed.
func New(
	inv *inventory.Inventory, c *inventory.Cluster, host func(*inventory.Node) Host,
	records func(context.Context) map[string]fleet.Record,
) *Driver {
	return &Driver{
		config: c, nodes: inv.Nodes, host: host, records: records, redact: inv.Redact, startupTimeout: 15 * time.Second,
	}
}

// Close has nothing to close: the connections are the caller's.
func (d *Driver) Close() error { return nil }

func keyOf(n *inventory.Node) fleet.MemberKey {
	return fleet.MemberKey{Name: n.Member.Name, Address: n.Member.Address, Host: n.Address}
}

// nodeOf finds a member's node, even one that has lost its cluster key.
// It is nil for a member that is not in the inventory.
func (d *Driver) nodeOf(p fleet.Peer) *inventory.Node {
	// Any node's address counts for more than another's name, so the first round leaves the name out.
	for _, peer := range []fleet.Peer{{Address: p.Address}, p} {
		members := []fleet.Member{{Peer: peer}}
		for _, n := range d.nodes {
			if n.Address != "" && keyOf(n).Find(members) != nil {
				return n
			}
		}
	}
	return nil
}

func (d *Driver) nodeAt(address string) (*inventory.Node, error) {
	if n := d.nodeOf(fleet.Peer{Address: address}); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("no node has the address %s", address)
}

// env describes the member that a command is about.
func env(name, address string, worker bool, peers []string) map[string]string {
	vars := map[string]string{
		"RACKHAND_MEMBER": name, "RACKHAND_MEMBER_ADDRESS": address, "RACKHAND_ROLE": "voter",
		"RACKHAND_PEERS": strings.Join(peers, " "),
	}
	if worker {
		vars["RACKHAND_ROLE"] = "worker"
	}
	return vars
}

// knownVoters lists the addresses of the last known voters, less the node's own.
func knownVoters(known cluster.Known, node cluster.Node) (peers []string) {
	members := known.Listed()
	own := node.Key().Find(members)
	for i, m := range members {
		if m.Votes() && &members[i] != own {
			peers = append(peers, m.Address)
		}
	}
	return peers
}

// run runs one of the cluster's commands on the node, if the inventory gives it.
func run(ctx context.Context, key, script string, node cluster.Node, peers []string) error {
	if script == "" {
		return nil
	}
	return failed(ctx, key, node.Run(ctx, script, env(node.Name, node.Address, node.Worker, peers)))
}

func failed(ctx context.Context, key string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		limit := "timeouts.health"
		if key == "drain" || key == "undrain" || key == "leave" {
			limit = "timeouts.drain"
		}
		return fault.Errorf(fault.Transient,
			"the cluster's %s command did not end in time; if it needs longer, raise %s", key, limit)
	}
	return fmt.Errorf("the cluster's %s command: %w", key, err)
}

// Start runs the start command.
func (d *Driver) Start(ctx context.Context, known cluster.Known, node cluster.Node) error {
	return run(ctx, "start", d.config.Start, node, knownVoters(known, node))
}

// Stop runs the stop command. Only its status can tell whether the service is gone, so a failure is
// not passed on as a ssh.ExitError, which the caller would forgive.
func (d *Driver) Stop(ctx context.Context, node cluster.Node) error {
	if err := run(ctx, "stop", d.config.Stop, node, nil); err != nil {
		return fault.Errorf(fault.KindOf(err), "%s", err)
	}
	return nil
}

// Reset leaves old data to the join command, which alone knows where it is.
func (d *Driver) Reset(context.Context, cluster.Node) error { return nil }

// Losses lists nothing, since the drain command decides what may go.
func (d *Driver) Losses(context.Context, cluster.Node) ([]string, error) { return nil, nil }

// Drain runs the drain command.
func (d *Driver) Drain(ctx context.Context, known cluster.Known, node cluster.Node, how cluster.Draining) error {
	err := run(ctx, "drain", d.config.Drain, node, knownVoters(known, node))
	if how.Lose {
		return fault.As(fault.Transient, err) // which is what --force drain goes on past
	}
	return err
}

// Undrain runs the undrain command.
func (d *Driver) Undrain(ctx context.Context, known cluster.Known, node cluster.Node) error {
	return run(ctx, "undrain", d.config.Undrain, node, knownVoters(known, node))
}

// membership returns what the node's record says of its membership of this cluster, or nil.
func (d *Driver) membership(ctx context.Context, n *inventory.Node) *fleet.Seat {
	membership := d.records(ctx)[n.Name].Seat
	if membership == nil || membership.Cluster != d.config.Name {
		return nil
	}
	return membership
}

// listUnlessRemoved runs members on the node. One that was removed is never asked: what it holds is known to be
// left over, and the join command sets that aside.
func (d *Driver) listUnlessRemoved(ctx context.Context, n *inventory.Node) ([]fleet.Member, error) {
	if membership := d.membership(ctx, n); membership != nil && membership.Left {
		return nil, nil
	}
	return d.listMembers(ctx, n)
}

func ranAndFailed(err error) bool {
	_, ran := errors.AsType[*ssh.ExitError](err)
	return ran
}

// HasData is false only where members succeeds and prints nothing: a failure may be a member that is stopped.
func (d *Driver) HasData(ctx context.Context, node cluster.Node) (bool, error) {
	n, err := d.nodeAt(node.Address)
	if err != nil {
		return false, err
	}
	members, err := d.listUnlessRemoved(ctx, n)
	if ranAndFailed(err) {
		return true, nil
	}
	return len(members) > 0, err
}

// Serves names the cluster that a node says it is in. The list has no ID, so that is this cluster for a node that
// is on record in it, and otherwise one that is named by its members.
func (d *Driver) Serves(ctx context.Context, address string) (string, error) {
	n, err := d.nodeAt(address)
	if err != nil {
		return "", err
	}
	members, err := d.listUnlessRemoved(ctx, n)
	switch {
	case ranAndFailed(err):
		return "", nil // that is how members says that the service is down, and HasData reports it
	case len(members) == 0:
		return "", err
	case d.membership(ctx, n) != nil:
		return d.config.Name, nil
	}
	return nameOf(members), nil
}

func nameOf(members []fleet.Member) string {
	var names []string
	for _, m := range members {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	return "{" + fleet.Fold(names) + "}"
}

// retry calls try until it succeeds, fails permanently, or ctx ends. If ctx ends, it returns the last error.
func retry(ctx context.Context, progress func(string), try func() error) error {
	var last error
	for pause := 100 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		err := try()
		if err == nil || ctx.Err() == nil && fault.KindOf(err) != fault.Transient {
			return err
		}
		if ctx.Err() == nil || last == nil {
			last = err
			progress(err.Error())
		}
		select {
		case <-ctx.Done():
			return fault.As(fault.Transient, last)
		case <-time.After(pause):
		}
	}
}
