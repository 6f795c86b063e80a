package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

var bootTargets = map[bmc.Device]string{
	bmc.PXE: "Pxe", bmc.Disk: "Hdd", bmc.Setup: "BiosSetup", bmc.CD: "Cd", bmc.HTTP: "UefiHttp",
}

type bootOverride struct {
	Target  string `json:"BootSourceOverrideTarget"`
	Enabled string `json:"BootSourceOverrideEnabled"`
	Mode    string `json:"BootSourceOverrideMode,omitempty"`
}

// bootSettings are a system's Boot.
type bootSettings struct {
	bootOverride
	Allowed []string `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
}

func (s *system) boot() bootSettings { return *cmp.Or(s.Boot, &bootSettings{}) }

// bootControl chooses what a machine boots from.
type bootControl struct {
	*machine
	uefi bool
}

// CheckBoot fails if a boot override would change the machine's boot mode for good.
func (c *bootControl) CheckBoot(ctx context.Context) error {
	s, err := c.system(ctx)
	if err == nil {
		_, err = c.bootForms(s, bootTargets[bmc.PXE])
	}
	return err
}

// bootForms lists the ways to ask for an override, the best first.
func (c *bootControl) bootForms(s *system, target string) ([]bootOverride, error) {
	boot, mode := s.boot(), "Legacy"
	if c.uefi {
		mode = "UEFI"
	}
	plain := bootOverride{Target: target, Enabled: "Once"}
	switch {
	case boot.Mode == "" && c.uefi && s.has(uefiHasOwnTargets) && slices.Contains(boot.Allowed, "Uefi"+target):
		return []bootOverride{{Target: "Uefi" + target, Enabled: "Once"}}, nil
	case boot.Mode == "":
		return []bootOverride{plain}, nil
	case !s.has(bootModeIsASetting):
		// Some BMCs reset the fields that a PATCH leaves out, and others refuse a PATCH that includes the mode.
		return []bootOverride{{target, "Once", mode}, plain}, nil
	case boot.Mode == mode || target == bootTargets[bmc.Setup]: // the setup is where the mode is changed
		return []bootOverride{plain}, nil
	}
	other := map[bool]string{true: "bios", false: "uefi"}[c.uefi]
	return nil, fault.Errorf(fault.Permanent, "BMC %s says that the machine boots by %s, but the inventory says %s. "+
		"Change the boot mode in its BIOS setup, or give the node firmware: %s", c.name, brief(boot.Mode), mode, other)
}

// SetBoot chooses the device for the next boot only. It waits for a machine to finish its self-test,
// if the BMC asks that.
func (c *bootControl) SetBoot(ctx context.Context, device bmc.Device) error {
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

func (c *bootControl) setBoot(ctx context.Context, target string) error {
	s, err := c.system(ctx)
	if err != nil {
		return err
	}
	forms, err := c.bootForms(s, s.target(target))
	if err != nil {
		return err
	}
	settings, err := follow[system](ctx, c.client, s.Settings.SettingsObject)
	if err != nil {
		return err
	}
	places := append([]*system{s}, settings...)
	if len(settings) > 0 && settings[0].boot().Target != "" {
		slices.Reverse(places) // where the settings hold an override, the system's may be only a report
	}
	var first error
	for _, place := range places {
		err = c.patchBoot(ctx, place, forms)
		if !mayAcceptOtherForm(err) {
			return err
		}
		first = cmp.Or(first, err)
	}
	// AMI's BMCs name their settings only in the refusal.
	named, err := follow[system](ctx, c.client, settingsNamedIn(first, s))
	if err != nil || len(named) == 0 {
		return cmp.Or(err, first)
	}
	return c.patchBoot(ctx, named[0], forms)
}

// patchBoot tries each form. If all are refused, it returns the first refusal.
func (c *bootControl) patchBoot(ctx context.Context, place *system, forms []bootOverride) (first error) {
	for _, form := range forms {
		change, _ := json.Marshal(struct{ Boot bootOverride }{form}) // strings always encode
		err := c.patch(ctx, "set the boot device", place.resource, change)
		if !mayAcceptOtherForm(err) {
			return err
		}
		first = cmp.Or(first, err)
	}
	return first
}

// settingsNamedIn finds a path just below the system's own in a refusal. One of another system is never taken.
func settingsNamedIn(err error, s *system) link {
	answer, _ := refusal(err)
	below := regexp.MustCompile(regexp.QuoteMeta(strings.TrimSuffix(s.Path, "/")) + `/\w+`)
	for _, m := range answer.messages() {
		if path := below.FindString(m.Message + " " + strings.Join(m.MessageArgs, " ")); path != "" {
			return link{path}
		}
	}
	return link{}
}
