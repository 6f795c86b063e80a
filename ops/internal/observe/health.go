package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// Shortages lists the ways in which a host falls short of its workflow's requirements.
func Shortages(n *inventory.Node, host fleet.Host) []fleet.Check {
	if n.Workflow == nil {
		return nil
	}
	var short []fleet.Check
	need := n.Workflow.Requires
	if host.CPUs < need.CPUs {
		short = append(short, shortage("CPUs", fmt.Sprint(host.CPUs), fmt.Sprint(need.CPUs)))
	}
	// Firmware and the kernel keep some memory, so a 4 GiB machine reports about 3.8.
	if host.Memory < need.Memory/10*9 {
		short = append(short, shortage("memory", gibibytes(host.Memory), gibibytes(need.Memory)))
	}
	return short
}

func shortage(what, have, need string) fleet.Check {
	return fleet.Check{
		Title: what, Hopeless: true,
		Reason: fmt.Sprintf("short of %s: has %s, and its workflow requires %s", what, have, need),
	}
}

func gibibytes(n int64) string { return fmt.Sprintf("%.1f GiB", float64(n)/(1<<30)) }

// Checks runs the workflow's health checks.
func (o *Observer) Checks(ctx context.Context, n *inventory.Node) []fleet.Check {
	if n.Workflow == nil {
		return nil
	}
	release, err := o.takeSSHSlot(ctx)
	if err != nil {
		return []fleet.Check{{Reason: "its health checks were cancelled"}}
	}
	defer release()
	checks := make([]fleet.Check, len(n.Workflow.Health))
	for i, c := range n.Workflow.Health {
		checks[i] = o.check(ctx, n, c)
	}
	return checks
}

func (o *Observer) check(ctx context.Context, n *inventory.Node, c inventory.Check) fleet.Check {
	timeout := cmp.Or(c.Timeout, n.Timeouts.SSH)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	host := o.drivers.SSH.Host(n)
	result := fleet.Check{Title: o.text.Sanitize(c.Title)}
	var err error
	if c.Unit == "" {
		err = host.Run(ctx, ssh.Command{Script: c.Run, Env: n.Env()})
	} else {
		var unit ssh.UnitState
		unit, err = host.Unit(ctx, c.Unit)
		switch {
		case err == nil && unit.CrashLoop:
			result.Hopeless, result.Reason = true, o.text.Sanitize("unit "+c.Unit+": "+unit.Summary)
			return result
		case err == nil && !unit.Active:
			result.Reason = o.text.Sanitize(fmt.Sprintf("unit %s is %s", c.Unit, unit.Summary))
			return result
		}
	}
	switch {
	case err == nil:
		result.OK = true
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		result.Reason = fmt.Sprintf("health check %q took over %s", result.Title, timeout)
	default:
		result.Reason = fmt.Sprintf("health check %q: %s", result.Title, o.text.Sanitize(err.Error()))
	}
	return result
}
