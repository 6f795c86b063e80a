package bmc

import (
	"context"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Surveyor is a Controller that can list a machine's network cards and drives without booting it.
type Surveyor interface {
	Survey(ctx context.Context) (fleet.Discovery, error)
}
