//go:build peers

package kubernetes

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/test/peers/conda"
)

func (r *rig) tokensFor(node cluster.Node) int {
	return strings.Count(r.Must(http.MethodGet, secretsPath+"?labelSelector="+tokenLabel+"%3D"+tokenOwner(node), ""),
		`"name":"bootstrap-token-`)
}

func joinToken(r *rig) {
	var concealed string
	r.b.Conceal = func(secret string) { concealed = secret }
	r.b.Run = func(context.Context, string, map[string]string) error { return errors.New("exit status 1") }
	assert.ErrorContains(r.t, r.Join(r.ctx, cluster.Known{}, r.b), "the join command: exit status 1")
	assert.Zero(r.t, r.tokensFor(r.b))

	// As a run that was killed leaves one.
	require.NoError(r.t, r.retry(r.ctx, cluster.Known{}, nil, func(s server) error {
		_, err := s.issueToken(r.ctx, r.b)
		return err
	}))
	r.b.Run = func(_ context.Context, script string, env map[string]string) error {
		assert.NotContains(r.t, script, concealed)
		assert.Regexp(r.t, `^[a-z0-9]{6}\.`+concealed+`$`, env["KUBE_TOKEN"])
		assert.Equal(r.t, 2, r.tokensFor(r.b))
		file := filepath.Join(r.t.TempDir(), "config")
		server := `server: "` + env["KUBE_SERVER"] + `", certificate-authority: ` + filepath.Join(r.Dir, "ca.crt")
		require.NoError(r.t, os.WriteFile(file, []byte(configWith(server, "token: "+env["KUBE_TOKEN"])), 0o600))
		// The API server knows who holds it, and has granted it nothing.
		assert.EventuallyWithT(r.t, func(c *assert.CollectT) {
			assert.Contains(c, r.using(file).Observe(r.ctx, cluster.Known{}).Problem.Reason,
				`User "system:bootstrap:`+env["KUBE_TOKEN"][:6])
		}, tokenLife, firstPause)
		return r.Register(env["KUBE_NODE_NAME"], env["KUBE_NODE_ADDRESS"], false)
	}
	require.NoError(r.t, r.Join(r.ctx, cluster.Known{}, r.b))
	assert.Zero(r.t, r.tokensFor(r.b))
}

func joinTakesNoOthers(r *rig) {
	r.b.Name = r.a.Name
	assert.ErrorContains(r.t, r.Join(r.ctx, cluster.Known{}, r.b), "has a Node "+r.a.Name+" at "+r.a.Address)
	r.b.Name = "under_score"
	assert.ErrorContains(r.t, r.Join(r.ctx, cluster.Known{}, r.b), "give it a member.name")
}

func foreignKubelet(r *rig) {
	r.a.Run = func(context.Context, string, map[string]string) error { return &ssh.ExitError{Status: 3} }
	r.a.Ask = answers("has data\n" + r.Read("server.crt"))
	assert.ErrorContains(r.t, r.Stop(r.ctx, r.a), "belongs to another cluster")
	r.a.Ask = answers("has data\n" + r.Read("ca.crt"))
	err := r.Stop(r.ctx, r.a)
	assert.ErrorContains(r.t, err, "the reset command: exit status 3")
	_, forgivable := errors.AsType[*ssh.ExitError](err)
	assert.False(r.t, forgivable)
	assert.ErrorContains(r.t, r.Reset(r.ctx, r.a), "left a kubelet's files")
}

func TestPeerKubeadmTakesTheJoinConfiguration(t *testing.T) {
	for _, minor := range []int{30, 34} {
		for _, node := range []cluster.Node{
			{Name: "W1", Address: "192.0.2.1", Worker: true}, {Name: "cp1", Address: "2001:db8::1"},
		} {
			inv := joinInfo{
				server: "https://192.0.2.9", hashes: []string{"sha256:" + strings.Repeat("0", 64)},
				token: "abcdef.0123456789abcdef", minor: minor,
			}
			config, err := inv.kubeadmConfig(nil, node)
			require.NoError(t, err)
			assert.Contains(t, config, "192.0.2.9:443")
			file := filepath.Join(t.TempDir(), "join.yaml")
			require.NoError(t, os.WriteFile(file, []byte(config), 0o600))
			out, err := exec.Command(conda.Find(t, "kubeadm"), "config", "validate", "--config", file).CombinedOutput()
			assert.NoError(t, err, "%s\n%s", config, out)
		}
	}
}
