//go:build peers && bench

package bench

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
)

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

// BenchmarkImageFull writes an image that is mostly data.
func BenchmarkImageFull(b *testing.B) {
	packed, raw := debianImage(b)
	image, heap := withSum(b, packed), peakHeap()
	checked, first := openImage(b, disk.NewImages(&dial.Direct{}), image)
	observe("heap while an image is checked", heap(), 64, "MB")
	_, later := openImage(b, disk.NewImages(&dial.Direct{}), image)
	compare("the image's check, in a later run", later, "its first", first, 0.2)

	r := newImageRig(b, 10, raw, "")
	for _, count := range []int{1, 10} {
		heap := peakHeap()
		costs := race(min(*rounds, max(5/count, 3)),
			r.side(count, true, func(h loopHost) error { return r.writeImage(h, checked) }),
			r.side(count, true, func(h loopHost) error {
				return program("sh", "-c",
					`ssh -F "$0" "$1" "zstd -dc | dd of=$2 bs=1M iflag=fullblock conv=notrunc,fsync" <"$3"`,
					r.sshConfig, h.Node().Address, h.device(), packed)
			}))
		compare(fmt.Sprintf("write_image of %.1f GiB, with its check, to %d", float64(checked.Size())/(1<<30), count),
			costs[0].wall+later, "ssh, zstd -dc, dd", costs[1].wall, 1)
		observe("  its heap", heap(), 64, "MB")
	}
}

// growImage gives an image the layout of one that was built at that size: its last partition and that one's ext4 fill
// it, and the backup GPT is at its end.
func growImage(b *testing.B, raw, size string) {
	shell(b, `truncate -s "$2" "$1"; sfdisk -q --relocate gpt-bak-std "$1"
		set -- "$1" $(partx -g -o NR,START --nr -1 "$1"); echo ,+ | sfdisk -q -N "$2" "$1"
		loop=$(losetup --find --show -o $(($3 * 512)) --sizelimit "$(partx -gb -o SIZE --nr -1 "$1" | tr -d ' ')" "$1")
		trap 'losetup --detach "$loop"' EXIT; e2fsck -fp "$loop"; resize2fs "$loop"`, raw, size)
}

// BenchmarkImageEmpty writes the same system on an image of 10 GiB. The peers need no SSH.
func BenchmarkImageEmpty(b *testing.B) {
	needs(b, "bmaptool", "sfdisk", "partx", "resize2fs")
	_, raw := debianImage(b)
	packed, bmap := raw+".zst", raw+".bmap"
	growImage(b, raw, "10G")
	shell(b, `zstd -q -T0 "$1" -o "$2"; bmaptool -q create -o "$3" "$1"`, raw, packed, bmap)
	image, sparse := withSum(b, packed), &inventory.Image{Source: raw}
	_, first := openImage(b, disk.NewImages(&dial.Direct{}), image)
	openImage(b, disk.NewImages(&dial.Direct{}), sparse)

	r := newImageRig(b, 1, raw, "")
	bmaptool := func(file string) func() cost {
		return r.side(1, false, func(h loopHost) error {
			return program("bmaptool", "-q", "copy", "--bmap", bmap, file, h.loop)
		})
	}
	costs := alternate(min(*rounds, 5), r.withCheck(image), bmaptool(packed),
		r.side(1, true, func(h loopHost) error {
			return program("sh", "-c", `zstd -dc "$0" | dd of="$1" bs=1M iflag=fullblock conv=fsync`, packed, h.loop)
		}),
		r.withCheck(sparse), bmaptool(raw))
	compare("write_image of 10 GiB, mostly empty, with its check", costs[0].wall, "bmaptool copy", costs[1].wall, 1)
	compare("  the same", costs[0].wall, "zstd -dc, dd", costs[2].wall, 0.3)
	compare("  the first time, at most", costs[0].wall+first, "zstd -dc, dd", costs[2].wall, 1)
	compare("  from a sparse file that is not packed", costs[3].wall, "bmaptool copy", costs[4].wall, 1)
}

// alternate is race for sides that take too long to be run once more for warming up.
func alternate(rounds int, sides ...func() cost) []cost {
	warm := make([]func() cost, len(sides))
	for i, side := range sides {
		warm[i] = func() cost {
			warm[i] = side
			return cost{}
		}
	}
	return race(rounds, warm...)
}
