package disk

import (
	"crypto/rand"
	"fmt"
	"math/bits"
	"slices"
)

const (
	seedLabel = "CIDATA"
	seedSize  = 2 * mib

	// block is the size of a cluster, and of each part before the clusters: the boot record, two FATs and the root.
	block = 4096
)

// file has a name of at most 25 ASCII letters.
type file struct {
	name    string
	content []byte
}

// fatVolume builds the seed's FAT12 file system, up to the end of its last file. The files must fit.
func fatVolume(files []file, sector, at int64) []byte {
	used := int64(4 * block)
	for _, f := range files {
		used += max(block, roundUp(int64(len(f.content)), block))
	}
	volume := make([]byte, used)
	boot, fat, root := volume[:block], volume[block:2*block], volume[3*block:3*block:4*block]
	label := fmt.Sprintf("%-11s", seedLabel)
	perBlock := uint16(block / sector)

	copy(boot, "\xeb\x3c\x90rackhand")
	boot[13], boot[16], boot[21], boot[36], boot[38] = byte(perBlock), 2, 0xf8, 0x80, 0x29 // cluster, FATs, fixed disk, drive, has a label
	for offset, value := range map[int]uint16{
		11: uint16(sector), 14: perBlock, 17: block / 32, 19: uint16(seedSize / sector),
		22: perBlock, 24: 32, 26: 2, 510: 0xaa55,
	} {
		le.PutUint16(boot[offset:], value)
	}
	le.PutUint32(boot[28:], uint32(at/sector))
	rand.Read(boot[39:43])
	copy(boot[43:], label+"FAT12   \xcd\x18") // the code tells a BIOS to try something else

	link := func(cluster, next int) {
		pair := fat[cluster*3/2:]
		le.PutUint16(pair, le.Uint16(pair)|uint16(next)<<(cluster%2*4))
	}
	link(0, 0xff8)
	link(1, 0xfff)
	root = append(root, shortEntry(label, 0x08, 0, 0)...)
	cluster := 2
	for i, f := range files {
		short := fmt.Sprintf("SEED~%-6d", i+1)
		root = append(root, longEntries(f.name, short)...)
		root = append(root, shortEntry(short, 0x20, cluster, len(f.content))...)
		copy(volume[(cluster+2)*block:], f.content)
		for left := len(f.content); left > block; left -= block {
			link(cluster, cluster+1)
			cluster++
		}
		link(cluster, 0xfff)
		cluster++
	}
	copy(volume[2*block:], fat)
	return volume
}

func shortEntry(name string, attributes byte, cluster, size int) []byte {
	const epoch = 1<<5 | 1 // 1 January 1980
	e := make([]byte, 32)
	copy(e, name)
	e[11] = attributes
	le.PutUint16(e[24:], epoch)
	le.PutUint16(e[26:], uint16(cluster))
	le.PutUint32(e[28:], uint32(size))
	return e
}

// longEntries spell a name in parts of 13 letters, the last part first.
func longEntries(name, short string) (entries []byte) {
	var sum byte
	for _, b := range []byte(short) {
		sum = bits.RotateLeft8(sum, -1) + b
	}
	var text []byte
	for _, letter := range []byte(name + "\x00") {
		text = append(text, letter, 0)
	}
	for len(text)%26 != 0 {
		text = append(text, 0xff)
	}
	for i, part := range slices.Collect(slices.Chunk(text, 26)) {
		entries = slices.Concat([]byte{byte(i + 1)}, part[:10], []byte{0x0f, 0, sum},
			part[10:22], []byte{0, 0}, part[22:], entries)
	}
	entries[0] |= 0x40
	return entries
}
