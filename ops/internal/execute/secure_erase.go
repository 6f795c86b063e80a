package execute

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A secureErase is one attempt of a wipe step whose method is secure. Its drives work side by side.
type secureErase struct {
	workflowStep
	drives []disk.Drive

	mu    sync.Mutex
	doing map[string]string // by drive
}

func newSecureErase(s workflowStep, disks []fleet.Disk) *secureErase {
	return &secureErase{workflowStep: s, drives: disk.Drives(disks), doing: map[string]string{}}
}

// settle comes before the guard. Where no erase was confirmed, that reads the disks, which a drive that an earlier
// attempt left busy or locked doesn't allow.
func (e *secureErase) settle(ctx context.Context) error {
	if e.Binding.Erases != "" {
		return nil
	}
	return e.eachDrive(func(drive disk.Drive) error {
		if e.stateOf(drive).Seed == "" {
			return nil
		}
		return e.drivers.Disks.SettleErase(ctx, e.host(), drive, e.reporter(drive))
	})
}

func (e *secureErase) run(ctx context.Context) error {
	return e.eachDrive(func(drive disk.Drive) error { return e.erase(ctx, drive) })
}

// eachDrive lets every drive finish, whatever becomes of the others. The error may pass only if each drive's may.
func (e *secureErase) eachDrive(do func(disk.Drive) error) error {
	errs := make([]error, len(e.drives))
	var drives sync.WaitGroup
	for i, drive := range e.drives {
		drives.Go(func() {
			if err := do(drive); err != nil {
				errs[i] = fmt.Errorf("disk %s: %w", diskKey(drive[0]), err)
			}
		})
	}
	drives.Wait()
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) == 0 {
		return nil
	}
	first := max(0, slices.IndexFunc(errs, func(err error) bool { return !transient(err) }))
	if len(errs) == 1 {
		return errs[first]
	}
	return fmt.Errorf("%d of %d drives failed (see: rackhand erasures %s); %w",
		len(errs), len(e.drives), e.Node, errs[first])
}

func (e *secureErase) erase(ctx context.Context, drive disk.Drive) error {
	state, report := e.stateOf(drive), e.reporter(drive)
	if state.Done {
		blank, err := e.stillBlank(ctx, drive)
		if err != nil {
			return err
		}
		if blank {
			report("erased already")
			return nil
		}
	}
	if state.Done || state.Seed == "" {
		state = fleet.EraseState{Key: state.Key, Started: time.Now()}
	}
	hooks := disk.EraseHooks{Save: func(s fleet.EraseState) error { return e.saveState(s) }, Progress: report}
	if installer := e.record.get().Installer; installer != nil {
		hooks.System = installer.HostKey
	}
	state, err := e.drivers.Disks.Erase(ctx, e.host(), drive, state, hooks)
	var entries []fleet.Entry
	for _, d := range drive {
		entry := e.entry(d, state, err)
		entries = append(entries, entry)
		e.event(fleet.Event{Type: fleet.Output, Text: entry.Text})
	}
	// One commit has both, so no drive counts as finished without its record.
	if failure := e.saveState(state, entries...); failure != nil {
		return failure
	}
	if err != nil {
		report("failed")
	} else {
		report("verified")
	}
	return err
}

// stillBlank is false of a finished drive that somebody has used since.
func (e *secureErase) stillBlank(ctx context.Context, drive disk.Drive) (bool, error) {
	for _, d := range drive {
		if blank, err := e.drivers.Disks.Blank(ctx, e.host(), d); err != nil || !blank {
			return false, err
		}
	}
	return true, nil
}

func (e *secureErase) entry(d fleet.Disk, state fleet.EraseState, err error) fleet.Entry {
	clean := e.text.Sanitize
	erasure := fleet.Erasure{
		Node: e.Node, Model: clean(d.Model), Serial: clean(d.Serial), WWN: clean(d.WWN), Size: d.Size,
		Method: state.Method, Verified: err == nil, Started: state.Started, Ended: time.Now(), Who: e.stamp.Who,
	}
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		erasure.Reason = "rackhand was stopped, or the step timed out, before the erase was verified"
	case err != nil:
		erasure.Reason = fault.Problem(err, e.text).Reason
	}
	entry := e.stamp
	entry.Node, entry.Action, entry.Outcome = e.Node, string(e.Action), "saved"
	entry.Text, entry.Erasure = erasure.String(), &erasure
	return entry
}

// stateOf is how far this step has come with the drive. A drive with nothing to know it by could be another
// one after a boot, so its state lasts only as long as this in-memory system.
func (e *secureErase) stateOf(drive disk.Drive) fleet.EraseState {
	record, key := e.record.get(), e.def.Key
	for _, d := range drive {
		key += " " + diskName(d)
		nameless := d.Serial == "" && d.WWN == "" || d.Key == d.Device
		if nameless && record.Installer != nil {
			key += " " + d.Device + " " + record.Installer.HostKey
		}
	}
	states := e.pass(&record).Erasing
	if i := slices.IndexFunc(states, func(s fleet.EraseState) bool { return s.Key == key }); i >= 0 {
		return states[i]
	}
	return fleet.EraseState{Key: key}
}

func (e *secureErase) saveState(state fleet.EraseState, entries ...fleet.Entry) error {
	e.record.update(func(r *fleet.Record) {
		// Copies of the record share the list, so it is replaced, never changed.
		pass := e.pass(r)
		same := func(s fleet.EraseState) bool { return s.Key == state.Key }
		pass.Erasing = append(slices.DeleteFunc(slices.Clone(pass.Erasing), same), state)
	})
	return e.record.save(entries...)
}

// reporter puts what the drive is doing beside what the others are.
func (e *secureErase) reporter(drive disk.Drive) func(string) {
	return func(text string) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.doing[diskKey(drive[0])] = text
		var parts []string
		for _, name := range slices.Sorted(maps.Keys(e.doing)) {
			parts = append(parts, name+": "+e.doing[name])
		}
		e.progress(strings.Join(parts, "; "))
	}
}
