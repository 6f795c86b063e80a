//go:build peers

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/conda"
)

// newConsul takes the example as it is, down to its logins and nodes. Those are on loopback here.
func newConsul(t *testing.T, entries ...string) *peerSite {
	t.Helper()
	// The login can't be expected to reach the folder that it was installed in.
	bin, err := os.MkdirTemp("", "rackhand-consul-")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(bin) })
	require.NoError(t, os.Chmod(bin, 0o755))
	out, err := exec.Command("install", "-m", "755", conda.Find(t, "consul"), bin).CombinedOutput()
	require.NoError(t, err, "%s", out)

	example, _, found := strings.Cut(read(t, "../../../../examples/consul.yaml"), "\ndefaults:")
	require.True(t, found)
	require.Contains(t, example, "disable_update_check = true")
	p := newPeersWith(t, []string{"SetEnv PATH=" + bin + ":/usr/bin:/bin"}, newSubnet(), example, entries...)
	t.Cleanup(func() {
		for name := range p.hosts {
			if t.Failed() {
				t.Logf("%s:\n%s", name, read(t, p.file(name, filepath.Join("consul", "log"))))
			}
		}
	})
	return p
}

// consul runs Consul's own client on a node.
func (p *peerSite) consul(node, words string) string {
	p.t.Helper()
	return p.run(0, "exec", node, "--", "CONSUL_HTTP_ADDR=unix://consul/http.sock consul "+words)
}

func TestPeerConsulExample(t *testing.T) {
	t.Parallel()
	p := newConsul(t, "s1: group: servers", "s2: group: servers", "s3: group: servers", "c1: group: clients")
	p.run(0, "apply", "--yes")
	assert.Equal(t, 3, strings.Count(p.consul("c1", "operator raft list-peers"), " true "))
	assert.Equal(t, 4, strings.Count(p.consul("s3", "members"), " alive "))
	assert.Contains(t, []string{"s1", "s2", "s3"}, p.leaderName())
	p.consul("c1", "kv put precious kept")
	p.requireNothingToDo()

	p.consul("c1", "leave")
	p.await("c1 missing", func(st status) bool { return st.node("c1").Membership == "missing" })
	p.run(0, "apply", "--yes")
	assert.Equal(t, []string{"c1", "s2"}, p.roll(0, "reboot", "s2", "c1"))
	assert.NotContains(t, p.consul("s2", "maint"), "rackhand")

	p.bmcs["s3"].SetPower(false)
	p.awaitVoters(3, 2)
	assert.Contains(t, p.run(3, "leave", "s1", "--yes"), "dc1 has 3 voters, 2 healthy (not s3)")
	p.run(0, "leave", "s3", "--yes")
	assert.NotContains(t, p.consul("s1", "operator raft list-peers"), "s3")
	p.run(0, "teardown", "c1", "--confirm", "c1")
	assert.Regexp(t, `c1 .* left `, p.consul("s1", "members"))
	assert.Contains(t, p.consul("s2", "kv get precious"), "kept")
	p.requireNothingToDo()
}
