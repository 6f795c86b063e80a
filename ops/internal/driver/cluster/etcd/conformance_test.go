package etcd

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster/clustertest"
)

func runConformance(t *testing.T, program string) {
	can := clustertest.Capabilities{Create: true, Serves: true, ClusterID: true, Restart: true, Reset: true}
	clustertest.Run(t, can, func(t *testing.T) clustertest.Rig { return newRig(t, program) })
}

func (r *rig) Driver() cluster.Driver { return r.driver }

func (r *rig) NewNode() cluster.Node { return r.server().Node }

func (r *rig) Running(node cluster.Node) bool {
	_, err := node.Ask(r.ctx, "systemctl is-active etcd", nil)
	return err == nil
}

func (r *rig) Silence(node cluster.Node) {
	l, err := net.Listen("tcp", r.endpoint(node.Address))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { l.Close() })
}
