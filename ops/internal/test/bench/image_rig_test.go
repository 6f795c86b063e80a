//go:build peers && bench

package bench

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

const mebibyte = 1 << 20

// shell runs a script with these arguments, which must succeed.
func shell(b *testing.B, script string, args ...string) string {
	b.Helper()
	out, _ := timed(b, exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...))
	return strings.TrimSpace(out)
}

// withSum is an image as an inventory names it.
func withSum(b *testing.B, file string) *inventory.Image {
	return &inventory.Image{Source: file, SHA256: shell(b, `sha256sum <"$1"`, file)[:2*sha256.Size]}
}

// debianImage returns the image, and a sparse file of its content. It gives the benchmark an empty cache.
func debianImage(b *testing.B) (packed, raw string) {
	needs(b, "zstd", "busybox", "losetup")
	b.Setenv("XDG_CACHE_HOME", b.TempDir())
	packed, raw = filepath.Join(*bin, "image/debian.img.zst"), b.TempDir()+"/debian.img"
	require.FileExists(b, packed, "build it with: make image")
	shell(b, `zstd -qd --sparse "$1" -o "$2"`, packed, raw)
	return packed, raw
}

// openImage is the check as a new run makes it.
func openImage(b *testing.B, images *disk.Images, image *inventory.Image) (*disk.Image, time.Duration) {
	began := time.Now()
	checked, err := images.Open(b.Context(), image, nil)
	require.NoError(b, err)
	return checked, time.Since(began)
}

// A loopHost is a node whose only disk is a loop device. Its scripts have /dev, /sys and /run moved into a folder,
// and its login can open no other device. Its wget is busybox's, as in the in-memory system.
type loopHost struct {
	*ssh.Host
	root, loop string
}

func (h loopHost) device() string { return h.root + "/dev/vdx" }

func (h loopHost) moved(script string) string {
	return "PATH=" + h.root + "/bin:/usr/sbin:$PATH\n" + strings.NewReplacer(
		"=/dev/$", "="+h.root+"/dev/$", "/dev/disk", h.root+"/dev/disk", "/sys/block", h.root+"/sys/block",
		"/run/", h.root+"/run/", "udevadm", "true", "blockdev", "true").Replace(script)
}

func (h loopHost) Run(ctx context.Context, c ssh.Command) error {
	c.Script = h.moved(c.Script)
	return h.Host.Run(ctx, c)
}

func (h loopHost) Output(ctx context.Context, script string, env map[string]string) (string, error) {
	return h.Host.Output(ctx, h.moved(script), env)
}

// An imageRig is nodes that take an image.
type imageRig struct {
	b         *testing.B
	server    *sshd.Server
	inv       *inventory.Inventory
	sshConfig string
	dialer    dial.Dialer
	raw       string // what the disks must hold
}

// newImageRig starts the nodes. The text is added to their inventory.
func newImageRig(b *testing.B, count int, raw, text string) *imageRig {
	dir := b.TempDir()
	server, defaults, config := startHosts(b, dir)
	inv, err := inventory.Parse(dir+"/bench.yaml",
		fmt.Appendf(nil, "%s%snodes: [{name: \"n[1-%d]\", address: \"127.9.9.[1-%[3]d]\"}]", defaults, text, count))
	require.NoError(b, err)
	return &imageRig{b, server, inv, write(b, dir+"/config", config), &dial.Direct{}, raw}
}

// newDisk gives a node a disk that passes for blank, with old data in every 64 MiB. The result removes it.
func (r *imageRig) newDisk(h *loopHost) (remove func()) {
	info, err := os.Stat(r.raw)
	require.NoError(r.b, err)
	size := (info.Size()>>30 + 1) << 30
	require.NoError(r.b, os.MkdirAll(h.root, 0o755))
	f, err := os.Create(h.root + "/file")
	require.NoError(r.b, err)
	defer f.Close()
	for at := int64(7 * mebibyte); at < size; at += 64 * mebibyte {
		_, err := f.WriteAt(bytes.Repeat([]byte("old!"), 1024), at)
		require.NoError(r.b, err)
	}
	require.NoError(r.b, f.Truncate(size))
	require.NoError(r.b, f.Sync())
	// With direct I/O, no second cache stands between the device and the real disk.
	h.loop = shell(r.b, `losetup --find --show --direct-io=on "$1"`, f.Name())
	// One that is detached while it is open goes at the last close, so even a run that is killed leaves none.
	device, err := os.Open(h.loop)
	require.NoError(r.b, err)
	shell(r.b, `losetup --detach "$1"`, h.loop)
	remove = sync.OnceFunc(func() { assert.NoError(r.b, errors.Join(device.Close(), os.RemoveAll(h.root))) })
	r.b.Cleanup(remove)
	shell(r.b, `cd "$1"; mkdir -p bin dev sys/block/vdx/queue sys/block/vdx/device; cp -a "$2" dev/vdx
		ln -s "$(command -v busybox)" bin/wget; cd sys/block/vdx
		echo "$3" >size; echo 0 >queue/rotational; echo 512 >queue/logical_block_size; echo BENCH >device/serial; chown -hR --reference="$1/.." "$1"`,
		h.root, h.loop, fmt.Sprint(size/512))
	return remove
}

// side gives so many nodes new disks, times put for all at once, and compares each disk with the image.
// Unless zeroes is set, the disk may hold anything where the image has zeros.
func (r *imageRig) side(count int, zeroes bool, put func(loopHost) error) func() cost {
	return func() cost {
		pool := ssh.NewPool(r.dialer)
		defer pool.Close()
		hosts := make([]loopHost, count)
		for i, n := range r.inv.Nodes[:count] {
			hosts[i] = loopHost{Host: pool.Host(n), root: filepath.Join(r.server.Home(), n.Name)}
			defer r.newDisk(&hosts[i])()
		}
		var wg sync.WaitGroup
		began := time.Now()
		for _, h := range hosts {
			wg.Go(func() { assert.NoError(r.b, put(h)) })
		}
		wg.Wait()
		took := time.Since(began)
		for _, h := range hosts {
			r.requireImage(h.root+"/file", zeroes)
		}
		return cost{wall: took}
	}
}

// requireImage leaves out the tables, which rackhand rewrites, but for the boot code and the GPT's signature.
func (r *imageRig) requireImage(file string, zeroes bool) {
	image, err := os.Open(r.raw)
	require.NoError(r.b, err)
	defer image.Close()
	written, err := os.Open(file)
	require.NoError(r.b, err)
	defer written.Close()
	info, err := image.Stat()
	require.NoError(r.b, err)
	const page = 4096
	want, got, empty := make([]byte, mebibyte), make([]byte, mebibyte), make([]byte, page)
	for at := int64(0); at+mebibyte < info.Size(); at += mebibyte {
		if isHole(image, at) && (!zeroes || isHole(written, at)) {
			continue
		}
		_, err = image.ReadAt(want, at)
		require.NoError(r.b, err)
		_, err = written.ReadAt(got, at)
		require.NoError(r.b, err)
		if at == 0 {
			copy(got[440:510], want[440:])
			copy(got[520:], want[520:])
		}
		for i := 0; i < mebibyte; i += page {
			if w := want[i:][:page]; !bytes.Equal(w, got[i:][:page]) && (zeroes || !bytes.Equal(w, empty)) {
				r.b.Fatalf("%s differs from the image at %d", file, at+int64(i))
			}
		}
	}
}

// isHole reports whether the file system knows that MiB to be zeros, which saves reading it.
func isHole(f *os.File, at int64) bool {
	data, err := f.Seek(at, unix.SEEK_DATA)
	return errors.Is(err, unix.ENXIO) || err == nil && data >= at+mebibyte
}

// writeImage does on the node what the step does for a blank disk. No fall-back may pass for a result.
func (r *imageRig) writeImage(h loopHost, image *disk.Image) error {
	ctx := r.b.Context()
	disks, err := disk.List(ctx, h)
	if err != nil || len(disks) != 1 {
		return fmt.Errorf("the node has %d disks: %w", len(disks), err)
	}
	if blank, err := disk.Blank(ctx, h, disks[0]); err != nil || !blank {
		return fmt.Errorf("the disk is not blank: %w", err)
	}
	key := strings.TrimSpace(string(gossh.MarshalAuthorizedKey(r.server.HostKey()))) // any will do
	seed, err := disk.NewSeed(h.Node(),
		disk.SeedInput{InstanceID: "bench", AuthorizedKeys: []string{key}, BootMAC: "52:54:00:00:00:01"})
	if err != nil {
		return err
	}
	return disk.Write(ctx, h, image, disks[0], seed, disk.Hooks{Note: func(text string) { r.b.Error(text) }})
}

// withCheck is a run of its own for one node: it finds the image's check in the cache, and writes.
func (r *imageRig) withCheck(image *inventory.Image) func() cost {
	return r.side(1, true, func(h loopHost) error {
		checked, err := disk.NewImages(r.dialer).Open(r.b.Context(), image, nil)
		if err != nil {
			return err
		}
		return r.writeImage(h, checked)
	})
}

// program runs one of the peers, and says why it failed.
func program(args ...string) error {
	if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", args, err, out)
	}
	return nil
}
