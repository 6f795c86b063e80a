package disk

import (
	"encoding/binary"
	"math"
	"slices"
)

var le = binary.LittleEndian

const (
	typeFAT12      = 0x01
	typeProtective = 0xee // stands for a GPT
	typeEFI        = 0xef
)

// mbrEntry is one of the four slots of an MBR, in place.
type mbrEntry []byte

func (e mbrEntry) kind() byte     { return e[4] }
func (e mbrEntry) first() int64   { return int64(le.Uint32(e[8:])) }
func (e mbrEntry) sectors() int64 { return int64(le.Uint32(e[12:])) }
func (e mbrEntry) extended() bool { return e[4] == 0x05 || e[4] == 0x0f || e[4] == 0x85 }

func (e mbrEntry) set(kind byte, first, sectors int64) {
	copy(e, []byte{0, 0xfe, 0xff, 0xff, kind, 0xfe, 0xff, 0xff}) // cylinders and heads say "use the sector numbers"
	le.PutUint32(e[8:], uint32(first))
	e.resize(sectors)
}

func (e mbrEntry) resize(sectors int64) { le.PutUint32(e[12:], uint32(min(sectors, math.MaxUint32))) }

// parseMBR sorts the slots of a first sector. There are none if it is not an MBR.
func parseMBR(sector []byte) (used, free []mbrEntry) {
	if le.Uint16(sector[510:]) != 0xaa55 {
		return nil, nil
	}
	for slot := range slices.Chunk(sector[446:510], 16) {
		switch e := mbrEntry(slot); {
		case e[0]&0x7f != 0: // a file system's boot code
			return nil, nil
		case e.sectors() > 0:
			used = append(used, e)
		default:
			free = append(free, e)
		}
	}
	return used, free
}

// mbrEFIPartition returns the number of the first EFI system partition, or 0.
func mbrEFIPartition(sector []byte) int {
	slots := slices.Collect(slices.Chunk(sector[446:510], 16))
	return 1 + slices.IndexFunc(slots, func(e []byte) bool { return mbrEntry(e).kind() == typeEFI })
}
