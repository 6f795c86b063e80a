package redfish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// pushButton toggles the power, so a second one undoes the first.
const pushButton = "PushPowerButton"

// resets gives, for each action, the reset types that carry it out: the best first.
// "Off" is not in the standard. Cray's BMCs list it beside ForceOff, for a clean shutdown.
var resets = map[bmc.Action]struct {
	purpose string
	types   []string
	leaves  fleet.Power
}{
	bmc.On:    {"power on", []string{"On", "ForceOn", pushButton}, fleet.PowerOn},
	bmc.Off:   {"power off", []string{"ForceOff"}, fleet.PowerOff},
	bmc.Soft:  {"shut down", []string{"GracefulShutdown", pushButton, "Off"}, fleet.PowerOff},
	bmc.Cycle: {"cycle the power", []string{"PowerCycle", "ForceRestart"}, fleet.PowerUnknown},
}

type resetAction struct {
	Target  string
	Allowed []string `json:"ResetType@Redfish.AllowableValues"`
	Info    string   `json:"@Redfish.ActionInfo"`
}

// powerControl reads and switches a machine's power.
type powerControl struct{ *machine }

// Power reads the power. A machine that is powering on or off counts as on, so that callers can rely on "off".
func (c *powerControl) Power(ctx context.Context) (fleet.Power, error) {
	_, power, err := c.power(ctx)
	return power, err
}

func (c *powerControl) power(ctx context.Context) (*system, fleet.Power, error) {
	s, err := c.system(ctx)
	if err != nil {
		return nil, fleet.PowerUnknown, err
	}
	switch strings.ToLower(s.PowerState) {
	case "off":
		return s, fleet.PowerOff, nil
	case "on", "poweringon", "poweringoff", "paused":
		return s, fleet.PowerOn, nil
	}
	return nil, fleet.PowerUnknown, fault.Errorf(fault.Transient,
		`BMC %s gives the power state as "%s"`, c.name, brief(s.PowerState))
}

// powerBefore reads the power for an action. A machine on its way down counts as on, but won't stay so:
// to switch it on, it must first be off.
func (c *powerControl) powerBefore(ctx context.Context, action bmc.Action) (*system, fleet.Power, error) {
	for wait := newRetryTimer(c.timeouts.Power); ; {
		s, power, err := c.power(ctx)
		if err != nil || action != bmc.On || !strings.EqualFold(s.PowerState, "PoweringOff") {
			return s, power, err
		}
		if !wait.again(ctx) {
			return nil, fleet.PowerUnknown, fault.Errorf(fault.Transient,
				"BMC %s says that the machine is still powering off; try again, or raise timeouts.power", c.name)
		}
	}
}

// SetPower changes the power. A cycle starts a machine that is off, which not every BMC would do.
func (c *powerControl) SetPower(ctx context.Context, action bmc.Action) error {
	if _, ok := resets[action]; !ok {
		return fault.Errorf(fault.Permanent, "unknown power action %q", action)
	}
	for wait := newRetryTimer(c.timeouts.Power); ; {
		// Reading the power also checks that the session is alive, which matters since a cycle is sent only once.
		s, power, err := c.powerBefore(ctx, action)
		if err != nil || power == resets[action].leaves {
			return err
		}
		if action == bmc.Cycle && power == fleet.PowerOff {
			action = bmc.On
		}
		err = c.reset(ctx, s, action)
		// For up to a minute after a power-off, some BMCs answer that they can't switch the machine on yet.
		answer, answered := refusal(err)
		if action != bmc.On || !answered || !answer.is(http.StatusConflict) {
			return err
		}
		if !wait.again(ctx) {
			return fault.Errorf(fault.Transient, "%w, for %s (timeouts.power)", err, c.timeouts.Power)
		}
	}
}

// cycleInTwoSteps is for a BMC that can only switch off and on. Its errors are permanent,
// so that no caller repeats the cycle.
func (c *powerControl) cycleInTwoSteps(ctx context.Context) error {
	err := c.SetPower(ctx, bmc.Off)
	for wait, power := newRetryTimer(c.timeouts.Power), fleet.PowerOn; err == nil && power != fleet.PowerOff; {
		if !wait.again(ctx) {
			err = fmt.Errorf("it is not off after %s (timeouts.power)", c.timeouts.Power)
			break
		}
		power, _ = c.Power(ctx) // some BMCs drop off the network for a moment when the power changes
	}
	if err == nil {
		err = c.SetPower(ctx, bmc.On)
	}
	if err != nil {
		return fault.Errorf(fault.Permanent, "the power cycle stopped half-way, and the machine may be off: %s", err.Error())
	}
	return nil
}

func (c *powerControl) reset(ctx context.Context, s *system, action bmc.Action) error {
	reset := resets[action]
	allowed, err := c.resetTypes(ctx, s)
	if err != nil {
		return err
	}
	kind := resetType(action, allowed)
	switch {
	case kind != "":
	case action == bmc.Cycle && resetType(bmc.Off, allowed) != "" && resetType(bmc.On, allowed) != "":
		return c.cycleInTwoSteps(ctx)
	default:
		return fault.Errorf(fault.Permanent, "BMC %s offers no way to %s: it has only the reset types %s",
			c.name, reset.purpose, some(allowed))
	}
	once := action == bmc.Cycle || kind == pushButton
	_, err = c.do(ctx, reset.purpose, request{
		method: http.MethodPost,
		path:   cmp.Or(s.Actions.Reset.Target, strings.TrimSuffix(s.Path, "/")+"/Actions/ComputerSystem.Reset"),
		body:   fmt.Appendf(nil, `{"ResetType":%q}`, kind), once: once,
	})
	answer, answered := refusal(err)
	unsure := errors.As(err, new(unconfirmed)) || answered && answer.status >= 500 && !answer.absent()
	switch {
	case unsure && action == bmc.Soft && ctx.Err() == nil:
		return nil // it may be shutting down, and the caller allows for a request that is ignored
	case unsure && once:
		// The fault is permanent, so that no caller repeats the command automatically.
		return fault.Errorf(fault.Permanent, "BMC %s was told to %s but didn't confirm it; the outcome is unknown, "+
			"and the command was not repeated. Look at the machine before trying again", c.name, reset.purpose)
	case unsure || answered && answer.is(http.StatusBadRequest, http.StatusConflict):
		// The machine may have reached the wanted state despite the error, or someone else may have switched it.
		if now, readErr := c.Power(ctx); readErr == nil && now == reset.leaves {
			return nil
		}
	}
	return err
}

// advertisedTypes are the reset types that the BMC lists for an action. Some list none.
func (c *client) advertisedTypes(ctx context.Context, action resetAction) ([]string, error) {
	allowed := action.Allowed
	if len(allowed) == 0 {
		type actionInfo struct {
			resource
			Parameters []struct {
				Name            string
				AllowableValues []string
			}
		}
		infos, err := follow[actionInfo](ctx, c, link{action.Info})
		if err != nil {
			return nil, err
		}
		for _, info := range infos {
			for _, p := range info.Parameters {
				if p.Name == "ResetType" {
					allowed = p.AllowableValues
				}
			}
		}
	}
	return allowed, nil
}

// resetTypes are those of a system.
func (c *powerControl) resetTypes(ctx context.Context, s *system) ([]string, error) {
	allowed, err := c.advertisedTypes(ctx, s.Actions.Reset)
	if len(allowed) == 0 {
		allowed = []string{"On", "ForceOff", "GracefulShutdown", "ForceRestart"} // the commonest
	}
	return allowed, err
}

// resetType is the best of the allowed types for the action, or "".
func resetType(action bmc.Action, allowed []string) string {
	for _, kind := range resets[action].types {
		if slices.Contains(allowed, kind) {
			return kind
		}
	}
	return ""
}
