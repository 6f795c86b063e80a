package etcd

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/etcdutl/v3/etcdutl"
	"go.etcd.io/etcd/server/v3/etcdmain"
	"go.etcd.io/etcd/server/v3/storage/wal"
)

// TestMain lets the test binary stand in for etcd, so that members are real processes that read
// the ETCD_* variables, with nothing installed.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "etcd" {
		wal.SegmentSizeBytes = 1 << 20
		etcdmain.Main(append([]string{"etcd", "--unsafe-no-fsync"}, os.Args[1:]...))
	}
	if filepath.Base(os.Args[0]) == "etcdutl" {
		wal.SegmentSizeBytes = 1 << 20
		root := &cobra.Command{Use: "etcdutl"}
		root.AddCommand(etcdutl.NewSnapshotCommand())
		cobra.CheckErr(root.Execute())
		return
	}
	os.Exit(m.Run())
}

func embedded(t *testing.T) string {
	self, err := os.Executable()
	require.NoError(t, err)
	return self
}

func TestEmbeddedEtcd(t *testing.T) { runSuite(t, embedded(t)) }
