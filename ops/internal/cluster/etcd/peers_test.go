//go:build peers

package etcd

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPeerDebianEtcd(t *testing.T) {
	program, err := exec.LookPath("etcd")
	require.NoError(t, err, "apt-get install etcd-server")
	runSuite(t, program)
}
