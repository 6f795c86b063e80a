package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

// Status observes the chosen nodes, and every cluster and pool. An empty selector chooses all nodes.
// It returns the snapshot, and the chosen nodes in it.
func (e *Engine) Status(ctx context.Context, sel inventory.Selector) (*fleet.Snapshot, []*fleet.Node, error) {
	return e.status(ctx, sel, observe.Status)
}

func (e *Engine) status(
	ctx context.Context, sel inventory.Selector, depth observe.Depth,
) (*fleet.Snapshot, []*fleet.Node, error) {
	sel.All = sel.All || sel.Empty()
	candidates, err := e.inv.Select(sel, nil)
	if err != nil {
		return nil, nil, usage(err)
	}
	depth |= observe.Settings | observe.Expiry | observe.ForKeys(e.inv.LiveKeys(sel))
	snap, err := e.observer.Observe(ctx, candidates, depth)
	if err != nil {
		return nil, nil, err
	}
	chosen, err := plan.Select(e.inv, snap, sel)
	nodes := make([]*fleet.Node, len(chosen))
	for i, n := range chosen {
		nodes[i] = snap.Node(n.Name)
	}
	return snap, nodes, usage(err)
}

// Select returns the names that a selector chooses. It observes the nodes only if the selector asks for a state.
func (e *Engine) Select(ctx context.Context, sel inventory.Selector) ([]string, error) {
	var names []string
	if len(e.inv.LiveKeys(sel)) > 0 {
		_, nodes, err := e.Status(ctx, sel)
		for _, n := range nodes {
			names = append(names, n.Name)
		}
		return names, err
	}
	nodes, err := e.inv.Select(sel, nil)
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names, usage(err)
}

func (e *Engine) nodes(names []string) ([]*inventory.Node, error) {
	nodes := make([]*inventory.Node, len(names))
	for i, name := range names {
		nodes[i] = e.inv.Node(name)
		if nodes[i] == nil {
			_, err := e.inv.Select(inventory.Selector{Names: []string{name}}, nil)
			return nil, usage(cmp.Or(err, fmt.Errorf("%q is no node's name", name)))
		}
	}
	return nodes, nil
}

// PowerReading is one BMC's answer.
type PowerReading struct {
	Node    string
	Power   fleet.Power
	Problem *fleet.Problem // why the power is unknown; nil for a node that has no BMC
}

// maxPowerReadings bounds a sweep, whose replies arrive in a burst.
const maxPowerReadings = 2048

// Power asks the nodes' BMCs and nothing else. It calls each as the answers arrive, one call at a time.
func (e *Engine) Power(ctx context.Context, names []string, each func(PowerReading)) error {
	return sweep(ctx, e, names, maxPowerReadings,
		func(c bmc.Controller) (fleet.Power, error) { return c.Power(ctx) },
		func(node string, power fleet.Power, p *fleet.Problem) {
			if p != nil || power == "" { // a node with no BMC is not asked
				power = fleet.PowerUnknown
			}
			each(PowerReading{Node: node, Power: power, Problem: p})
		})
}

func fanOut(ctx context.Context, nodes []*inventory.Node, limit int, do func(*inventory.Node)) {
	var wg sync.WaitGroup
	defer wg.Wait()
	slots := make(chan struct{}, limit)
	for _, n := range nodes {
		slots <- struct{}{}
		if ctx.Err() != nil {
			return
		}
		wg.Go(func() {
			defer func() { <-slots }()
			do(n)
		})
	}
}

// Logs returns the last limit lines (0: all) whose ID is above after, oldest first. No names means all nodes.
func (e *Engine) Logs(ctx context.Context, names []string, after int64, limit int) ([]fleet.LogLine, error) {
	return e.store.Logs(ctx, e.withFormerNames(ctx, names), after, limit)
}

// History returns the last limit entries (0: all), oldest first. No names means all nodes.
func (e *Engine) History(ctx context.Context, names []string, limit int) ([]fleet.Entry, error) {
	return e.store.History(ctx, e.withFormerNames(ctx, names), limit)
}

// Erasures returns the record of each secure erase, oldest first. No names means all nodes, forgotten ones too.
func (e *Engine) Erasures(ctx context.Context, names []string) ([]fleet.Erasure, error) {
	return e.store.Erasures(ctx, e.withFormerNames(ctx, names))
}

// withFormerNames adds the names that renamed nodes had before, unless another node has such a name now.
func (e *Engine) withFormerNames(ctx context.Context, names []string) []string {
	records := e.store.Latest(ctx).Nodes
	all := slices.Clone(names)
	for _, name := range names {
		for _, former := range records[name].FormerNames {
			if e.inv.Node(former) == nil && !slices.Contains(all, former) {
				all = append(all, former)
			}
		}
	}
	return all
}

// NetbootConfig is the lines that a site's own DHCP server needs, for network boot in mode external.
func (e *Engine) NetbootConfig() (string, error) {
	text, err := netboot.External(e.inv)
	return text, usage(err)
}
