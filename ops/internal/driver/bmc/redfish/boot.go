package redfish

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

var bootTargets = map[bmc.Device]string{bmc.PXE: "Pxe", bmc.Disk: "Hdd", bmc.Setup: "BiosSetup"}

type bootOverride struct {
	Target  string `json:"BootSourceOverrideTarget"`
	Enabled string `json:"BootSourceOverrideEnabled"`
	Mode    string `json:"BootSourceOverrideMode,omitempty"`
}

// SetBoot chooses the device for the next boot only. It waits for a machine to finish its self-test,
// if the BMC asks that.
func (c *controller) SetBoot(ctx context.Context, device bmc.Device) error {
	target, ok := bootTargets[device]
	if !ok {
		return fault.Errorf(fault.Permanent, "unknown boot device %q", device)
	}
	for wait := newRetryTimer(c.timeouts.Power); ; {
		err := c.setBoot(ctx, target)
		if !mustWait(err) {
			return err
		}
		if !wait.again(ctx) {
			return fault.As(fault.Transient, err)
		}
	}
}

func mustWait(err error) bool {
	answer, ok := refusal(err)
	return ok &&
		(answer.status == http.StatusConflict || answer.hasMessageID("UnableToModifyDuringSystemPOST", "ResourceInUse"))
}

// mayAcceptOtherForm reports whether the BMC may take the same change in another form or place.
func mayAcceptOtherForm(err error) bool {
	answer, ok := refusal(err)
	if !ok || mustWait(err) {
		return false
	}
	return answer.ok() || answer.absent() || answer.is(http.StatusBadRequest, http.StatusUnprocessableEntity)
}

func (c *controller) setBoot(ctx context.Context, target string) error {
	s, err := c.system(ctx)
	if err != nil {
		return err
	}
	settings, err := follow[system](ctx, c, s.Settings.SettingsObject)
	if err != nil {
		return err
	}
	places := append([]*system{s}, settings...)
	if len(settings) > 0 && settings[0].Boot.Target != "" {
		slices.Reverse(places) // where the settings hold an override, the system's may be only a report
	}
	// Some BMCs reset the fields that a PATCH leaves out, and others refuse a PATCH that includes the boot mode.
	forms := []bootOverride{{Target: target, Enabled: "Once"}}
	if s.Boot.Mode != "" {
		forms = slices.Insert(forms, 0, bootOverride{
			target, "Once", map[bool]string{true: "UEFI", false: "Legacy"}[c.uefi],
		})
	}
	var first error
	for _, place := range places {
		for _, form := range forms {
			change, _ := json.Marshal(struct{ Boot bootOverride }{form}) // strings always encode
			err = c.patch(ctx, "set the boot device", place.resource, change)
			if !mayAcceptOtherForm(err) {
				return err
			}
			if first == nil {
				first = err
			}
		}
	}
	return first
}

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

// Identify switches the system's light or, if it has none, that of its chassis.
func (c *controller) Identify(ctx context.Context, on bool) error {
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
	boxes, readErr := follow[chassis](ctx, c, s.Links.Chassis...)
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
