package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// Fits says whether the disk has room for the image and its seed.
func Fits(img *Image, d fleet.Disk) error { return fits(img, d, 0) }

func fits(img *Image, d fleet.Disk, extra int64) error {
	needs := img.layout.needs() + extra
	if d.Size < needs {
		return fault.Errorf(fault.Permanent,
			"%s is too small by %s: the image and its first-boot seed need %s; choose another disk, or a smaller image",
			d, fleet.Bytes(needs-d.Size), fleet.Bytes(needs))
	}
	if img.layout.seedAt(d.Size) < img.Size() {
		return fault.Errorf(fault.Permanent,
			"the image fills all that an MBR can address, with no room for the first-boot seed; use an image with GPT")
	}
	return nil
}

// Hooks lets a caller follow a Write. Each may be nil.
type Hooks struct {
	// Begin gets the proof for HoldsOnly. Until it has returned nil, nothing but zeros is written.
	Begin func(proof string) error
	// Progress is in bytes of the raw image, for all disks together. It is not called after Write returns.
	Progress func(done, total int64)
	// Note is told what the operator should know, though the write goes on.
	Note func(text string)
}

// Write erases the disk, and puts the image and the seed on it. Until it has succeeded, the disk has no table
// and can't boot.
func Write(ctx context.Context, h Host, img *Image, disk fleet.Disk, seed Seed, hooks Hooks) error {
	if err := Fits(img, disk); err != nil {
		return err
	}
	return write(ctx, h, img, []fleet.Disk{disk}, seed, hooks)
}

// A target is a disk that is being written, and the patches that will make it bootable.
type target struct {
	*device
	finish []patch
}

// write takes all the disks through one stage before the next, so none is touched if another must be refused,
// and none can boot while another is half written.
func write(ctx context.Context, h Host, img *Image, disks []fleet.Disk, seed Seed, hooks Hooks) error {
	if seed.files == nil {
		return errors.New("there is no first-boot seed")
	}
	m := &meter{total: img.Size() * int64(len(disks)), tell: hooks.Progress}
	defer m.stop()
	l, targets := img.layout, make([]target, len(disks))
	each := func(stages ...func(i int, t *target) error) error {
		for _, stage := range stages {
			for i := range targets {
				if err := stage(i, &targets[i]); err != nil {
					return fmt.Errorf("write %s: %w", disks[i], err)
				}
			}
		}
		return nil
	}
	finish := func(_ int, diskSize int64, seed []byte) []patch { return l.finish(diskSize, seed) }
	if len(disks) > 1 {
		a := newArray(l, disks)
		finish = func(half int, diskSize int64, seed []byte) []patch { return a.finish(l, half, diskSize, seed) }
	}
	var proofs []string
	err := each(func(i int, t *target) (err error) {
		if t.device, err = img.openTarget(ctx, h, disks[i]); err != nil {
			return err
		}
		t.finish = finish(i, t.Size, fatVolume(seed.files(), t.sector, l.seedAt(t.Size)))
		proofs = append(proofs, l.proof(t.finish))
		return nil
	}, func(_ int, t *target) error {
		m.report(0)
		return t.stopOtherWriters(ctx) // which also refuses a disk that is in use
	}, func(_ int, t *target) error {
		return t.clearSamples(ctx, l.samples(t.Size))
	})
	if err == nil && hooks.Begin != nil {
		err = hooks.Begin(strings.Join(proofs, " "))
	}
	if err != nil {
		return err
	}
	err = each(func(i int, t *target) error {
		return t.pour(ctx, img, hooks.Note, func(done int64) { m.advance(int64(i)*img.Size() + done) })
	}, func(_ int, t *target) error {
		return t.applyAndCheck(ctx, t.finish[:len(t.finish)-headPatches])
	}, func(_ int, t *target) error {
		return t.applyAndCheck(ctx, t.finish[len(t.finish)-headPatches:])
	})
	if err == nil {
		m.report(m.total)
	}
	return err
}

func (img *Image) openTarget(ctx context.Context, h Host, disk fleet.Disk) (*device, error) {
	if info, err := os.Stat(img.path); err != nil || !unchanged(img.info, info) {
		return nil, cmp.Or(err, img.changed())
	}
	d, err := open(ctx, h, disk)
	if err == nil && img.layout.sector != d.sector {
		err = fault.Errorf(fault.Permanent,
			"the image is laid out for sectors of %d bytes, and the disk has %d; "+
				"use an image built for those (SECTOR=%[2]d rackhand-build-image), or reformat the disk",
			img.layout.sector, d.sector)
	}
	return d, err
}

func (d *device) applyAndCheck(ctx context.Context, patches []patch) error {
	if err := d.apply(ctx, patches); err != nil {
		return err
	}
	return d.readBack(ctx, patches)
}

func (img *Image) changed() error {
	img.stale.Store(true)
	return fault.Errorf(fault.Permanent,
		"image %s changed after it was checked; try again once it is complete", img.path)
}

// meter passes on progress from any goroutine, a few times a second.
type meter struct {
	total int64

	mu   sync.Mutex
	tell func(done, total int64)
	last time.Time
	done int64
}

// advance never reports the full total, because callers take that to mean that the disk is ready.
func (m *meter) advance(done int64) {
	m.mu.Lock()
	due := time.Since(m.last) > 100*time.Millisecond && done > m.done
	m.mu.Unlock()
	if due {
		m.report(min(done, m.total-1))
	}
}

func (m *meter) report(done int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last, m.done = time.Now(), done
	if m.tell != nil {
		m.tell(done, m.total)
	}
}

func (m *meter) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tell = nil
}
