package store

import "golang.org/x/sys/unix"

func onNFS(stat *unix.Statfs_t) bool { return stat.Type == unix.NFS_SUPER_MAGIC }
