//go:build peers && bench

package bench

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gossh "golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// fileHost is a node whose only disk is a file: its scripts have /dev, /sys and /run moved into a folder.
type fileHost struct {
	*ssh.Host
	node *inventory.Node
	root string
}

const diskSize = 2 << 30

func (h fileHost) file() string { return h.root + "/dev/file0" }

func (h fileHost) moved(script string) string {
	return strings.NewReplacer("=/dev/$", "="+h.root+"/dev/$", "/dev/disk", h.root+"/dev/disk", "/sys/block", h.root+"/sys/block",
		"/run/", h.root+"/run/", "[ -b ", "[ -f ", "udevadm", "true", "blockdev", "true").Replace(script)
}

func (h fileHost) Run(ctx context.Context, c ssh.Command) error {
	c.Script = h.moved(c.Script)
	return h.Host.Run(ctx, c)
}

func (h fileHost) Output(ctx context.Context, script string, env map[string]string) (string, error) {
	return h.Host.Output(ctx, h.moved(script), env)
}

// sumOfBody leaves out the tables, which rackhand rewrites, but for the boot code and the GPT's signature.
func sumOfBody(b *testing.B, r io.Reader, size int64) [sha256.Size]byte {
	sum, head := sha256.New(), make([]byte, 1<<20)
	_, err := io.ReadFull(r, head)
	require.NoError(b, err)
	sum.Write(slices.Concat(head[:440], head[510:520]))
	_, err = io.CopyN(sum, r, size-2<<20)
	require.NoError(b, err)
	return [sha256.Size]byte(sum.Sum(nil))
}

// peakHeap samples this process's heap until the result is called.
func peakHeap() (stop func() (megabytes float64)) {
	runtime.GC()
	done, peak := make(chan struct{}), make(chan uint64)
	go func() {
		sample, most := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}, uint64(0)
		for tick := time.Tick(50 * time.Millisecond); ; {
			select {
			case <-tick:
				metrics.Read(sample)
				most = max(most, sample[0].Value.Uint64())
			case <-done:
				peak <- most
				return
			}
		}
	}()
	return func() float64 { close(done); return float64(<-peak) / 1e6 }
}

func BenchmarkImage(b *testing.B) {
	needs(b, "zstd")
	source := filepath.Join(*bin, "image/debian.img.zst")
	sum, err := exec.Command("sha256sum", source).Output()
	require.NoError(b, err, "build it with: make image")
	image := &inventory.Image{Source: source, SHA256: string(sum[:2*sha256.Size])}
	var checked *disk.Image
	heap := peakHeap()
	check := race(3, func() cost {
		began := time.Now()
		checked, err = disk.NewImages(&dial.Direct{}).Open(b.Context(), image, nil)
		require.NoError(b, err)
		return cost{wall: time.Since(began)}
	})[0]
	observe("heap while an image is checked", heap(), 64, "MB")
	unpack := exec.Command("zstd", "-dc", source)
	raw, err := unpack.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, unpack.Start())
	want := sumOfBody(b, raw, checked.Size())
	_, _ = io.Copy(io.Discard, raw)
	require.NoError(b, unpack.Wait())

	for _, count := range []int{1, 10} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			dir := b.TempDir()
			server, defaults, config := startHosts(b, dir)
			sshConfig := write(b, dir+"/config", config)
			inv, err := inventory.Parse(dir+"/bench.yaml",
				fmt.Appendf(nil, "%snodes: [{name: \"n[1-%d]\", address: \"127.9.9.[1-%[2]d]\"}]", defaults, count))
			require.NoError(b, err)
			key := strings.TrimSpace(string(gossh.MarshalAuthorizedKey(server.HostKey()))) // any will do
			// side empties the disks, writes to all at once, and checks them.
			side := func(put func(fileHost) error) func() cost {
				return func() cost {
					pool := ssh.NewPool(&dial.Direct{})
					defer pool.Close()
					var hosts []fileHost
					for _, n := range inv.Nodes {
						h := fileHost{pool.Host(n), n, filepath.Join(server.Home(), n.Name)}
						require.NoError(b,
							h.Host.Run(b.Context(),
								ssh.Command{Env: map[string]string{"ROOT": h.root}, Script: fmt.Sprintf(`set -e
							rm -rf "$ROOT"; mkdir -p "$ROOT/dev" "$ROOT/sys/block/file0/queue" "$ROOT/sys/block/file0/device"; cd "$ROOT"
							truncate -s %d dev/file0; cd sys/block/file0
							echo %d >size; echo 512 >queue/logical_block_size; echo BENCH >device/serial; sync -f .`,
									diskSize, diskSize/512)}))
						h.Drop()
						hosts = append(hosts, h)
					}
					var wg sync.WaitGroup
					began := time.Now()
					for _, h := range hosts {
						wg.Go(func() { assert.NoError(b, put(h)) })
					}
					wg.Wait()
					took := time.Since(began)
					for _, h := range hosts {
						f, err := os.Open(h.file())
						require.NoError(b, err)
						require.Equal(b, want, sumOfBody(b, f, checked.Size()))
						require.NoError(b, f.Close())
					}
					return cost{wall: took}
				}
			}
			byHand := func(flags string) func() cost {
				return side(func(h fileHost) error {
					return exec.Command("sh", "-c",
						`ssh -F "$0" "$1" "zstd -dc | dd of=$2 bs=1M iflag=fullblock conv=notrunc,fsync $4" <"$3"`,
						sshConfig, h.node.Address, h.file(), source, flags).Run()
				})
			}
			sides := []func() cost{side(func(h fileHost) error {
				disks, err := disk.List(b.Context(), h)
				if err != nil {
					return err
				}
				seed, err := disk.NewSeed(h.node, disk.SeedInput{
					InstanceID: "bench", AuthorizedKeys: []string{key}, BootMAC: "52:54:00:00:00:01",
				})
				if err != nil {
					return err
				}
				return disk.Write(b.Context(), h, checked, disks[0], seed, disk.Hooks{})
			}), byHand("")}
			if count == 1 {
				sides = append(sides, byHand("oflag=nocache"))
			}
			heap := peakHeap()
			costs := race(min(*rounds, max(5/count, 3)), sides...)
			const peer = "ssh, zstd -dc, dd"
			compare(fmt.Sprintf("write_image of %.1f GiB, to %d", float64(checked.Size())/(1<<30), count),
				costs[0].wall, peer, costs[1].wall, 1)
			compare("  with the image's check beforehand", costs[0].wall+check.wall, peer, costs[1].wall, 1)
			if count == 1 {
				compare("  beside the same dd as its own", costs[0].wall, "with oflag=nocache", costs[2].wall, 1)
			}
			observe("  its heap", heap(), 64, "MB")
		})
	}
}
