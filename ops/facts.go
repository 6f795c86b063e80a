package ops

import (
	"context"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/observe"
)

// Facts asks the nodes' BMCs and hosts what the machines are made of. It changes nothing.
// It calls each as the answers arrive, one call at a time.
func (e *Engine) Facts(ctx context.Context, names []string, each func(fleet.FactsReading)) error {
	nodes, err := e.nodes(names)
	if err != nil {
		return err
	}
	snap, err := e.observer.Observe(ctx, nodes, observe.BMC|observe.Host)
	if err != nil {
		return err
	}
	each = oneAtATime(each)
	fanOut(ctx, nodes, maxHardwareReadings, func(n *inventory.Node) { each(e.observer.ReadFacts(ctx, snap, n)) })
	return ctx.Err()
}

// BIOS is like Facts, for the BIOS settings that the nodes' BMCs have.
func (e *Engine) BIOS(ctx context.Context, names []string, each func(fleet.BIOSReading)) error {
	nodes, err := e.nodes(names)
	if err != nil {
		return err
	}
	capable := slices.DeleteFunc(slices.Clone(nodes), func(n *inventory.Node) bool {
		_, err := e.observer.BIOSOf(n)
		return err != nil
	})
	snap, err := e.observer.Observe(ctx, capable, observe.BMC)
	if err != nil {
		return err
	}
	each = oneAtATime(each)
	fanOut(ctx, nodes, maxHardwareReadings, func(n *inventory.Node) { each(e.observer.ReadBIOS(ctx, snap, n)) })
	return ctx.Err()
}
