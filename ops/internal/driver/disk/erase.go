package disk

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A Drive is the chosen disks that are one piece of hardware. Only an NVMe drive can have several: its namespaces.
type Drive []fleet.Disk

var nvmeNamespace = lazy.Regexp(`^(/dev/nvme\d+)n\d+$`)

// Drives groups disks by their hardware. A drive's disks come in the same order after every boot.
func Drives(disks []fleet.Disk) (drives []Drive) {
	hardware := func(d fleet.Disk) string { return nvmeNamespace().ReplaceAllString(d.Device, "$1") }
	for _, d := range disks {
		i := slices.IndexFunc(drives, func(drive Drive) bool { return hardware(drive[0]) == hardware(d) })
		if i < 0 {
			i, drives = len(drives), append(drives, nil)
		}
		drives[i] = append(drives[i], d)
		slices.SortFunc(drives[i], func(a, b fleet.Disk) int { return cmp.Compare(a.ID(), b.ID()) })
	}
	return drives
}

// EraseHooks are how Erase reports.
type EraseHooks struct {
	// Save must keep the state for an Erase that resumes, before it returns.
	Save     func(fleet.EraseState) error
	Progress func(string)
	// System tells this boot of the in-memory system from any other.
	System string
}

// A method is a way to erase a drive.
type method struct {
	name string
	// command erases the drive or, for a sanitize, starts to. An overwrite has none.
	command string
	// status is set for a sanitize, which the drive carries on by itself, even after a power cut.
	status func(context.Context) (sanitizeStatus, error)
	// refusal is why the method can't be used now. No weaker one takes its place.
	refusal error
}

type sanitizeStatus struct {
	running, succeeded, failed, frozen bool
	percent                            int
}

const overwriteMethod = "overwrite"

// An eraser works on one drive. Commands to the whole drive go through its first disk.
type eraser struct {
	EraseHooks
	disks  []*device
	state  fleet.EraseState
	method method
	// earlier is the job that an earlier run left on the node, if any.
	earlier job
}

// SettleErase waits for what an earlier Erase left running, and unlocks the drive, so that it can be read.
// It destroys nothing.
func SettleErase(ctx context.Context, h Host, drive Drive, progress func(string)) error {
	e := &eraser{EraseHooks: EraseHooks{Progress: progress}}
	return e.settle(ctx, h, drive)
}

// Erase erases a drive by the strongest method that it has, and verifies that. It goes on from a state that an
// earlier call saved, and returns the latest one, also when it fails.
func Erase(
	ctx context.Context, h Host, drive Drive, state fleet.EraseState, hooks EraseHooks,
) (fleet.EraseState, error) {
	e := &eraser{EraseHooks: hooks, state: state}
	err := e.settle(ctx, h, drive)
	if err == nil {
		err = e.eraseAndVerify(ctx)
	}
	if err != nil && ctx.Err() == nil && fault.KindOf(err) != fault.Transient {
		e.state.Seed, e.state.Written = "", 0 // the next try starts over
	}
	e.state.Done = err == nil
	return e.state, err
}

func (e *eraser) settle(ctx context.Context, h Host, drive Drive) (err error) {
	for _, disk := range drive {
		d, err := open(ctx, h, disk)
		if err != nil {
			return err
		}
		d.direct = true
		e.disks = append(e.disks, d)
	}
	if e.state.Seed != "" {
		e.Progress("waiting for the " + e.state.Method + " that has begun")
	}
	if e.earlier, err = e.disks[0].awaitJob(ctx); err != nil {
		return err
	}
	if e.method, err = strongestMethod(ctx, e.disks); err != nil || e.method.status == nil {
		return err
	}
	_, err = e.awaitSanitize(ctx)
	return err
}

// strongestMethod fails if a drive that may have methods of its own can't be asked for them.
func strongestMethod(ctx context.Context, disks []*device) (method, error) {
	d := disks[0]
	if nvmeNamespace().MatchString(d.Device) {
		return nvmeMethod(ctx, disks)
	}
	if facts(d.env["RH_IDENTITY"])["device/vendor"] == "ATA" || d.tools["ata"] != "" {
		return ataMethod(ctx, d)
	}
	return method{name: overwriteMethod}, nil
}

func (e *eraser) eraseAndVerify(ctx context.Context) error {
	if e.state.Method != e.method.name {
		e.state.Method, e.state.Seed = e.method.name, ""
	}
	erased, err := e.erasedAlready(ctx)
	if err == nil && !erased {
		err = e.erase(ctx)
	}
	if err != nil {
		return err
	}
	e.Progress("verifying")
	for _, d := range e.disks {
		if err := d.verifyErased(ctx, e.state.Seed); err != nil {
			return err
		}
	}
	return nil
}

// erasedAlready reports whether the erase that an earlier run began has run to its end.
func (e *eraser) erasedAlready(ctx context.Context) (bool, error) {
	switch {
	case e.state.Seed == "" || e.method.command == "":
		return false, nil
	case e.method.status == nil:
		return e.earlier.name == e.state.Seed && e.earlier.err() == nil, nil
	}
	if e.state.System != e.System {
		return false, nil // another system may have written new data over the patterns since
	}
	// The drive's word may be of some sanitize long ago. It is of ours if the patterns are gone.
	status, err := e.method.status(ctx)
	if err != nil || !status.succeeded {
		return false, err
	}
	left, err := e.disks[0].patternsLeft(ctx, e.state.Seed)
	return left == 0, err
}

func (e *eraser) erase(ctx context.Context) error {
	switch {
	case e.method.refusal != nil:
		return e.method.refusal
	case e.method.command == "":
		return e.overwrite(ctx)
	case e.method.status != nil:
		// After a sanitize has failed, a drive takes no write, and so no pattern, until another has succeeded.
		status, err := e.method.status(ctx)
		if err == nil && status.failed {
			err = e.send(ctx, "recovery")
		}
		if err != nil {
			return err
		}
	}
	if err := e.plant(ctx); err != nil {
		return err
	}
	return e.send(ctx, e.state.Seed)
}

func (e *eraser) plant(ctx context.Context) error {
	e.Progress("planting patterns")
	// Planting replaces the patterns of an earlier try, whose absence would then pass for an erase.
	e.state.Seed, e.state.Written = "", 0
	if err := e.Save(e.state); err != nil {
		return err
	}
	seed := rand.Text()
	for _, d := range e.disks {
		if err := d.plant(ctx, seed); err != nil {
			return fmt.Errorf("plant the patterns that would verify the erase: %w", err)
		}
	}
	e.state.Seed, e.state.System = seed, e.System
	return e.Save(e.state)
}

// send has the drive erase itself, and waits until it says that it has.
func (e *eraser) send(ctx context.Context, jobName string) error {
	e.Progress(e.method.name)
	if err := e.disks[0].runJob(ctx, jobName, e.method.command); err != nil {
		return fmt.Errorf("%s failed, and no weaker method was tried: %w", e.method.name, err)
	}
	if e.method.status == nil {
		return nil
	}
	status, err := e.awaitSanitize(ctx)
	if err == nil && !status.succeeded {
		err = fault.Errorf(fault.Permanent, "the drive doesn't report that its %s succeeded; retry, or destroy it",
			e.method.name)
	}
	return err
}

func (e *eraser) awaitSanitize(ctx context.Context) (status sanitizeStatus, err error) {
	err = pollDrive(ctx, func() (bool, error) {
		if status, err = e.method.status(ctx); status.running {
			e.state.System = e.System
			e.Progress(fmt.Sprintf("%s %d%%", e.method.name, status.percent))
		}
		return !status.running, err
	})
	return status, err
}

// overwrite zeroes the drive piece by piece, so that a power cut loses only one piece's work.
func (e *eraser) overwrite(ctx context.Context) error {
	resumes := e.state.Seed != "" && e.state.Written > 0
	if resumes {
		// A table or file system at the start shows that somebody has used the disk since.
		head, err := e.disks[0].read(ctx, span{0, min(mib, e.disks[0].Size)})
		if err != nil {
			return err
		}
		resumes = all(head, 0)
	}
	if !resumes {
		if err := e.plant(ctx); err != nil {
			return err
		}
	}
	var before, total int64
	for _, d := range e.disks {
		total += d.Size
	}
	for _, d := range e.disks {
		for e.state.Written < before+d.Size {
			e.Progress(fmt.Sprintf("%s %d%%", overwriteMethod, 100*e.state.Written/total))
			piece := nextPiece(e.state.Written-before, d.Size)
			size, first, count := piece.blocks()
			command := fmt.Sprintf(`"$rh_dd" if=/dev/zero of="$rh_dev" bs=%d seek=%d count=%d `+
				`oflag=direct conv=notrunc,fsync status=none`, size, first, count)
			if err := d.runJob(ctx, fmt.Sprint(e.state.Seed, "-", piece.at), command); err != nil {
				return fmt.Errorf("overwrite from offset %d: %w", piece.at, err)
			}
			e.state.Written += piece.size
			if err := e.Save(e.state); err != nil {
				return err
			}
		}
		before += d.Size
	}
	return nil
}

// nextPiece is about a hundredth of the disk, in whole MiB. What is left over goes alone, since it needs small blocks.
func nextPiece(at, diskSize int64) span {
	const least, most = 16 * mib, 32 << 30
	size := min(max(diskSize/100, least), most, diskSize-at)
	if size > mib {
		size -= size % mib
	}
	return span{at, size}
}

// cannotAsk is the error of a tool that should have said which methods a drive has.
func cannotAsk(tool string, err error) error {
	if fault.KindOf(err) == fault.Transient || errors.Is(err, context.Canceled) {
		return err
	}
	return fault.Errorf(fault.Permanent, "%s can't ask the drive how it erases, so no method was tried (%v). If the "+
		"in-memory system lacks %[1]s, build it again with rackhand-build-installer, and cycle the power", tool, err)
}
