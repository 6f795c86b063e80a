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
	"github.com/rackhand/rackhand/ops/internal/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/remote"
)

// Host runs commands on a node.
type Host interface {
	Connect(ctx context.Context) error
	Output(ctx context.Context, script string, env map[string]string) (string, error)
	RunOnce(ctx context.Context, id string, c remote.Command) error
}

// Driver implements cluster.Driver, cluster.Drainer and cluster.Witness. The cluster's ID is its name.
type Driver struct {
	config  *inventory.Cluster
	nodes   []*inventory.Node
	host    func(*inventory.Node) Host
	records func(context.Context) map[string]fleet.Record

	mu sync.Mutex
	// witnesses gave the last list. They are asked first, so that looks don't flit between members that lag.
	witnesses []*inventory.Node
}

// New returns a driver. The nodes' records tell it which have been removed.
func New(inv *inventory.Inventory, c *inventory.Cluster, host func(*inventory.Node) Host, records func(context.Context) map[string]fleet.Record) *Driver {
	return &Driver{config: c, nodes: inv.Nodes, host: host, records: records}
}

// Close has nothing to close: the connections are the caller's.
func (d *Driver) Close() error { return nil }

// nodeOf finds a member's node, even one that has lost its cluster key. It is nil for a stranger.
func (d *Driver) nodeOf(p fleet.Peer) *inventory.Node {
	var named *inventory.Node
	for _, n := range d.nodes {
		switch {
		case n.Address == "":
		case fleet.SameHost(n.Member.Address, p.Address) || fleet.SameHost(n.Address, p.Address):
			return n
		case is(p, n.Member.Name, n.Member.Address):
			named = n
		}
	}
	return named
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
		"RACKHAND_MEMBER": name, "RACKHAND_MEMBER_ADDRESS": address, "RACKHAND_ROLE": "voter", "RACKHAND_PEERS": strings.Join(peers, " "),
	}
	if worker {
		vars["RACKHAND_ROLE"] = "worker"
	}
	return vars
}

// recalled lists the addresses of the last known voters, less the node's own.
func recalled(known cluster.Known, node cluster.Node) (peers []string) {
	for _, p := range known.Members {
		if p.Votes() && !is(p, node.Name, node.Address) {
			peers = append(peers, p.Address)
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
		return fault.Errorf(fault.Passing, "the cluster's %s command did not end in time; if it needs longer, raise the node's timeouts", key)
	}
	return fmt.Errorf("the cluster's %s command: %w", key, err)
}

// Start runs the start command.
func (d *Driver) Start(ctx context.Context, known cluster.Known, node cluster.Node) error {
	return run(ctx, "start", d.config.Start, node, recalled(known, node))
}

// Stop runs the stop command. Only its status can tell whether the service is gone, so a failure is
// not passed on as a remote.ExitError, which the caller would forgive.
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
	err := run(ctx, "drain", d.config.Drain, node, recalled(known, node))
	if how.Lose {
		return fault.As(fault.Passing, err) // which is what --force drain goes on past
	}
	return err
}

// Undrain runs the undrain command.
func (d *Driver) Undrain(ctx context.Context, known cluster.Known, node cluster.Node) error {
	return run(ctx, "undrain", d.config.Undrain, node, recalled(known, node))
}

// askOutsider runs members on a node that this store has never seated. Of one that it has, whatever is
// there is known to be its own, and one that was removed is never asked.
func (d *Driver) askOutsider(ctx context.Context, address string) ([]fleet.Member, error) {
	n, err := d.nodeAt(address)
	if err != nil {
		return nil, err
	}
	if seat := d.records(ctx)[n.Name].Seat; seat != nil && seat.Cluster == d.config.Name {
		return nil, nil
	}
	return d.ask(ctx, n)
}

// HasData is false only where members succeeds and prints nothing: a failure may be a member that is stopped (R7).
func (d *Driver) HasData(ctx context.Context, node cluster.Node) (bool, error) {
	members, err := d.askOutsider(ctx, node.Address)
	if _, ran := errors.AsType[*remote.ExitError](err); ran {
		return true, nil
	}
	return len(members) > 0, err
}

// Serves names, by its members, a cluster that an outsider says it is in.
func (d *Driver) Serves(ctx context.Context, address string) (string, error) {
	members, err := d.askOutsider(ctx, address)
	if _, ran := errors.AsType[*remote.ExitError](err); ran {
		return "", nil // HasData reports it
	} else if len(members) == 0 {
		return "", err
	}
	var names []string
	for _, m := range members {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	return "{" + fleet.Fold(names) + "}", nil
}

// await calls try until it succeeds, fails for good, or ctx ends. It then returns the last thing that try said.
func await(ctx context.Context, say func(string), try func() error) error {
	var last error
	for pause := 100 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		err := try()
		if err == nil || ctx.Err() == nil && fault.KindOf(err) != fault.Passing {
			return err
		}
		if ctx.Err() == nil || last == nil {
			last = err
			say(err.Error())
		}
		select {
		case <-ctx.Done():
			return fault.As(fault.Passing, last)
		case <-time.After(pause):
		}
	}
}
