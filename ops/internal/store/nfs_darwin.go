package store

import "golang.org/x/sys/unix"

func onNFS(stat *unix.Statfs_t) bool { return unix.ByteSliceToString(stat.Fstypename[:]) == "nfs" }
