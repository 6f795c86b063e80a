package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"
)

func TestNetworkFileSystemsAreKnownByTheirMagic(t *testing.T) {
	for want, stat := range map[string]*unix.Statfs_t{
		"NFS": {Type: 0x6969}, "SMB": {Type: 0xfe534d42}, "CephFS": {Type: 0xc36400},
		"Lustre": {Type: 0xbd00bd0}, "": {Type: 0xef53},
	} {
		assert.Equal(t, want, networkFileSystem(stat))
	}
}
