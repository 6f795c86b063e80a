package disk

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// changeTime is set by every write, and unlike the modification time, no program can set it back.
func changeTime(info fs.FileInfo) syscall.Timespec { return info.Sys().(*syscall.Stat_t).Ctim }

// skipHole returns the first offset from at that may hold data, or size if none does.
func skipHole(f *os.File, at, size int64) int64 {
	data, err := f.Seek(at, unix.SEEK_DATA)
	if errors.Is(err, syscall.ENXIO) {
		return size
	} else if err != nil {
		return at
	}
	return data
}
