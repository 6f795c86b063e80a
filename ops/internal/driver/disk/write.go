package disk

import (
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
func Fits(img *Image, d fleet.Disk) error {
	needs := img.layout.needs()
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
	// Progress is in bytes of the raw image. It is not called after Write returns.
	Progress func(done, total int64)
}

// Write erases the disk, and puts the image and the seed on it. Until it has succeeded, the disk has no table
// and can't boot.
func Write(ctx context.Context, h Host, img *Image, disk fleet.Disk, seed Seed, hooks Hooks) error {
	if err := Fits(img, disk); err != nil {
		return err
	}
	m := &meter{total: img.Size(), tell: hooks.Progress}
	defer m.stop()
	if err := write(ctx, h, img, disk, seed, hooks.Begin, m); err != nil {
		return fmt.Errorf("write %s: %w", disk, err)
	}
	return nil
}

func write(
	ctx context.Context, h Host, img *Image, disk fleet.Disk, seed Seed, begin func(string) error, m *meter,
) error {
	if seed.files == nil {
		return errors.New("there is no first-boot seed")
	}
	f, err := os.Open(img.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !unchanged(img.info, info) {
		return img.changed()
	}
	d, err := open(ctx, h, disk)
	if err != nil {
		return err
	}
	l := img.layout
	if l.sector != d.sector {
		return fault.Errorf(fault.Permanent,
			"the image is laid out for sectors of %d bytes, and the disk has %d; "+
				"use an image built for those (SECTOR=%[2]d rackhand-build-image), or reformat the disk",
			l.sector, d.sector)
	}
	m.report(0)
	if err := d.clearSamples(ctx, l.samples(d.Size)); err != nil {
		return err
	}
	finish := l.finish(d.Size, fatVolume(seed.files(), d.sector, l.seedAt(d.Size)))
	if begin != nil {
		if err := begin(l.proof(finish)); err != nil {
			return err
		}
	}
	if err := d.stream(ctx, img, f, m); err != nil {
		return err
	}
	if length := min(mib, img.Size()-mib) / d.sector * d.sector; length > 0 {
		if err := d.readBack(ctx, []patch{put(mib, img.second[:length])}); err != nil {
			return err
		}
	}
	if err := d.apply(ctx, finish); err != nil {
		return err
	}
	if err := d.readBack(ctx, finish); err != nil {
		return err
	}
	m.report(m.total)
	return nil
}

func (img *Image) changed() error {
	img.stale.Store(true)
	return fault.Errorf(fault.Permanent,
		"image %s changed after it was checked; try again once it is complete", img.path)
}

// stream sends the file as it is if the node can decompress it, which spares the network.
func (d *device) stream(ctx context.Context, img *Image, f *os.File, m *meter) (err error) {
	file := &verifyingReader{image: img, r: io.LimitReader(f, img.info.Size()+1)}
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
			m.advance(int64(sent / float64(length) * float64(m.total)))
		}}
	}
	// dd ends with its totals even when it fails, so the last line is seldom the cause.
	var complaint string
	c.Output = func(line string, _ bool) {
		var done int64
		if _, err := fmt.Sscanf(line, "%d bytes", &done); err == nil {
			m.advance(mib + done)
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
