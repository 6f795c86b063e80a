package redfish

import (
	"context"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

// identifyLight holds the identify light's property under both its current and its deprecated Redfish name.
type identifyLight struct {
	LocationIndicatorActive *bool
	IndicatorLED            string
}

// changes lists the ways to switch it.
func (l identifyLight) changes(on bool) (ways []string) {
	if l.LocationIndicatorActive != nil {
		ways = append(ways, fmt.Sprintf(`{"LocationIndicatorActive":%t}`, on))
	}
	switch {
	case l.IndicatorLED == "":
		return ways
	case on:
		return append(ways, `{"IndicatorLED":"Lit"}`, `{"IndicatorLED":"Blinking"}`)
	}
	return append(ways, `{"IndicatorLED":"Off"}`)
}

// lightControl works a machine's identify light.
type lightControl struct{ *machine }

// Identify switches the system's light or, if it has none, that of its chassis.
func (c *lightControl) Identify(ctx context.Context, on bool) error {
	s, err := c.system(ctx)
	if err != nil {
		return err
	}
	err = fault.Errorf(fault.Permanent, "BMC %s has no identify light", c.name)
	settled := func(r resource, l identifyLight) bool {
		return slices.ContainsFunc(l.changes(on), func(change string) bool {
			err = c.patch(ctx, "switch the identify light", r, []byte(change))
			return !mayAcceptOtherForm(err)
		})
	}
	if settled(s.resource, s.identifyLight) {
		return err
	}
	boxes, readErr := follow[chassis](ctx, c.client, s.Links.Chassis...)
	if readErr != nil {
		return readErr
	}
	for _, box := range boxes {
		if settled(box.resource, box.identifyLight) {
			break
		}
	}
	return err
}
