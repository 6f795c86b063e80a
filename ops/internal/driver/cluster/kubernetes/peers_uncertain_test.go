//go:build peers

package kubernetes

// These tests check that what could not be found out is never taken for "ours", "no data" or "done".

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/test/peers/kube"
)

func namesakeIsNotDrained(r *rig) {
	r.b.Name = r.a.Name
	require.NoError(r.t, r.Drain(r.ctx, cluster.Known{}, r.b, cluster.Draining{}))
	assert.False(r.t, r.Node(r.a.Name).Spec.Unschedulable)

	// With its ID on record, it is the same machine at a new address.
	r.b.ID = r.Node(r.a.Name).Metadata.UID
	require.NoError(r.t, r.Drain(r.ctx, cluster.Known{}, r.b, cluster.Draining{}))
	assert.True(r.t, r.Node(r.a.Name).Spec.Unschedulable)
}

func unknownKubelet(r *rig) {
	r.a.Ask = answers("has data\n" + r.Read("server.crt"))
	r.a.Run = func(context.Context, string, map[string]string) error {
		r.t.Error("it was reset")
		return nil
	}
	file := filepath.Join(r.t.TempDir(), "config")
	assert.ErrorContains(r.t, r.using(file).Stop(r.ctx, r.a), "no such file")
	for _, token := range []string{kube.AdminToken, "mistyped"} {
		config := configWith(`server: "https://`+r.Endpoint+`", insecure-skip-tls-verify: true`, "token: "+token)
		require.NoError(r.t, os.WriteFile(file, []byte(config), 0o600))
		assert.ErrorContains(r.t, r.using(file).Stop(r.ctx, r.a), "cannot tell whether its kubelet belongs")
	}
}

func noBootID(r *rig) {
	assert.ErrorContains(r.t, r.CheckSelf(r.ctx, r.a), "boot ID")
}

func garbledNote(r *rig) {
	r.Must(http.MethodPatch, nodePath(r.a.Name), `{"metadata": {"annotations": {"`+workloadsAnnotation+`": "[{"}}}`)
	assert.ErrorContains(r.t, r.Drain(r.ctx, cluster.Known{}, r.a, cluster.Draining{}), "kubectl annotate")
	r.Must(http.MethodPatch, nodePath(r.a.Name), `{"metadata": {"annotations": {"`+workloadsAnnotation+`": null}}}`)
	assert.NoError(r.t, r.Drain(r.ctx, cluster.Known{}, r.a, cluster.Draining{}))
}

func TestPeerFilesThatTheLoginCannotSeeAreNotMissing(t *testing.T) {
	const nobody = 65534
	for _, private := range []string{"", "etc", "etc/kubernetes", "etc/kubernetes/pki", "etc/kubernetes/pki/ca.crt"} {
		// t.TempDir is inside a folder that only its owner may enter.
		root, err := os.MkdirTemp("", "rackhand-kubelet-")
		require.NoError(t, err)
		t.Cleanup(func() { os.RemoveAll(root) })
		require.NoError(t, os.Chmod(root, 0o755))
		require.NoError(t, os.MkdirAll(filepath.Join(root, "etc/kubernetes/pki"), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, "etc/kubernetes/pki/ca.crt"), []byte("the CA\n"), 0o644))
		if private != "" {
			require.NoError(t, os.Chmod(filepath.Join(root, private), 0o700))
		}
		cmd := exec.Command("sh", "-c", inspectScript)
		cmd.Dir, cmd.Env = root, append(os.Environ(), "KUBE_DATA_DIR="+root+"/etc/kubernetes")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		out, err := cmd.CombinedOutput()
		if private == "" {
			assert.NoError(t, err)
			assert.Equal(t, "has data\nthe CA\n", string(out))
			continue
		}
		assert.Error(t, err, private)
		assert.Contains(t, string(out), "with sudo", private)
	}
}
