package disk

import (
	"bytes"
	"crypto/rand"
	"hash/crc32"
	"slices"
)

// gptHeader is the sector that holds a GPT's header, in place. These are its fields' offsets.
type gptHeader []byte

const (
	gptSize       = 12
	gptSum        = 16
	gptSelf       = 24
	gptOther      = 32
	gptLastUsable = 48
	gptUUID       = 56
	gptEntriesAt  = 72
	gptCount      = 80
	gptEntrySize  = 84
	gptEntriesSum = 88
)

// basicData is the partition type of a FAT volume, in its order on disk.
var basicData = []byte{0xa2, 0xa0, 0xd0, 0xeb, 0xe5, 0xb9, 0x33, 0x44, 0x87, 0xc0, 0x68, 0xb6, 0xb7, 0x26, 0x99, 0xc7}

// efiSystem is the partition type that firmware loads from.
var efiSystem = []byte{0x28, 0x73, 0x2a, 0xc1, 0x1f, 0xf8, 0xd2, 0x11, 0xba, 0x4b, 0x00, 0xa0, 0xc9, 0x3e, 0xc9, 0x3b}

// number reads a sector number, capped so that sums and products of it can't overflow.
func number(field []byte) int64 { return int64(min(le.Uint64(field), 1<<44)) }

func (h gptHeader) sector(field int) int64 { return number(h[field:]) }
func (h gptHeader) set(field int, n int64) { le.PutUint64(h[field:], uint64(n)) }
func (h gptHeader) entrySize() int         { return int(le.Uint32(h[gptEntrySize:])) }
func (h gptHeader) signed() bool           { return bytes.HasPrefix(h, []byte("EFI PART")) }
func (h gptHeader) entryBytes() int64      { return int64(le.Uint32(h[gptCount:])) * int64(h.entrySize()) }

// plausible reports whether the header can be followed, whatever its checksums say.
func (h gptHeader) plausible() bool {
	size := int(le.Uint32(h[gptSize:]))
	return h.signed() && size >= 92 && size <= len(h) && h.entrySize() >= 128 && h.entrySize() <= 4096 &&
		h.entryBytes() > 0 && h.entryBytes() <= mib/2
}

// table is where the entries lie, in whole sectors.
func (h gptHeader) table() span {
	sector := int64(len(h))
	return span{h.sector(gptEntriesAt) * sector, roundUp(h.entryBytes(), sector)}
}

func (h gptHeader) updateChecksums(table []byte) {
	le.PutUint32(h[gptEntriesSum:], crc32.ChecksumIEEE(table[:h.entryBytes()]))
	le.PutUint32(h[gptSum:], 0)
	le.PutUint32(h[gptSum:], crc32.ChecksumIEEE(h[:le.Uint32(h[gptSize:])]))
}

func (h gptHeader) intact(table []byte) bool {
	sealed := slices.Clone(h)
	sealed.updateChecksums(table)
	return bytes.Equal(sealed, h)
}

// entries returns the partitions, and the first slot that is free, if any.
func (h gptHeader) entries(table []byte) (used []span, free []byte) {
	sector := int64(len(h))
	for e := range slices.Chunk(table[:h.entryBytes()], h.entrySize()) {
		if [16]byte(e) != [16]byte{} {
			used = append(used, span{number(e[32:]) * sector, (number(e[40:]) + 1 - number(e[32:])) * sector})
		} else if free == nil {
			free = e
		}
	}
	return used, free
}

// efiPartition returns the number of the first EFI system partition, or 0.
func (h gptHeader) efiPartition(table []byte) int {
	slots := slices.Collect(slices.Chunk(table[:h.entryBytes()], h.entrySize()))
	return 1 + slices.IndexFunc(slots, func(e []byte) bool { return bytes.HasPrefix(e, efiSystem) })
}

// fill makes a free slot into a FAT partition.
func (h gptHeader) fill(slot []byte, s span, name string) {
	sector := int64(len(h))
	clear(slot)
	copy(slot, basicData)
	randomUUID(slot[16:])
	le.PutUint64(slot[32:], uint64(s.at/sector))
	le.PutUint64(slot[40:], uint64((s.at+s.size)/sector-1))
	setName(slot[56:], name)
}

func randomUUID(field []byte) {
	rand.Read(field[:16])
	field[7], field[8] = field[7]&0x0f|0x40, field[8]&0x3f|0x80 // its version and variant
}

// setName spells ASCII as UTF-16, in a field of zeros.
func setName(field []byte, name string) {
	for i, letter := range []byte(name) {
		field[2*i] = letter
	}
}

// fitToDisk fits the table to a disk, and returns the backup for the disk's end.
func (h gptHeader) fitToDisk(table []byte, diskSize int64) patch {
	sector := int64(len(h))
	last := diskSize/sector - 1
	tableAt := last - int64(len(table))/sector
	h.set(gptOther, last)
	h.set(gptLastUsable, tableAt-1)
	h.updateChecksums(table)
	backup := slices.Clone(h)
	backup.set(gptSelf, last)
	backup.set(gptOther, 1)
	backup.set(gptEntriesAt, tableAt)
	backup.updateChecksums(table)
	return put(tableAt*sector, slices.Concat(table, backup))
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }
