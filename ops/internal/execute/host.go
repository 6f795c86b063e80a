package execute

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

// ownHost is the system on the node's disk.
func (w *worker) ownHost() *ssh.Host { return w.Drivers.SSH.Host(w.node) }

// host is the system that the present step runs in.
func (w *worker) host() *ssh.Host {
	if w.step.Binding.InMemory && w.record.Installer != nil {
		return w.installerHost(*w.record.Installer)
	}
	return w.ownHost()
}

func (w *worker) seen() *fleet.Node { return w.Snapshot.Node(w.name) }

// prepare settles what later steps depend on. It is saved before the node is touched (R3).
func (w *worker) prepare() {
	r := &w.record
	afresh := r.Phase == fleet.PhaseRetired || w.step.Binding.Forces(plan.GuardIdentity)
	if afresh || r.Identity == (fleet.Identity{}) {
		r.Identity, r.Verified = w.seen().Seen.Identity, false
	}
	// Otherwise a changed address is recorded only once the host there has proved to be the same.
	if afresh || r.Address == "" || w.node.Workflow.Installs() {
		r.Address = w.seen().Want.Address
	}
	r.Phase, r.Holds = fleet.PhaseProvisioning, nil
	w.noteTurnHad()
	r.BMC = w.seen().Want.BMC
	r.Provision, r.Teardown = fleet.Run{ID: w.Stamp.Run, Length: len(w.seen().Want.Steps), MayErase: w.step.Binding.MayErase}, fleet.Run{}
}

// connect waits for SSH, makes sure that this is our machine and fit for its workflow, and marks it.
func (w *worker) connect(ctx context.Context) error {
	var (
		host fleet.Host
		last error
	)
	w.visible = true
	first := w.firstBoot()
	if first {
		w.startRecording()
	}
	up, err := poll(ctx, w.node.Timeouts.Boot, func() (bool, error) {
		host, last = w.Observer.Facts(ctx, w.node)
		if last != nil && first && fault.KindOf(last) != fault.Transient {
			// sshd may come up before cloud-init has given it its keys.
			w.ownHost().ResetAuth()
			return false, sleep(ctx, time.Second)
		}
		if last != nil && fault.KindOf(last) == fault.Transient {
			return false, nil
		}
		return true, last
	})
	if err != nil {
		return err
	}
	if !up {
		return w.recorder.explain(fmt.Errorf("no SSH within %s: %w", w.node.Timeouts.Boot, last))
	}
	w.up, w.systemRuns, w.record.Installer = true, true, nil
	if first {
		if err := w.within(ctx, w.node.Timeouts.Boot, w.awaitCloudInit); err != nil {
			return fmt.Errorf("waiting for cloud-init: %w", err)
		}
	}
	if err := w.checkMachine(ctx, host, false); err != nil {
		return err
	}
	if err := w.checkRebooted(host); err != nil {
		return err
	}
	if short := observe.Shortages(w.node, host); len(short) > 0 && w.step.Binding.Doing == fleet.Provisioning {
		return fault.Errorf(fault.Transient, "%s", short[0].Reason)
	}
	if w.record.Phase == fleet.PhaseNew {
		return w.host().Pin() // it is only inspected
	}
	return w.claim(ctx, host, false)
}

// firstBoot reports whether the node has just been booted from a disk that this run installed.
func (w *worker) firstBoot() bool {
	done := w.record.Provision.Steps
	return w.record.Phase == fleet.PhaseProvisioning && len(done) > 0 && w.node.Workflow.Installs() &&
		slices.ContainsFunc(w.node.Workflow.Provision, func(s inventory.Step) bool {
			return s.Kind == inventory.StepBoot && s.Key == done[len(done)-1].Key
		})
}

// awaitCloudInit keeps the workflow from racing the first boot. How that went is for health checks to judge.
func (w *worker) awaitCloudInit(ctx context.Context) error {
	return w.host().Run(ctx, ssh.Command{Script: "if command -v cloud-init >/dev/null; then cloud-init status --wait >/dev/null 2>&1; fi; true"})
}

// awaitHealth waits until the node passes its checks. It never ends in an error that lasts, unless
// the login itself is refused (R4).
func (w *worker) awaitHealth(ctx context.Context) error {
	if !w.seen().Want.SSH {
		return nil
	}
	var ailment fleet.Check
	w.visible = true
	well, err := poll(ctx, w.node.Timeouts.Health, func() (_ bool, err error) {
		switch ailment, err = w.ailment(ctx); {
		case err != nil || ctx.Err() != nil:
			return false, err
		case ailment.Hopeless:
			return false, fault.Errorf(fault.Transient, "%s", ailment.Reason)
		case !ailment.OK:
			w.say(ailment.Reason)
		}
		return ailment.OK, nil
	})
	if err == nil && !well {
		return fault.Errorf(fault.Transient, "%s", ailment.Reason)
	}
	return err
}

// ailment returns the worst of the checks that fail, or one that is OK.
func (w *worker) ailment(ctx context.Context) (fleet.Check, error) {
	host, err := w.Observer.Facts(ctx, w.node)
	if err != nil && fault.KindOf(err) == fault.Transient {
		return fleet.Check{Reason: err.Error()}, nil
	} else if err != nil {
		return fleet.Check{}, err
	}
	checks := append(observe.Shortages(w.node, host), w.Observer.Checks(ctx, w.node)...)
	if c := w.node.Cluster; c != nil {
		checks = append(checks, w.memberCheck(ctx, c.Name))
		if c.Etcd != "" && w.node.Member.Role != inventory.Worker {
			checks = append(checks, w.memberCheck(ctx, c.Etcd))
		}
	}
	// It may also be a member where the inventory doesn't say so.
	for _, p := range w.seen().Places {
		if name := p.Cluster.Name; w.Plan.Request.Verb == plan.Reboot && name != w.seen().Want.Cluster && p.Member.Healthy {
			checks = append(checks, w.memberCheck(ctx, name))
		}
	}
	for _, bad := range []func(fleet.Check) bool{func(c fleet.Check) bool { return c.Hopeless }, func(c fleet.Check) bool { return !c.OK }} {
		if i := slices.IndexFunc(checks, bad); i >= 0 {
			return checks[i], nil
		}
	}
	return fleet.Check{OK: true}, nil
}
