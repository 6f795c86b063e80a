package store

import "golang.org/x/sys/unix"

var networkFileSystems = map[string]string{"nfs": "NFS", "smbfs": "SMB", "afpfs": "AFP", "webdav": "WebDAV"}

func networkFileSystem(stat *unix.Statfs_t) string {
	return networkFileSystems[unix.ByteSliceToString(stat.Fstypename[:])]
}
