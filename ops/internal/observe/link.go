package observe

import (
	"context"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/jump"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/store"
)

const maxAttempts = 3

// Observe observes the nodes now, all at once. Other nodes appear with their records alone.
// The locks in own are the caller's, and don't show.
//
// What is seen while the jump host is away would read as dead nodes, so it is never returned.
func (o *Observer) Observe(
	ctx context.Context, nodes []*inventory.Node, depth Depth, own ...store.Key,
) (*fleet.Snapshot, error) {
	if depth&^Files == 0 {
		return o.observeOnce(ctx, nodes, depth, own)
	}
	for range maxAttempts {
		mark, err := o.drivers.Link.Await(ctx, jump.ShortPatience)
		if err != nil {
			return nil, err
		}
		if snap, err := o.observeOnce(ctx, nodes, depth, own); err != nil || o.drivers.Link.Held(ctx, mark) {
			return snap, err
		}
	}
	return nil, fault.Errorf(fault.Transient, "jump host %s: the connection keeps breaking",
		o.drivers.Link.Status().Name)
}

// whileConnected reports whether the link was up for all of look, which is not called while it is down.
func (o *Observer) whileConnected(ctx context.Context, look func()) bool {
	mark, err := o.drivers.Link.Await(ctx, 0)
	if err != nil {
		return false
	}
	look()
	return o.drivers.Link.Held(ctx, mark)
}
