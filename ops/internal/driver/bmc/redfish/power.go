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
var resets = map[bmc.Action]struct {
	purpose string
	types   []string
	leaves  fleet.Power
}{
	bmc.On:    {"power on", []string{"On", "ForceOn", pushButton}, fleet.PowerOn},
	bmc.Off:   {"power off", []string{"ForceOff"}, fleet.PowerOff},
	bmc.Soft:  {"shut down", []string{"GracefulShutdown", pushButton}, fleet.PowerOff},
	bmc.Cycle: {"cycle the power", []string{"PowerCycle", "ForceRestart"}, fleet.PowerUnknown},
}

type resetAction struct {
	Target  string
	Allowed []string `json:"ResetType@Redfish.AllowableValues"`
	Info    string   `json:"@Redfish.ActionInfo"`
}

// Power reads the power. A machine that is powering on or off counts as on, so that callers can rely on "off".
func (c *controller) Power(ctx context.Context) (fleet.Power, error) {
	_, power, err := c.power(ctx)
	return power, err
}

func (c *controller) power(ctx context.Context) (*system, fleet.Power, error) {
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
func (c *controller) powerBefore(ctx context.Context, action bmc.Action) (*system, fleet.Power, error) {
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
func (c *controller) SetPower(ctx context.Context, action bmc.Action) error {
	reset, ok := resets[action]
	if !ok {
		return fault.Errorf(fault.Permanent, "unknown power action %q", action)
	}
	// Reading the power also checks that the session is alive. That matters because a power cycle is sent only once.
	s, power, err := c.powerBefore(ctx, action)
	switch {
	case err != nil || power == reset.leaves:
		return err
	case action == bmc.Cycle && power == fleet.PowerOff:
		action, reset = bmc.On, resets[bmc.On]
	}
	kind, err := c.resetType(ctx, s, action)
	if err != nil {
		return err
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

// resetType chooses among the types that the BMC advertises.
func (c *controller) resetType(ctx context.Context, s *system, action bmc.Action) (string, error) {
	allowed := s.Actions.Reset.Allowed
	if len(allowed) == 0 {
		type actionInfo struct {
			resource
			Parameters []struct {
				Name            string
				AllowableValues []string
			}
		}
		infos, err := follow[actionInfo](ctx, c, link{s.Actions.Reset.Info})
		if err != nil {
			return "", err
		}
		for _, info := range infos {
			for _, p := range info.Parameters {
				if p.Name == "ResetType" {
					allowed = p.AllowableValues
				}
			}
		}
	}
	if len(allowed) == 0 {
		allowed = []string{"On", "ForceOff", "GracefulShutdown", "ForceRestart"} // the commonest
	}
	for _, kind := range resets[action].types {
		if slices.Contains(allowed, kind) {
			return kind, nil
		}
	}
	return "", fault.Errorf(fault.Permanent, "BMC %s offers no way to %s: it has only the reset types %s",
		c.name, resets[action].purpose, some(allowed))
}
