package observe

import (
	"context"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// survey is what the node's BMC lists of its hardware, or nil if its protocol has no such thing.
func (o *Observer) survey(ctx context.Context, n *inventory.Node) *fleet.Discovery {
	surveyor, ok := o.drivers.BMC(n).(bmc.Surveyor)
	if !ok {
		return nil
	}
	found, err := surveyor.Survey(ctx)
	if err != nil {
		found.Gap = o.text.Sanitize(err.Error())
	}
	return &found
}
