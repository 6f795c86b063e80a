//go:build metal

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The stories share one cluster, since it takes minutes to create. Each can be chosen alone, with -run.
var kubeadmStories = []struct {
	name string
	run  func(*testing.T, *kubeadmSite)
}{
	{"Worker", drainRebootAndRemoveTheWorker},
	{"Renew", renewCertificates},
	{"Recover", recoverFromABackup},
	{"SecondControlPlane", addAndRemoveAControlPlane},
	{"Upgrade", upgradeByOneMinorVersion},
}

func TestKubeadm(t *testing.T) {
	k := newKubeadm(t)
	k.succeeds("apply", "--yes")
	k.requireServing("cp1", "w01")
	k.kubectl(t, "apply", "-f", "testdata/kubeadm/web.yaml")
	k.awaitWeb("w01")
	k.requireNoCAKeyHere()

	for _, story := range kubeadmStories {
		if !t.Run(story.name, func(t *testing.T) { story.run(t, k.in(t)) }) {
			break // the cluster is in no known state
		}
	}
}

func (k *kubeadmSite) requireNoCAKeyHere() {
	k.t.Helper()
	for _, name := range []string{"ca.key", "etcd/ca.key", "front-proxy-ca.key", "sa.key"} {
		line := k.on("cp1", "sed -n 3p /etc/kubernetes/pki/"+name)
		require.Len(k.t, line, 64)
		grep := exec.Command("grep", "-rlF", "-e", line, k.path("."))
		out, _ := grep.CombinedOutput()
		require.Equal(k.t, 1, grep.ProcessState.ExitCode(), "%s is in %s", name, out)
	}
}

func drainRebootAndRemoveTheWorker(t *testing.T, k *kubeadmSite) {
	cordoned := func() string { return k.kubectl(t, "get", "node", "w01", "-o", "jsonpath={.spec.unschedulable}") }
	k.succeeds("drain", "w01", "--yes")
	assert.Equal(t, "true", cordoned())
	assert.Equal(t, "cp1", k.list(t, "pods", ".spec.nodeName"))
	assert.Equal(t, "true", k.list(t, "pods", ".status.containerStatuses[0].ready"), "a drain waits for the replacement")
	k.succeeds("join", "w01", "--yes")
	assert.Empty(t, cordoned())

	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before := k.on("w01", bootID)
	k.succeeds("reboot", "w01", "--yes")
	after := k.on("w01", bootID)
	assert.NotEqual(t, before, after)
	assert.Equal(t, after, k.kubectl(t, "get", "node", "w01", "-o", "jsonpath={.status.nodeInfo.bootID}"))
	k.kubectl(t, "delete", "pods", "--all")
	k.awaitWeb("w01")

	k.succeeds("leave", "w01", "--yes")
	assert.Equal(t, "cp1", k.list(t, "nodes", ".metadata.name"))
	assert.Empty(t, k.on("w01", "find /etc/kubernetes -type f; pgrep -x 'kubelet|httpd'; true"))
	k.awaitWeb("cp1")
	k.succeeds("teardown", "w01", "--confirm", "w01")
	assert.Equal(t, "w01 off\n", k.run(0, "power", "status", "w01"))
}

// expiries has the end of each certificate that rackhand sees, but for the CAs'.
func (k *kubeadmSite) expiries() map[string]time.Time {
	var st struct {
		Clusters []struct {
			Name         string
			Certificates []struct {
				Kind, Where string
				NotAfter    time.Time `json:"not_after"`
			}
		}
	}
	require.NoError(k.t, json.Unmarshal([]byte(k.start("status", "--json").exits(0).stdout.String()), &st))
	ends := map[string]time.Time{}
	for _, cluster := range st.Clusters {
		for _, c := range cluster.Certificates {
			if c.Kind != "ca" {
				ends[cluster.Name+" "+c.Kind+" "+c.Where] = c.NotAfter
			}
		}
	}
	return ends
}

func renewCertificates(t *testing.T, k *kubeadmSite) {
	const processes = "pidof etcd kube-apiserver kube-controller-manager kube-scheduler"
	before, old := k.expiries(), strings.Fields(k.on("cp1", processes))
	require.Len(t, before, 6, "both clients, etcd's two ports, the API server and the endpoint")

	k.succeeds("run", "renew-certificates", "-l", "group=control", "--yes")
	programs := t.TempDir()
	require.NoError(t, os.Symlink(binary, filepath.Join(programs, "rackhand")))
	fetch := k.Command(k.path("kubernetes/fetch-login.sh"), "cp1")
	fetch.Env = append(k.command().Env, "PATH="+programs+":"+os.Getenv("PATH"))
	out, err := fetch.CombinedOutput()
	require.NoError(t, err, "%s", out)

	k.requireServing("cp1")
	after := k.expiries()
	for name, end := range before {
		assert.True(t, after[name].After(end), "%s ended at %s, and now at %s", name, end, after[name])
	}
	running := strings.Fields(k.on("cp1", processes))
	assert.Len(t, running, 4)
	for _, id := range old {
		assert.NotContains(t, running, id)
	}
	k.requireNoCAKeyHere()
}

func recoverFromABackup(t *testing.T, k *kubeadmSite) {
	file := filepath.Join(t.TempDir(), "main.db")
	k.kubectl(t, "create", "configmap", "kept")
	k.succeeds("backup", "main", "--to", file, "--yes")
	k.kubectl(t, "create", "configmap", "lost")
	k.run(3, "recover", "main", "--from", file, "--confirm", "cp1")

	k.on("cp1", `pkill -STOP -x etcd; cd /var/lib/etcd/member
		for file in snap/db wal/*.wal; do dd if=/dev/urandom of=$file bs=64k count=1 conv=notrunc; done; pkill -KILL -x etcd`)
	k.succeeds("recover", "main", "--from", file, "--confirm", "cp1")
	k.requireServing("cp1")
	names := strings.Fields(k.list(t, "configmaps", ".metadata.name"))
	assert.Contains(t, names, "kept")
	assert.NotContains(t, names, "lost")
	assert.Len(t, strings.Fields(k.on("cp1", "find /var/lib/etcd* -name db")), 2, "the damaged data is kept")

	// The controllers, the scheduler and the kubelet all work with the restored data.
	k.kubectl(t, "delete", "pods", "--all")
	k.eventually(func(c *assert.CollectT) {
		assert.Equal(c, "true", k.list(c, "pods", ".status.containerStatuses[0].ready"))
	})
}

func addAndRemoveAControlPlane(t *testing.T, k *kubeadmSite) {
	k.edit("\nnodes:\n", "\nnodes:\n"+nodeLine("cp2", "control"))
	k.boot("cp2")
	k.succeeds("apply", "--yes")
	k.requireServing("cp1", "cp2")
	const key = "sha256sum /etc/kubernetes/pki/ca.key"
	assert.Equal(t, k.on("cp1", key), k.on("cp2", key))
	k.requireNoCAKeyHere()

	k.succeeds("teardown", "cp2", "--confirm", "cp2")
	k.requireServing("cp1")
	assert.NotContains(t, k.list(t, "nodes", ".metadata.name"), "cp2")
}

func upgradeByOneMinorVersion(t *testing.T, k *kubeadmSite) {
	k.succeeds("join", "w01", "--yes")
	controlPlane := []string{"run", "upgrade-control-plane", "-l", "group=control", "--yes"}
	k.edit("kubernetes: 1.33.4", "kubernetes: 1.35.0")
	assert.Contains(t, k.run(1, controlPlane...), "go one minor version at a time")
	k.edit("kubernetes: 1.35.0", "kubernetes: 1.34.3")
	assert.Contains(t, k.run(1, controlPlane...), "etcd 3.5.21-0 can't safely go to 3.6")
	assert.Equal(t, "v1.33.4", k.on("cp1", "kubeadm version -o short"))

	k.edit(`upgrade_etcd: "true"`, `upgrade_etcd: "false"`)
	k.kubectl(t, "create", "-f", "testdata/kubeadm/coredns.yaml")
	// kubeadm gives a trial pod 15 s, which is too little here. It tries none if every Node is cordoned.
	k.kubectl(t, "cordon", "cp1", "w01")
	k.succeeds(controlPlane...)
	k.kubectl(t, "uncordon", "cp1", "w01")
	assert.Contains(t, k.kubectl(t, "get", "--raw", "/version"), `"gitVersion": "v1.34.3"`)
	assert.Equal(t, "v1.33.4 v1.33.4", k.list(t, "nodes", ".status.nodeInfo.kubeletVersion"))

	// The only control-plane node is its pool's last entry, and the worker's kubelet never hangs up on it.
	k.succeeds("run", "upgrade-kubelets", "cp1", "--force", "pools", "--force", "drain", "--confirm", "cp1")
	k.succeeds("run", "upgrade-kubelets", "w01", "--yes")
	assert.Equal(t, "v1.34.3 v1.34.3", k.list(t, "nodes", ".status.nodeInfo.kubeletVersion"))
	k.requireServing("cp1", "w01")
	k.kubectl(t, "delete", "pods", "--all")
	k.awaitWeb("w01")
}
