package store

import "golang.org/x/sys/unix"

// The last three aren't in Linux's own headers.
var networkFileSystems = map[uint32]string{
	unix.NFS_SUPER_MAGIC: "NFS", unix.CEPH_SUPER_MAGIC: "CephFS",
	unix.SMB_SUPER_MAGIC: "SMB", unix.SMB2_SUPER_MAGIC: "SMB", unix.CIFS_SUPER_MAGIC: "SMB",
	0x0bd00bd0: "Lustre", 0x47504653: "GPFS", 0x19830326: "BeeGFS",
}

func networkFileSystem(stat *unix.Statfs_t) string { return networkFileSystems[uint32(stat.Type)] }
