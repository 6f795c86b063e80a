package execute

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// biosLag is how long a BMC may take to show new settings once the host is up.
const biosLag = 30 * time.Second

// A biosSetter reads and stages the BIOS settings of a step's node.
type biosSetter struct {
	*step
	manager bmc.BIOSManager
}

// readBIOS returns the settings as they are now, and how they differ from the wanted ones.
func readBIOS(ctx context.Context, s *step) (b biosSetter, now fleet.BIOS, changes map[string]string, err error) {
	b.step = s
	if b.manager, err = s.observer.BIOSOf(s.node); err == nil {
		now, err = b.manager.BIOS(ctx)
	}
	return b, now, biosChanges(s, s.record.get().BIOS, now), err
}

// biosChanges includes, until the restart, the attributes that are right now but have another value staged.
func biosChanges(s *step, last fleet.Run, now fleet.BIOS) map[string]string {
	want := s.node.Hardware.BIOS
	if last.Unclosed() && !last.Ran && maps.Equal(last.Vars, want) && last.Steps[0].Outcome == fleet.Done {
		return now.Changes(want)
	}
	return s.seen.BIOSChanges(now)
}

// offered leaves out the changes that the BIOS doesn't take until the others have been applied.
func (b biosSetter) offered(ctx context.Context, now fleet.BIOS, changes map[string]string) (map[string]string, error) {
	later, err := b.manager.CheckBIOS(ctx, changes)
	offered := maps.Clone(changes)
	maps.DeleteFunc(offered, func(name, _ string) bool { return slices.Contains(later, name) })
	switch {
	case err != nil:
		return nil, err
	case len(offered) == 0 && len(later) > 0:
		return nil, fmt.Errorf("its BIOS doesn't offer %s with its present settings; "+
			"set what that depends on too, or remove it from hardware.bios", strings.Join(later, ", "))
	case now.Busy != "" && !now.Staged(offered):
		return nil, transientf("its BMC takes no BIOS change while %s is pending; delete that there, or let a restart run it", now.Busy)
	}
	return offered, nil
}

// stage returns the changes that the next boot should apply.
func (b biosSetter) stage(ctx context.Context, now fleet.BIOS, changes map[string]string) (map[string]string, error) {
	offered, err := b.offered(ctx, now, changes)
	if err != nil {
		return nil, err
	}
	// Somebody else's pending value must not replace a wanted one that is right now.
	batch := maps.Clone(offered)
	for name, value := range b.node.Hardware.BIOS {
		if pending, found := now.Pending[name]; found && pending != value {
			batch[name] = value
		}
	}
	// A value that is only put back can't be seen to be staged, unless the BMC has made a job of it.
	if now.Staged(batch) && (now.Busy != "" || len(now.Changes(batch)) == len(batch)) {
		return offered, nil
	}
	if err := checkBMC(ctx, b.step); err != nil {
		return nil, err
	}
	err = b.save(func(r *fleet.Record) {
		staged := map[string]string{}
		maps.Copy(staged, r.BIOS.Staged)
		maps.Copy(staged, batch)
		r.BIOS.Staged = staged
	})
	if err != nil {
		return nil, err
	}
	return offered, b.manager.StageBIOS(ctx, batch)
}

// stageBIOS has the BMC apply the settings at the next boot.
type stageBIOS struct {
	*step
	noCheck
}

func (a stageBIOS) preflight(ctx context.Context) error {
	manager, err := a.observer.BIOSOf(a.node)
	if err == nil {
		now := a.seen.Seen.Settings.BIOS
		_, err = biosSetter{a.step, manager}.offered(ctx, now, biosChanges(a.step, a.seen.Record.BIOS, now))
	}
	return err
}

// intend keeps the record of a restart that may be under way, so that a resumed run waits for it.
func (a stageBIOS) intend(r *fleet.Record) {
	if !r.BIOS.Unclosed() || r.BIOS.Ran || !maps.Equal(r.BIOS.Vars, a.node.Hardware.BIOS) {
		r.BIOS = fleet.Run{
			ID: NewID(), Vars: a.node.Hardware.BIOS, Steps: []fleet.StepRun{{Key: "restart", Outcome: fleet.Open}},
			Staged: a.seen.UnwantedBIOS(),
		}
	}
}

func (a stageBIOS) run(ctx context.Context) error {
	if a.record.get().BIOS.Steps[0].Begun {
		return nil // a BMC takes no change while the machine applies one, and the next step stages what is left
	}
	b, now, changes, err := readBIOS(ctx, a.step)
	if err != nil || len(changes) == 0 {
		return err
	}
	bootID := currentBoot(ctx, a.step)
	if err := a.save(func(r *fleet.Record) { r.BIOS.Steps[0].Boot = bootID }); err != nil {
		return err
	}
	_, err = b.stage(ctx, now, changes)
	return err
}

// currentBoot is the boot ID of the node's own system, or "" if that doesn't answer.
func currentBoot(ctx context.Context, s *step) string {
	if !s.seen.Want.SSH || !s.machine.up {
		return ""
	}
	host, err := s.facts(ctx)
	if err != nil {
		return ""
	}
	return host.BootID
}

// applyBIOS restarts the machine until its settings are as wanted, or until a restart gains nothing.
// Some BMCs show a value before it is in effect, so there is always one restart after the staging.
type applyBIOS struct {
	*step
	noIntent
}

func (a applyBIOS) check(ctx context.Context) error { return checkStillOff(ctx, a.step) }

func (a applyBIOS) run(ctx context.Context) error {
	last := a.record.get().BIOS
	if len(last.Steps) == 0 {
		return errors.New("its BIOS settings were not staged")
	}
	restart, bootID := last.Steps[0], currentBoot(ctx, a.step)
	restarted := restart.Outcome == fleet.Done || restart.Boot != "" && bootID != "" && bootID != restart.Boot
	if restart.Begun && a.machine.up && bootID == "" {
		// An earlier run's restart may be under way, and cutting the power could spoil what the BIOS is writing.
		if err := a.settle(ctx, a.node.Hardware.BIOS, restart.Boot); err != nil {
			return err
		}
		restarted = true
	}
	for missing := len(a.node.Hardware.BIOS) + 1; ; restarted = true {
		b, now, changes, err := readBIOS(ctx, a.step)
		switch {
		case err != nil:
			return err
		case len(changes) == 0 && restarted:
			a.record.update(func(r *fleet.Record) { r.BIOS.Ran, r.BIOS.Staged = true, nil })
			return nil
		case len(changes) >= missing:
			return notApplied(now, changes)
		}
		missing = len(changes)
		if err := a.stageAndRestart(ctx, b, now, changes); err != nil {
			return err
		}
	}
}

func (a applyBIOS) stageAndRestart(ctx context.Context, b biosSetter, now fleet.BIOS, changes map[string]string) error {
	staged, err := b.stage(ctx, now, changes)
	if err != nil {
		return err
	}
	for _, other := range now.Others(a.node.Hardware.BIOS) {
		name, _, _ := strings.Cut(other, "=")
		_, wanted := a.node.Hardware.BIOS[name]
		_, ours := a.record.get().BIOS.Staged[name]
		if !wanted && !ours && !slices.Contains(a.Binding.Pending, other) {
			return transientf("somebody has staged the BIOS change %s since the plan was made, so it was not restarted", other)
		}
	}
	if err := handOverLeadership(ctx, a.step); err != nil {
		return err
	}
	a.machine.serial.start(a.step)
	bootID, p := currentBoot(ctx, a.step), power{a.step}
	stop := p.cut // firmware has nothing to lose
	if bootID != "" || a.machine.systemRuns || a.record.get().Phase == fleet.PhaseProvisioned {
		stop = p.shutDown
	}
	if err := stop(ctx); err != nil {
		return err
	}
	a.machine.up, a.machine.systemRuns = false, false
	a.ownHost().Drop()
	noteRestart := func(begun bool, outcome fleet.Outcome) error {
		return a.save(func(r *fleet.Record) {
			r.BIOS.Steps[0].Begun, r.BIOS.Steps[0].Outcome, r.Installer = begun, outcome, nil
			if outcome == fleet.Done {
				r.BIOS.Staged = nil
			}
		})
	}
	if err := noteRestart(true, fleet.Open); err != nil {
		return err
	}
	a.machine.serial.newBoot()
	if err := p.on(ctx); err != nil {
		return err
	}
	a.machine.up = true
	if err := a.settle(ctx, staged, bootID); err != nil {
		return err
	}
	return noteRestart(false, fleet.Done)
}

// settle waits until the machine is past its BIOS: its system is up, if it has one, and the staged values show.
// It gives up on those without an error, since the caller reads them again.
func (a applyBIOS) settle(ctx context.Context, staged map[string]string, oldBoot string) error {
	a.releaseSlot()
	hasSystem := a.seen.Want.SSH && (oldBoot != "" || a.record.get().Phase == fleet.PhaseProvisioned)
	var upSince time.Time
	err := poll(ctx, a.node.Timeouts.Boot, func() (bool, error) {
		_, now, _, err := readBIOS(ctx, a.step)
		if err != nil && !transient(err) {
			return false, err
		}
		if hasSystem && upSince.IsZero() {
			if boot := currentBoot(ctx, a.step); boot != "" && boot != oldBoot {
				upSince, a.machine.systemRuns = time.Now(), true
			}
		}
		shown := err == nil && len(now.Changes(staged)) == 0
		lagged := !upSince.IsZero() && time.Since(upSince) > min(biosLag, a.node.Timeouts.Power)
		return shown && (!hasSystem || !upSince.IsZero()) || lagged, nil
	})
	if errors.Is(err, errTimedOut) && hasSystem && upSince.IsZero() {
		return a.machine.serial.explain(transientf("no SSH within %s of its restart (timeouts.boot)", a.node.Timeouts.Boot))
	}
	return onTimeout(err, nil)
}

func notApplied(now fleet.BIOS, changes map[string]string) error {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		words = append(words, fleet.Drift{Kind: fleet.DriftBIOS, Key: name, Want: changes[name], Have: now.Attributes[name]}.String())
	}
	return fmt.Errorf("its BMC took the change, but after a restart %s; look at the BMC's jobs and its log",
		strings.Join(words, ", and "))
}
