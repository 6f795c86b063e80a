//go:build peers

package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/kube"
)

const createdSections = withPool + `
workflows:
  base:
    provision: [{run: "true"}]
    health: [{run: cat /proc/sys/kernel/random/boot_id >/root/boot}]
defaults: {timeouts: {health: 90s, drain: 90s}}
clusters:
  apps:
    driver: kubernetes
    kubeconfig: login/admin.conf
    create:
      endpoint: ENDPOINT
      config: kubeadm.yaml
      then:
        - local: test -s "$KUBECONFIG" && echo local >>then.trace
        - run: echo "$KUBECONFIG" >>trace; while test -e gate; do sleep 0.05; done
        - run: touch /etc/kubernetes/pki/cni
`

const (
	stackedKeys = `    etcd: main
  main:
    {driver: etcd, client_port: 2379, peer_port: 2380,
      tls: {ca: login/ca.crt, cert: login/etcd.crt, key: login/etcd.key}}
`
	controlKeys = "workflow: base, cluster: apps, member: {role: control-plane}, pools: [api]"
)

// The stories take turns, since a cluster is created only where there is no other Node.
func TestPeerKubernetesIsCreated(t *testing.T) {
	t.Parallel()
	c := kube.Start(t)
	t.Run("three control planes with kills", func(t *testing.T) { createWithKills(t, c) })
	t.Run("the runbook behind a jump host", func(t *testing.T) { createByRunbook(t, c) })
}

func (k *standInSite) awaitCall(p *process, call string, times int) {
	k.t.Helper()
	require.EventuallyWithT(k.t, func(c *assert.CollectT) {
		calls := slices.DeleteFunc(k.called(), func(other string) bool { return other != call })
		assert.Len(c, calls, times, p.output())
	}, patience, 10*time.Millisecond)
}

func createWithKills(t *testing.T, c *kube.Cluster) {
	k := newStandInSite(t, c, "created", createdSections+stackedKeys, nodes(controlKeys, "cp1", "cp2", "cp3"),
		kubeWorkers("w1"))
	assert.Contains(t, k.run(0, "status"), "Cluster apps: not created")

	k.set(func() { k.taken = true })
	assert.Contains(t, k.run(3, "apply", "--yes"), "a server answers at "+k.endpoint+" already")
	k.set(func() { k.taken, k.fails = false, "cp1 init" })
	assert.False(t, k.inPool("cp1"))

	shown := k.run(1, "apply", "--yes")
	assert.Contains(t, shown, "kubeadm init, with the endpoint "+k.endpoint)
	assert.NoFileExists(t, k.path("login/admin.conf"))

	// Somebody has finished the job by hand, and joined a node of their own.
	require.NoError(t, k.api.Register("stranger", "192.0.2.99", false))
	k.set(func() { k.taken = true })
	assert.Contains(t, k.run(1, "retry", "--all", "--yes"), "it is not reset: it is in a cluster with stranger")
	k.set(func() { k.taken = false })

	// Each command is still running when the run after the kill begins.
	k.hold("cp1 init")
	k.place("cp1", "/root/gate", "")
	run := k.start("retry", "--all", "--yes")
	k.awaitCall(run, "cp1 init", 2)
	run.kill()
	run = k.start("apply", "--yes")
	run.awaitOutput("cp1: create cluster apps")
	k.hold("")
	require.Eventually(t, func() bool { return k.trace("cp1") != "" }, patience, 10*time.Millisecond)
	run.kill()

	k.hold("cp2 join")
	run = k.start("apply", "cp1", "cp2", "--yes")
	run.awaitOutput(`cp1: echo "$KUBECONFIG"`)
	require.NoError(t, os.Remove(k.Path("cp1", "/root/gate")))
	k.awaitCall(run, "cp2 join", 1)
	run.kill()
	shown += run.output()
	run = k.start("apply", "cp2", "--yes")
	run.awaitOutput("cp2: join cluster apps")
	k.hold("")
	shown += run.exits(0).output()

	// This join is cut off after its kubelet has registered.
	k.set(func() { k.fails = "cp3 join" })
	shown += k.run(1, "apply", "cp3", "--yes")
	shown += k.run(0, "retry", "--all", "--yes")
	assert.Equal(t, []string{
		"cp1 init", "cp1 reset", "cp1 init", "cp1 upload", "cp2 join",
		"cp1 upload", "cp3 join", "cp3 reset", "cp1 upload", "cp3 join", "w1 join",
	}, k.called())
	assert.Equal(t, "/etc/kubernetes/admin.conf\n", k.trace("cp1"))
	assert.Equal(t, "local\n", read(t, k.path("then.trace")))
	k.requireNothingToDo()
	assert.Regexp(t, `(?s)Cluster apps: 3 voters.*Cluster main: 3 voters`, k.run(0, "status"))
	assert.Contains(t, k.run(0, "adopt", "--all", "--plan"), "cp[1-3],w1: already managed", "both IDs are pinned")
	assert.NotRegexp(t, "bootstrap-token|kubeadm-certs", k.api.Must(http.MethodGet, kubeSecrets, ""))
	k.requireNoSecret(shown + k.run(0, "logs", "cp1") + k.run(0, "logs", "cp2") + k.run(0, "logs", "cp3"))

	// With the store and the login lost, the nodes' marks and the endpoint are what is left.
	for _, name := range []string{".rackhand", "login"} {
		require.NoError(t, os.Rename(k.path(name), k.path(name+".lost")))
	}
	assert.Contains(t, k.run(3, "apply", "--yes"), "unmanaged")
	k.run(0, "adopt", "--all", "--yes")
	assert.Regexp(t, "a server answers at|holds kubernetes data", k.run(3, "apply", "--yes"))
	require.NoError(t, os.Rename(k.path("login.lost"), k.path("login")))
	k.run(0, "adopt", "--all", "--yes")

	k.edit("cluster: apps", "cluster: renamed", "  apps:", "  renamed:")
	assert.Contains(t, k.run(3, "apply", "--yes"), "rackhand adopt -l cluster=renamed")
	k.edit("cluster: renamed", "cluster: apps", "  renamed:", "  apps:")

	k.run(0, "teardown", "--all", "--confirm", "cp[1-3],w1")
	left, err := filepath.Glob(k.path("login/*[^1]"))
	require.NoError(t, err)
	assert.Empty(t, left)
	assert.Regexp(t, `(?s)Cluster apps: not created.*Cluster main: not created`, k.run(0, "status"))
	k.run(0, "provision", "cp1", "cp2", "cp3", "--plan")
}

// requireNoSecret looks in what was shown, in the commands' arguments, and in every file of the operator's.
func (k *standInSite) requireNoSecret(shown string) {
	t := k.t
	assert.Contains(t, shown, "certificateKey: [secret]")
	for _, node := range k.Nodes() {
		shown += k.kubeadmLog(node)
		left, err := filepath.Glob(k.Path(node, "/etc/kubernetes") + "/rackhand-*")
		require.NoError(t, err)
		assert.Empty(t, left)
	}
	for _, dir := range []string{".rackhand", "login"} {
		require.NoError(t, filepath.WalkDir(k.path(dir), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			shown += read(t, path)
			info, err := entry.Info()
			if err == nil && dir == "login" {
				assert.Equal(t, fs.FileMode(0o600), info.Mode(), path)
			}
			return err
		}))
	}
	k.set(func() {
		require.Len(t, k.secrets, 3+4, "keys and tokens")
		for _, secret := range append(k.secrets, strings.Split(k.api.Read("ca.key"), "\n")[1]) {
			assert.False(t, strings.Contains(shown, secret), secret)
		}
	})
}

func createByRunbook(t *testing.T, c *kube.Cluster) {
	k := newStandInSite(t, c, "again", createdSections, nodes(controlKeys, "m1"), kubeWorkers("n1"))
	k.behindJump()
	require.NoError(t, os.Mkdir(k.path("login"), 0o700))
	write(t, k.path("login/admin.conf"), strings.Replace(c.Read("admin.conf"), c.Endpoint, k.endpoint, 1))
	assert.Contains(t, k.run(3, "apply", "--yes"), "login/admin.conf exists, so there may be a cluster already")
	require.NoError(t, os.Remove(k.path("login/admin.conf")))

	_, section, _ := strings.Cut(read(t, runbooksPage), "## "+createRunbook+"\n")
	for line := range strings.Lines(shellBlock.FindStringSubmatch(section)[1]) {
		args := words(t, line)
		if slices.Equal(args, []string{"apply"}) {
			args = append(args, "--yes")
		}
		k.run(0, args...)
	}
	k.awaitState("ready", "m1", "n1")

	// Without the key etcd too, the end of the whole cluster may end its etcd.
	k.run(0, "teardown", "--all", "--confirm", "m1,n1")
	assert.Equal(t, "kept", read(t, k.Path("m1", "/var/lib/etcd.old-1/member/snap")))
	assert.FileExists(t, k.path("login/admin.conf.old-1"))
	k.run(0, "provision", "m1", "n1", "--confirm", "m1,n1")
	k.requireNothingToDo()
	assert.Equal(t, "local\nlocal\n", read(t, k.path("then.trace")))
	assert.Equal(t, []string{"m1 init", "n1 join"}, k.called()[4:])
}
