//go:build peers

package kubernetes

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster/clustertest"
)

var capabilities = clustertest.Capabilities{ClusterID: true, Reset: true}

// A conformanceRig has a real API server. Its machines are simulated: the join command registers a Node and
// leaves a kubelet's files, and the reset command removes those files.
type conformanceRig struct {
	*rig
	kubeconfig string
	joined     map[string]bool // by node name
}

func newConformanceRig(r *rig) *conformanceRig {
	c := &conformanceRig{rig: r, kubeconfig: filepath.Join(r.t.TempDir(), "config"), joined: map[string]bool{}}
	c.pointAt(r.Endpoint)
	return c
}

// pointAt rewrites the kubeconfig, which the driver reads again for every call.
func (c *conformanceRig) pointAt(endpoint string) {
	text := strings.Replace(c.Read("admin.conf"), c.Endpoint, endpoint, 1)
	require.NoError(c.t, os.WriteFile(c.kubeconfig, []byte(text), 0o600))
}

func (c *conformanceRig) Driver() cluster.Driver { return c.using(c.kubeconfig) }

func (c *conformanceRig) NewNode() cluster.Node {
	host := 10 + len(c.joined)
	node := c.node(fmt.Sprint("n", host), host)
	c.joined[node.Name] = false
	node.Ask = func(context.Context, string, map[string]string) (string, error) {
		if c.joined[node.Name] {
			return "has data\n" + c.Read("ca.crt"), nil
		}
		return "", nil
	}
	node.Run = func(_ context.Context, script string, env map[string]string) error {
		c.joined[node.Name] = script == joinScript
		if script == joinScript {
			return c.Register(env["KUBE_NODE_NAME"], env["KUBE_NODE_ADDRESS"], false)
		}
		return nil
	}
	return node
}

func (c *conformanceRig) Running(node cluster.Node) bool { return c.joined[node.Name] }

func (c *conformanceRig) Silence(cluster.Node) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(c.t, err)
	c.t.Cleanup(func() { l.Close() })
	c.pointAt(l.Addr().String())
}
