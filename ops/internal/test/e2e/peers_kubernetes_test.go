//go:build peers

package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/ops/internal/test/peers/kube"
)

// kubeadm stands in for the real one on a lab node. It prints its configuration, token and all,
// as a careless command might.
const kubeadm = `echo "$*" >>/root/kubeadm.log
case $1 in
join) cat "$3"; cp "$3" /root/joined; touch /etc/kubernetes/kubelet.conf /root/register ;;
reset) test ! -e /root/stubborn && rm -rf /etc/kubernetes ;;
esac
`

// The health check is how the simulated kubelet learns its machine's boot ID.
const kubeSections = `
workflows:
  base:
    provision: [{run: "true"}]
    health: [{run: cat /proc/sys/kernel/random/boot_id >/root/boot}]
defaults: {timeouts: {health: 90s, drain: 90s}}
clusters:
  apps: {driver: kubernetes, kubeconfig: admin.conf}
`

type kubeSite struct {
	*labSite
	api *kube.Site
}

func TestPeerKubernetes(t *testing.T) {
	t.Parallel()
	c := kube.Start(t)
	var wg sync.WaitGroup
	for name, story := range map[string]func(*testing.T, *kube.Cluster){
		"workers join, and a budget keeps one on": kubeBudget,
		"a crash loop stops a rolling reboot":     kubeCrashLoop,
		"a dead node is fenced first":             kubeFence,
		"one that dies after the plan is too":     kubeLateDeath,
		"one that recovers is drained instead":    kubeLateRecovery,
		"all of it goes through a jump host":      kubeBehindJump,
		"a stacked control plane leaves both":     kubeStacked,
	} {
		wg.Go(func() { t.Run(name, func(t *testing.T) { story(t, c) }) })
	}
	wg.Wait()
}

func newKubeSite(t *testing.T, c *kube.Cluster, name, sections string, group []lab.Node) *kubeSite {
	k := &kubeSite{newLab(t, sections, group), c.NewSite(t, name)}
	write(t, k.path("admin.conf"), c.Read("admin.conf"))
	for _, node := range k.Nodes() {
		k.place(node, "/usr/local/bin/kubeadm", kubeadm)
		var reported string
		kube.Every(t, func() {
			if os.Remove(k.Path(node, "/root/register")) == nil {
				config, _ := os.ReadFile(k.Path(node, "/root/joined"))
				assert.NoError(t, k.api.Register(node, k.Address(node), strings.Contains(string(config), "controlPlane")))
				reported = ""
			}
			boot, _ := os.ReadFile(k.Path(node, "/root/boot"))
			if id := strings.TrimSpace(string(boot)); id != "" && id != reported && k.api.Report(node, id) == nil {
				reported = id
			}
		})
	}
	return k
}

func (k *kubeSite) place(node, file, text string) {
	require.NoError(k.t, os.MkdirAll(filepath.Dir(k.Path(node, file)), 0o755))
	require.NoError(k.t, os.WriteFile(k.Path(node, file), []byte(text), 0o755))
}

func (k *kubeSite) kubeadmLog(node string) string {
	return read(k.t, k.Path(node, "/root/kubeadm.log"))
}

func kubeWorkers(names ...string) []lab.Node { return nodes("workflow: base, cluster: apps", names...) }

func kubeBudget(t *testing.T, c *kube.Cluster) {
	k := newKubeSite(t, c, "budget", kubeSections, kubeWorkers("b1", "b2"))
	k.edit("admin.conf", "absent.conf")
	assert.Regexp(t, "Cluster apps: no answer.*absent.conf", k.run(0, "status"))
	assert.Contains(t, k.run(3, "apply", "--yes"), "absent.conf")
	k.edit("absent.conf", "admin.conf")
	shown := k.run(0, "apply", "b1", "--yes") + k.run(0, "logs", "b1")
	assert.Equal(t, "join --config /etc/kubernetes/rackhand-join.yaml\n", k.kubeadmLog("b1"))
	assert.NoFileExists(t, k.Path("b1", "/etc/kubernetes/rackhand-join.yaml"))
	token := regexp.MustCompile(`"token":"(\w{6})\.(\w{16})"`).FindStringSubmatch(read(t, k.Path("b1", "/root/joined")))
	require.NotNil(t, token)
	assert.Contains(t, shown, token[1]+".[secret]")
	assert.NotContains(t, shown, token[2])
	require.NoError(t, filepath.WalkDir(k.path(".rackhand"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			assert.False(t, strings.Contains(read(t, path), token[2]), path)
		}
		return err
	}))
	assert.NotContains(t, k.api.Must(http.MethodGet, "/api/v1/namespaces/kube-system/secrets", ""), token[1])

	k.api.Deploy("ReplicaSet", "web", 1)
	k.api.Budget("strict", "web", 1)
	k.api.Pod("alone", "b1", "", "")
	k.run(0, "apply", "--yes")
	k.requireNothingToDo()
	assert.Contains(t, k.run(3, "teardown", "b1", "--confirm", "b1"), "pod budget/alone (no controller)")
	assert.False(t, k.api.Node("b1").Spec.Unschedulable)

	k.edit("admin.conf}", "admin.conf, drain: {delete_unowned: true}}", "drain: 90s", "drain: 10s")
	assert.Contains(t, k.run(1, "teardown", "b1", "--confirm", "b1"), "The disruption budget strict needs 1")
	assert.True(t, k.Powered("b1"))
	assert.Equal(t, []string{"b1"}, k.api.Ready("web"))

	k.edit("drain: 10s", "drain: 90s")
	k.api.Must(http.MethodDelete, k.api.BudgetsPath()+"/strict", "")
	k.run(0, "apply", "--confirm", "b1")
	assert.Equal(t, []string{"b2"}, k.api.Ready("web"))
	assert.Nil(t, k.api.Node("b1"))
	assert.Contains(t, k.kubeadmLog("b1"), "reset --force --skip-phases remove-etcd-member\n")
	assert.False(t, k.Powered("b1"))

	k.api.Must(http.MethodDelete, "/api/v1/nodes/b2", "")
	assert.Equal(t, "missing", k.status().node("b2").Membership)
	k.place("b2", "/etc/kubernetes/manifests/etcd.yaml", "")
	assert.Contains(t, k.run(1, "apply", "--yes"), "with no quorum guard")
	require.NoError(t, os.Remove(k.Path("b2", "/etc/kubernetes/manifests/etcd.yaml")))
	k.run(0, "retry", "b2", "--yes")
	assert.Regexp(t, "^join .*\nreset --force --skip-phases remove-etcd-member\njoin .*\n$", k.kubeadmLog("b2"))
	k.requireNothingToDo()
}

func kubeCrashLoop(t *testing.T, c *kube.Cluster) {
	k := newKubeSite(t, c, "loop", kubeSections, kubeWorkers("l1", "l2"))
	k.run(0, "apply", "--yes")
	k.api.Cordon("l2", true)
	k.api.Deploy("ReplicaSet", "web", 1)
	k.api.Cordon("l2", false)
	k.api.Crash(true)
	assert.Contains(t, k.run(1, "reboot", "--all", "--yes"), "is in CrashLoopBackOff")
	l1 := k.status().node("l1")
	assert.Equal(t, "unhealthy", l1.State)
	assert.Contains(t, l1.Reason, "CrashLoopBackOff")
	assert.Zero(t, k.Stats("l1").PowerOffs+k.Stats("l2").PowerOffs)
	assert.False(t, k.api.Node("l2").Spec.Unschedulable)

	k.api.Crash(false)
	k.run(0, "reboot", "--all", "--resume", "--yes")
	for _, node := range k.Nodes() {
		assert.Equal(t, 1, k.Stats(node).PowerOffs)
		assert.False(t, k.api.Node(node).Spec.Unschedulable)
	}
	k.awaitState("ready", "l1", "l2")

	k.run(0, "drain", "l1", "--yes")
	assert.Equal(t, []string{"l2"}, k.api.Ready("web"))
	k.run(0, "join", "l1", "--yes")
	assert.False(t, k.api.Node("l1").Spec.Unschedulable)
}

func kubeFence(t *testing.T, c *kube.Cluster) {
	k := newKubeSite(t, c, "fence", kubeSections, kubeWorkers("f1", "f2"))
	k.run(0, "apply", "--yes")
	k.api.Pod("alone", "f2", "", "")
	k.api.Lose("f1")
	k.api.Lose("f2")
	k.fault("f1", "ssh-dead", true)
	k.fault("f1", "bmc-dead", true)
	assert.Contains(t, k.run(3, "leave", "f1", "--yes"), "its pods may still run")
	k.fault("f1", "bmc-dead", false)
	kube.Every(t, func() {
		if k.api.Node("f1") == nil {
			assert.False(t, k.Powered("f1"), "deleted while it had power")
		}
	})
	assert.Regexp(t, `(?s)power off, so that none.*leave cluster apps`, k.run(0, "leave", "f1", "--yes"))
	assert.Nil(t, k.api.Node("f1"))
	assert.False(t, k.Powered("f1"))

	// One that still answers is reset instead, and isn't deleted unless that works.
	assert.Contains(t, k.run(3, "leave", "f2", "--yes"), "pod fence/alone")
	k.place("f2", "/root/stubborn", "")
	assert.Contains(t, k.run(1, "leave", "f2", "--confirm", "f2", "--force", "drain"), "the reset command")
	assert.NotNil(t, k.api.Node("f2"))
}

// gatedPool holds a run between its plan and its drain, while the file gate is there.
const gatedPool = `pools:
  api: {driver: hosts, file: api.hosts, name: api.lab.example, reload: "while test -e gate; do sleep 0.05; done"}
`

func kubeLateDeath(t *testing.T, c *kube.Cluster) {
	k := newKubeSite(t, c, "late", kubeSections+gatedPool, nodes(pooled+", cluster: apps", "d1", "d2"))
	k.run(0, "apply", "--yes")
	write(t, k.path("gate"), "")
	leave := k.start("leave", "d1", "--yes")
	leave.awaitOutput("d1: withdraw from pool api")
	k.api.Lose("d1")
	k.fault("d1", "ssh-dead", true)
	require.NoError(t, os.Remove(k.path("gate")))
	assert.Contains(t, leave.exits(1).output(), "it has died since the plan was made")
	assert.NotNil(t, k.api.Node("d1"))
	assert.True(t, k.Powered("d1"))

	assert.Regexp(t, `(?s)power off, so that none.*leave cluster apps`, k.run(0, "apply", "--yes"))
	assert.Nil(t, k.api.Node("d1"))
	assert.False(t, k.Powered("d1"))
}

func kubeLateRecovery(t *testing.T, c *kube.Cluster) {
	k := newKubeSite(t, c, "back", kubeSections+gatedPool, nodes(pooled+", cluster: apps", "r1", "r2", "r3"))
	k.run(0, "apply", "--yes")
	k.api.Lose("r1")
	k.api.Lose("r2")
	k.fault("r1", "ssh-dead", true)
	write(t, k.path("gate"), "")
	leave := k.start("leave", "r1", "r2", "--yes")
	leave.awaitOutput("r1: withdraw from pool api")
	require.NoError(t, k.api.Report("r1", "back"))
	require.NoError(t, k.api.Report("r2", "back"))
	require.NoError(t, os.Remove(k.path("gate")))
	assert.Contains(t, leave.exits(1).output(), "r[1-2]: it is ready again")
	assert.True(t, k.Powered("r1"))
	assert.NotContains(t, k.kubeadmLog("r2"), "reset")
	assert.Regexp(t, `(?s)move its work.*leave cluster apps`, k.run(0, "apply", "r2", "--yes"))
}

func kubeBehindJump(t *testing.T, c *kube.Cluster) {
	k := newKubeSite(t, c, "jump", kubeSections, kubeWorkers("j1", "j2"))
	// Only the jump host knows the server's name.
	jump := k.behindJump()
	jump.Names = map[string]string{"api.invalid": "127.0.0.1"}
	write(t, k.path("admin.conf"),
		strings.Replace(c.Read("admin.conf"), `server: "https://127.0.0.1`,
			`tls-server-name: kubernetes, server: "https://api.invalid`, 1))
	require.Contains(t, read(t, k.path("admin.conf")), "api.invalid")
	k.run(0, "apply", "j1", "--yes")
	k.api.Deploy("ReplicaSet", "web", 1)
	k.run(0, "apply", "--yes")

	k.api.Freeze("j1", true)
	leave := k.start("leave", "j1", "--yes")
	leave.awaitOutput("still terminating")
	jump.SetDown(true)
	leave.awaitOutput("no answer from Kubernetes")
	k.api.Freeze("j1", false)
	jump.SetDown(false)
	leave.exits(0)
	assert.Equal(t, []string{"j2"}, k.api.Ready("web"))
	assert.Nil(t, k.api.Node("j1"))
}

func kubeStacked(t *testing.T, c *kube.Cluster) {
	sections := strings.Replace(kubeSections, "admin.conf}",
		"admin.conf, etcd: main}\n  main: {driver: etcd, client_port: 2379, peer_port: 2380}", 1)
	k := newKubeSite(t, c, "stacked", sections, voters("cp1", "cp2", "cp3"))
	// What kubeadm would have made by hand: three etcd members, with a Node on each.
	k.run(0, "apply", "--yes")
	require.NoError(t, os.RemoveAll(k.path(".rackhand")))
	k.edit("cluster: main", "cluster: apps, member: {role: control-plane}")
	for _, node := range k.Nodes() {
		k.place(node, "/etc/kubernetes/kubelet.conf", "")
		require.NoError(t, k.api.Register(node, k.Address(node), true))
	}
	k.edit("driver: etcd,", "driver: etcd, tls: {ca: absent.crt},")
	k.run(0, "adopt", "--all", "--yes")
	assert.Contains(t, k.run(3, "leave", "cp2", "--yes"), "it may be a voter of main, which can't be asked")
	k.edit(" tls: {ca: absent.crt},", "")
	k.run(0, "adopt", "--all", "--yes")
	k.requireNothingToDo()

	k.SetPower("cp3", false)
	k.api.Lose("cp3")
	assert.Contains(t, k.run(3, "leave", "cp2", "--yes"), "main has 3 voters, 2 healthy (not cp3)")
	k.run(0, "apply", "--yes")
	k.awaitState("ready", "cp1", "cp2", "cp3")

	k.api.Must(http.MethodDelete, "/api/v1/nodes/cp1", "")
	assert.Contains(t, k.run(3, "apply", "--yes"), "still a member of main")
	assert.Empty(t, k.kubeadmLog("cp1"))
	k.place("cp1", "/root/joined", "controlPlane")
	k.place("cp1", "/root/register", "")
	k.awaitState("ready", "cp1")

	// A pod that is slow to end holds the drain, and so shows that nothing was left before it.
	k.api.Pod("slow", "cp2", "ownerReferences: [{apiVersion: batch/v1, kind: Job, name: x, uid: x, controller: true}]", "")
	k.api.Freeze("cp2", true)
	k.place("cp2", "/var/lib/etcd/member/snap", "kept")
	leave := k.start("leave", "cp2", "--yes")
	leave.awaitOutput("still terminating")
	k.requireVoters("cp1", "cp1", "cp2", "cp3")
	k.api.Freeze("cp2", false)
	assert.Regexp(t, `(?s)move its work.*leave cluster main.*leave cluster apps.*reset its kubelet`, leave.exits(0).output())
	k.requireVoters("cp1", "cp1", "cp3")
	assert.Nil(t, k.api.Node("cp2"))
	assert.Equal(t, "reset --force --skip-phases remove-etcd-member\n", k.kubeadmLog("cp2"))
	assert.Equal(t, "kept", read(t, k.Path("cp2", "/var/lib/etcd.old-1/member/snap")))

	assert.Contains(t, k.run(1, "join", "cp2", "--yes"), "shared certificates and keys in /etc/kubernetes-pki")
	k.place("cp2", "/etc/kubernetes-pki/ca.crt", c.Read("ca.crt"))
	retry := k.start("retry", "cp2", "--yes")
	// Adding the etcd member is the real kubeadm's part, and until that is done the node is not healthy.
	retry.awaitOutput("missing from cluster main")
	assert.NotNil(t, k.api.Node("cp2"))
	assert.Equal(t, c.Read("ca.crt"), read(t, k.Path("cp2", "/etc/kubernetes/pki/ca.crt")))
}
