package disk

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// Each disk of a mirror gets the whole image, so each has its own boot code, EFI partition and seed. The two root
// partitions become a Linux RAID 1 with metadata 1.0. That lies at a partition's end, so the file system stays where
// the image has it, and a boot loader can read either half with no RAID driver.
const (
	// mirrorableRoot is the name that examples/debian/disk.sh gives a root partition whose initramfs starts arrays.
	mirrorableRoot = "mirrorable-root"
	// raidReserve is the room at the end of each half: for the superblock, and for a bitmap if one is added later.
	raidReserve = mib
)

// CheckMirror refuses a file that can't boot from a mirror. What a URL holds is known only once it is downloaded.
func (m *Images) CheckMirror(ctx context.Context, image *inventory.Image) error {
	if isURL(image) {
		return nil
	}
	img, err := m.Open(ctx, image, nil)
	if err == nil && img.layout.mirroredRoot() == nil {
		return imageError(image, errNoMirror)
	}
	return err
}

var errNoMirror = errors.New("it can't boot from a mirror, since its last partition is not named " + mirrorableRoot +
	"; build one with this release's rackhand-build-image, or give the node one disk")

// mirroredRoot returns the root partition's entry in the table, in place, or nil. It must come last, to grow.
func (l layout) mirroredRoot() []byte {
	if l.gpt {
		h := l.header()
		var name [72]byte
		setName(name[:], mirrorableRoot)
		for entry := range slices.Chunk(l.head[h.table().at:][:h.entryBytes()], h.entrySize()) {
			later := func(p span) bool { return p.at > number(entry[32:])*l.sector }
			if bytes.HasPrefix(entry[56:], name[:]) && !slices.ContainsFunc(l.partitions, later) {
				return entry
			}
		}
	}
	return nil
}

// FitsMirror says whether the image can be mirrored, and both disks have room for it.
func FitsMirror(img *Image, disks [2]fleet.Disk) error {
	if img.layout.mirroredRoot() == nil {
		return fault.Errorf(fault.Permanent, "image %s: %w", img.path, errNoMirror)
	}
	for _, d := range disks {
		if err := fits(img, d, raidReserve); err != nil {
			return err
		}
	}
	return nil
}

// WriteMirror is Write for the two disks of a RAID 1. Neither has a table until both hold all the rest.
func WriteMirror(ctx context.Context, h Host, img *Image, disks [2]fleet.Disk, seed Seed, hooks Hooks) error {
	if err := FitsMirror(img, disks); err != nil {
		return err
	}
	return write(ctx, h, img, disks[:], seed, hooks)
}

// An array is what the two halves of a mirror have in common.
type array struct {
	uuid    [16]byte
	created time.Time
	// end is where both root partitions end: at the seed of the smaller disk.
	end int64
}

func newArray(l layout, disks []fleet.Disk) array {
	a := array{created: time.Now(), end: l.seedAt(min(disks[0].Size, disks[1].Size))}
	rand.Read(a.uuid[:])
	return a
}

// finish is layout.finish for one half.
func (a array) finish(l layout, half int, diskSize int64, seed []byte) []patch {
	l.head = slices.Clone(l.head)
	entry := l.mirroredRoot()
	at := number(entry[32:]) * l.sector
	written := (number(entry[40:])+1)*l.sector - at
	le.PutUint64(entry[40:], uint64(a.end/l.sector-1))

	// Firmware tells disks and partitions apart by their UUIDs, so the two copies must not share them.
	h := l.header()
	randomUUID(h[gptUUID:])
	for e := range slices.Chunk(l.head[h.table().at:][:h.entryBytes()], h.entrySize()) {
		if [16]byte(e) != [16]byte{} {
			randomUUID(e[16:])
		}
	}
	// All the reserve is written, since the superblock of an older array may lie in it.
	reserve := make([]byte, raidReserve)
	copy(reserve[raidReserve-superblockFromEnd:], a.superblock(half, a.end-at, written))
	return append([]patch{put(a.end-raidReserve, reserve)}, l.finish(diskSize, seed)...)
}

const superblockFromEnd = 8 << 10

// superblock is Linux's struct mdp_superblock_1 for a partition of that size, which is a multiple of 4 KiB. The halves
// are alike for as far as the image was written, and the kernel makes the rest alike after the first boot.
func (a array) superblock(half int, size, written int64) []byte {
	const unit, roles = 512, 256
	block := bytes.Repeat([]byte{0xff}, 512) // a role of all ones is a spare
	clear(block[:roles])
	copy(block[16:], a.uuid[:])
	copy(block[32:], "any:root") // mdadm takes the host name "any" for its own
	rand.Read(block[168:184])    // the half's own UUID
	for offset, value := range map[int]uint32{
		0:     0xa92b4efc,            // the signature
		4:     1,                     // the metadata's version
		72:    1,                     // the RAID level
		92:    2,                     // how many disks
		160:   uint32(half),          // which of them this is
		220:   uint32(512-roles) / 2, // how many roles follow
		roles: 1 << 16,               // the first two, of 16 bits each, are 0 and 1
	} {
		le.PutUint32(block[offset:], value)
	}
	for offset, value := range map[int]int64{
		64:  a.created.Unix(),
		80:  (size - raidReserve) / unit,       // the array's size
		136: (size - raidReserve) / unit,       // the room for data on this half
		144: (size - superblockFromEnd) / unit, // where this block is
		192: a.created.Unix(),                  // the last change
		200: 1,                                 // the count of changes
		208: written / unit,                    // how far the halves are alike
	} {
		le.PutUint64(block[offset:], uint64(value))
	}
	var sum uint64
	for word := range slices.Chunk(block, 4) {
		sum += uint64(le.Uint32(word))
	}
	le.PutUint32(block[216:], uint32(sum)+uint32(sum>>32))
	return block
}
