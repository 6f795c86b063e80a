//go:build peers

package etcd

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/conda"
)

func TestPeerDebianEtcd(t *testing.T) {
	program, err := exec.LookPath("etcd")
	require.NoError(t, err, "apt-get install etcd-server")
	runSuite(t, program)
}

// etcd 3.3 takes a request for a learner as one for a voter. If that voter then fails to start, quorum is gone.
func TestPeerEtcdWithoutLearnersIsNotJoined(t *testing.T) {
	r := newRig(t, conda.Pinned(t, "etcd"))
	first, second := r.cluster(1)[0], r.server()
	second.write(t, "etc/default/etcd", "ETCD_ELECTION_TIMEOUT=soon\n")
	second.write(t, "var/etcd data/member/db", "old")

	err := r.Join(r.ctx, r.known, second.Node)
	assert.Equal(t, "n1 healthy", describe(r.Observe(r.ctx, r.known)))
	requirePermanent(t, err, `n1 runs etcd version "3.3.`)
	assert.Equal(t, "old", second.read(t, "var/etcd data/member/db"), "a refusal changes nothing")

	// All else works on such a cluster.
	require.NoError(t, r.Stop(r.ctx, first.Node))
	require.NoError(t, r.Start(r.ctx, r.known, first.Node))
	r.expect("n1 healthy")
}
