package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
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

// Hooks lets a caller follow a Write. Either may be nil.
type Hooks struct {
	// Begin gets the proof for HoldsOnly. Until it has returned nil, nothing but zeros is written.
	Begin func(proof string) error
	// Progress is in bytes of the raw image, for all disks together. It is not called after Write returns.
	Progress func(done, total int64)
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
		return t.pour(ctx, img, func(done int64) { m.advance(int64(i)*img.Size() + done) })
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

// pour writes all of the image but its first MiB, and reads the second back.
func (d *device) pour(ctx context.Context, img *Image, progress func(done int64)) error {
	f, err := os.Open(img.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := d.stream(ctx, img, f, progress); err != nil {
		return err
	}
	if length := min(mib, img.Size()-mib) / d.sector * d.sector; length > 0 {
		return d.readBack(ctx, []patch{put(mib, img.second[:length])})
	}
	return nil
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

// stream sends the file as it is if the node can decompress it, which spares the network.
func (d *device) stream(ctx context.Context, img *Image, f *os.File, progress func(done int64)) (err error) {
	content, err := img.content(f)
	if err != nil {
		return img.changed()
	}
	file := &verifyingReader{image: img, r: content}
	c := ssh.Command{
		Env: map[string]string{
			"RH_UNPACK": string(img.packed), "RH_STATUS": "progress", "RH_NOCACHE": d.tools["nocache"],
		}, Stdin: file,
	}
	length := img.info.Size()
	if img.unpackHere || d.tools[string(img.packed)] == "" {
		c.Env["RH_UNPACK"], length = "", img.Size()
		if c.Stdin, err = img.packed.reader(file); err != nil {
			return img.changed()
		}
	}
	if d.tools["progress"] == "" { // then the share that was sent must do
		var sent float64
		c.Env["RH_STATUS"] = "none"
		c.Stdin = progressReader{c.Stdin, func(n int) {
			sent += float64(n)
			progress(int64(sent / float64(length) * float64(img.Size())))
		}}
	}
	if img.qcow2 && d.tools[string(useZstd)] != "" {
		// The zeros must be written too, or old data would stay. Packed, they cost the network nothing.
		if c.Stdin, err = newZstdPacker(c.Stdin); err != nil {
			return err
		}
		c.Env["RH_UNPACK"] = string(useZstd)
	}
	// dd ends with its totals even when it fails, so the last line is seldom the cause.
	var complaint string
	c.Output = func(line string, _ bool) {
		var done int64
		if _, err := fmt.Sscanf(line, "%d bytes", &done); err == nil {
			progress(mib + done)
		} else if complaint == "" && !strings.Contains(line, " records ") {
			complaint = strings.TrimSpace(fleet.Clean(line))
		}
	}
	err = d.change(ctx, "stream", c)
	exit, failed := errors.AsType[*ssh.ExitError](err)
	if failed {
		exit.Last = complaint
	}
	if info, statErr := f.Stat(); img.stale.Load() || statErr == nil && !unchanged(img.info, info) {
		return img.changed()
	}
	if err == nil && !file.whole.Load() {
		return fault.Errorf(fault.Permanent, "the node stopped reading before the image's end")
	}
	return err
}

// verifyingReader reads an image file, and fails at the end if the content differs from what was verified.
type verifyingReader struct {
	image *Image
	r     io.Reader
	crc   uint32
	whole atomic.Bool
}

func (c *verifyingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.crc = crc32.Update(c.crc, castagnoli, p[:n])
	if errors.Is(err, io.EOF) {
		if c.crc != c.image.crc {
			return n, c.image.changed()
		}
		c.whole.Store(true)
	}
	return n, err
}

// meter passes on progress from any goroutine, a few times a second.
type meter struct {
	total int64

	mu   sync.Mutex
	tell func(done, total int64)
	last time.Time
}

// advance never reports the full total, because callers take that to mean that the disk is ready.
func (m *meter) advance(done int64) {
	m.mu.Lock()
	due := time.Since(m.last) > 100*time.Millisecond
	m.mu.Unlock()
	if due {
		m.report(min(done, m.total-1))
	}
}

func (m *meter) report(done int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last = time.Now()
	if m.tell != nil {
		m.tell(done, m.total)
	}
}

func (m *meter) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tell = nil
}
