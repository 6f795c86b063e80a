package firmware

import (
	"errors"
	"path"
	"strconv"
	"strings"
)

var errArchive = errors.New("the initrd is not a whole newc cpio archive")

// unpack returns the regular files of an initrd, by absolute path.
func unpack(archive []byte) (map[string][]byte, error) {
	const headerSize, typeMask, regular = 110, 0o170000, 0o100000
	aligned := func(n int) int { return (n + 3) &^ 3 }
	files := map[string][]byte{}
	for at := 0; at+headerSize <= len(archive) && string(archive[at:at+6]) == "070701"; {
		var fields [13]int
		for i := range fields {
			n, err := strconv.ParseUint(string(archive[at+6+8*i:][:8]), 16, 32)
			if err != nil {
				return nil, errArchive
			}
			fields[i] = int(n)
		}
		mode, size, nameEnd := fields[1], fields[6], at+headerSize+fields[11]
		start := aligned(nameEnd)
		if start+size > len(archive) {
			break
		}
		name := strings.TrimRight(string(archive[at+headerSize:nameEnd]), "\x00")
		if name == "TRAILER!!!" {
			return files, nil
		}
		if mode&typeMask == regular {
			files[path.Join("/", name)] = archive[start : start+size]
		}
		at = aligned(start + size)
	}
	return nil, errArchive
}
