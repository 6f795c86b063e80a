package disk

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// layout is an image's partition table.
type layout struct {
	head   []byte // the first MiB
	size   int64
	sector int64
	gpt    bool

	partitions []span
	// efi is the number of the EFI system partition, from 1. It is 0 if there is none.
	efi int
}

var errNoSlot = errors.New("its partition table has no free slot for the first-boot seed; use an image with GPT, or with at most three primary partitions")

func parseLayout(head []byte, size int64) (layout, error) {
	l := layout{head: head, size: size, sector: 512}
	used, free := parseMBR(head)
	if len(used) == 0 {
		return l,
			errors.New("it has no partition table; give an image of a whole disk, not of one file system or an archive")
	}
	var parts []span
	l.gpt = slices.ContainsFunc(used, func(e mbrEntry) bool { return e.kind() == typeProtective })
	if l.gpt {
		if !l.header().signed() {
			l.sector = 4096
		}
		h := l.header()
		t := h.table()
		if !h.plausible() || t.at < 2*l.sector || t.at+t.size > mib || !h.intact(head[t.at:]) {
			return l, errors.New("its GPT is damaged, or lies beyond the first MiB; check it with: sgdisk --verify")
		}
		var slot []byte
		parts, slot = h.entries(head[t.at:])
		if slot == nil {
			return l, errNoSlot
		}
		l.efi = h.efiPartition(head[t.at:])
	} else {
		l.efi = mbrEFIPartition(head)
		if len(free) == 0 {
			return l, errNoSlot
		}
		for _, e := range used {
			parts = append(parts, span{e.first() * l.sector, e.sectors() * l.sector})
		}
	}
	if len(parts) == 0 {
		return l, errors.New("its partition table is empty; give an image with a system on it")
	}
	for _, p := range parts {
		if end := p.at + p.size; end > size {
			return l, fmt.Errorf(
				"it is cut off: it has %d bytes, and a partition ends at %d (%s); fetch or build it again",
				size, end, fleet.Bytes(end))
		}
	}
	l.partitions = parts
	return l, nil
}

func (l layout) header() gptHeader { return l.head[l.sector : 2*l.sector] }

// needs returns the size of the smallest disk that holds the image, the seed and the backup GPT.
func (l layout) needs() int64 { return roundUp(l.size, mib) + seedSize + mib }

// seedAt is as near the disk's end as the table can address, which leaves the room before it to the root partition.
func (l layout) seedAt(diskSize int64) int64 {
	if !l.gpt {
		diskSize = min(diskSize, (math.MaxUint32+1)*l.sector)
	}
	return diskSize/mib*mib - mib - seedSize
}

// headPatches is how many of the last patches of finish are for the first MiB, without which nothing boots.
const headPatches = 2

// finish returns the patches that make the written image bootable. The sector that enables booting comes last.
func (l layout) finish(diskSize int64, seed []byte) []patch {
	l.head = slices.Clone(l.head)
	volume := patch{span{l.seedAt(diskSize), seedSize}, seed}
	patches := []patch{volume}
	used, free := parseMBR(l.head)
	if l.gpt {
		h := l.header()
		if old := h.sector(gptOther) * l.sector; old >= mib && old+l.sector == l.size {
			patches = append(patches, patch{span: span{old, l.sector}})
		}
		table := l.head[h.table().at:][:h.table().size]
		_, slot := h.entries(table)
		h.fill(slot, volume.span, seedLabel)
		patches = append(patches, h.fitToDisk(table, diskSize))
		if len(used) == 1 { // a hybrid MBR is left as it is
			used[0].resize(diskSize/l.sector - 1)
		}
	} else {
		free[0].set(typeFAT12, volume.at/l.sector, volume.size/l.sector)
	}
	const first = 4096
	return append(patches, put(first, l.head[first:]), put(0, l.head[:first]))
}
