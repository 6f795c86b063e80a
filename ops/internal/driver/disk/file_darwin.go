package disk

import (
	"io/fs"
	"os"
	"syscall"
)

// changeTime is set by every write, and unlike the modification time, no program can set it back.
func changeTime(info fs.FileInfo) syscall.Timespec { return info.Sys().(*syscall.Stat_t).Ctimespec }

// skipHole skips nothing, since macOS's SEEK_DATA can pass over data.
func skipHole(_ *os.File, at, _ int64) int64 { return at }
