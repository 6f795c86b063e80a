package bmc

import (
	"context"

	"github.com/rackhand/rackhand/ops/fleet"
)

// PartLister is a Controller that knows what the machine is made of.
type PartLister interface {
	// Parts gives the facts other than firmware, OS and kernel. With an error, it gives those that it could read.
	Parts(ctx context.Context) (fleet.Facts, error)
}
