package host

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf16"
)

var le = binary.LittleEndian

// examine reports whether a disk has a partition table, and returns the files of its CIDATA partition, if any.
func examine(file string) (valid bool, seed map[string][]byte) {
	disk, err := os.Open(file)
	if err != nil {
		return false, nil
	}
	defer disk.Close()
	starts := partitionStarts(disk)
	for _, start := range starts {
		if boot := readAt(disk, start, sector); strings.EqualFold(string(boot[43:54]), "CIDATA     ") {
			return true, readFAT12(io.NewSectionReader(disk, start, 32*mib))
		}
	}
	return len(starts) > 0, nil
}

// readAt gives zeros for what can't be read, which no check below accepts.
func readAt(r io.ReaderAt, at int64, n int) []byte {
	data := make([]byte, n)
	_, _ = r.ReadAt(data, at)
	return data
}

func partitionStarts(disk io.ReaderAt) (starts []int64) {
	mbr := readAt(disk, 0, sector)
	if le.Uint16(mbr[510:]) != 0xaa55 {
		return nil
	}
	for entry := range slices.Chunk(mbr[446:510], 16) {
		if entry[4] == 0xee {
			return gptStarts(disk)
		}
		if entry[4] != 0 {
			starts = append(starts, int64(le.Uint32(entry[8:]))*sector)
		}
	}
	return starts
}

func gptStarts(disk io.ReaderAt) (starts []int64) {
	header := readAt(disk, sector, 92)
	sum, count := le.Uint32(header[16:]), le.Uint32(header[80:])
	clear(header[16:20])
	if string(header[:8]) != "EFI PART" || crc32.ChecksumIEEE(header) != sum ||
		le.Uint32(header[84:]) != 128 || count > 4096 {
		return nil
	}
	entries := readAt(disk, int64(le.Uint64(header[72:]))*sector, int(count)*128)
	if crc32.ChecksumIEEE(entries) != le.Uint32(header[88:]) {
		return nil
	}
	for entry := range slices.Chunk(entries, 128) {
		if !bytes.Equal(entry[:16], make([]byte, 16)) {
			starts = append(starts, int64(le.Uint64(entry[32:]))*sector)
		}
	}
	return starts
}

// readFAT12 returns the files in a volume's root that have long names.
func readFAT12(volume io.ReaderAt) map[string][]byte {
	boot := readAt(volume, 0, sector)
	field := func(at int) int64 { return int64(le.Uint16(boot[at:])) }
	cluster, fat := int64(boot[13])*field(11), field(14)*field(11)
	root := fat + int64(boot[16])*field(22)*field(11)
	data := root + field(17)*32
	if cluster == 0 {
		return nil
	}
	files := map[string][]byte{}
	var name []uint16
	for entry := range slices.Chunk(readAt(volume, root, int(data-root)), 32) {
		if entry[11] == 0x0f {
			var part []uint16
			for char := range slices.Chunk(slices.Concat(entry[1:11], entry[14:26], entry[28:]), 2) {
				part = append(part, le.Uint16(char))
			}
			name = append(part, name...)
			continue
		}
		var content []byte
		size := int(min(le.Uint32(entry[28:]), 2*mib))
		for at := int64(le.Uint16(entry[26:])); len(content) < size && at >= 2 && at < 0xff0; {
			content = append(content, readAt(volume, data+(at-2)*cluster, int(cluster))...)
			at = int64(le.Uint16(readAt(volume, fat+at*3/2, 2))) >> (at % 2 * 4) & 0xfff
		}
		if long, _, _ := strings.Cut(string(utf16.Decode(name)), "\x00"); long != "" {
			files[long] = content[:min(size, len(content))]
		}
		name = nil
	}
	return files
}
