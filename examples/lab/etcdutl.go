package lab

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"github.com/rackhand/rackhand/examples/lab/internal/host"
)

// etcdutl is "etcdutl snapshot restore", by that program's own code.
func etcdutl(h *host.Host, args []string, stdout io.Writer) error {
	var config snapshot.RestoreConfig
	set := pflag.NewFlagSet("etcdutl snapshot restore", pflag.ContinueOnError)
	set.SetOutput(stdout)
	set.StringVar(&config.OutputDataDir, "data-dir", "", "the folder to make")
	set.StringVar(&config.Name, "name", "default", "the member's name")
	set.StringVar(&config.InitialCluster, "initial-cluster", "", "the new cluster's members")
	set.StringVar(&config.InitialClusterToken, "initial-cluster-token", "etcd-cluster", "the new cluster's token")
	set.StringSliceVar(&config.PeerURLs, "initial-advertise-peer-urls", nil, "the member's peer URLs")
	set.Uint64Var(&config.RevisionBump, "bump-revision", 0, "how much to add to the revision")
	set.BoolVar(&config.MarkCompacted, "mark-compacted", false, "mark that revision as compacted")
	if err := set.Parse(args); errors.Is(err, pflag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	if set.NArg() != 3 || !slices.Equal(set.Args()[:2], []string{"snapshot", "restore"}) || config.OutputDataDir == "" {
		return errors.New("the lab has only: etcdutl snapshot restore FILE --data-dir FOLDER")
	}
	shrinkLog()
	config.SnapshotPath, config.OutputDataDir = h.Path(set.Arg(2)), h.Path(config.OutputDataDir)
	crashed := make(crash, 1)
	logger := zap.NewNop().WithOptions(zap.WithFatalHook(crashed), zap.WithPanicHook(crashed))
	var err error
	<-crashed.detach(func() { err = snapshot.NewV3(logger).Restore(config) })
	select {
	case err = <-crashed:
	default:
	}
	return err
}
