package disk

import (
	"io/fs"
	"syscall"
)

// changeTime is set by every write, and unlike the modification time, no program can set it back.
func changeTime(info fs.FileInfo) syscall.Timespec { return info.Sys().(*syscall.Stat_t).Ctimespec }
