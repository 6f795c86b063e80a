//go:build metal

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/metal"
)

var keepMachines = flag.Bool("keep-machines", false, "when a kubeadm test fails, keep its machines running for a look")

// emulatedPatience bounds a wait for Kubernetes on emulated processors.
const emulatedPatience = 10 * time.Minute

// kubeadmNumbers end the addresses that the example gives these nodes.
var kubeadmNumbers = map[string]int{"cp1": 11, "cp2": 12, "w01": 21}

// A kubeadmSite is examples/kubernetes.yaml on virtual machines.
type kubeadmSite struct{ *metalSite }

// newKubeadm boots cp1 and w01, which have a system and no cluster. docs/kubernetes.md lists what it changes
// in the example: keep the two alike.
func newKubeadm(t *testing.T) *kubeadmSite {
	t.Helper()
	k := &kubeadmSite{newMetalSite(t)}
	system := filepath.Join(k.repository, "bin/kubenode")
	require.FileExists(t, filepath.Join(system, "node.img"), "make test-kubernetes builds it")
	example := filepath.Join(k.repository, "examples/kubernetes")
	require.NoError(t, os.CopyFS(k.path("kubernetes"), os.DirFS(example)))
	require.NoError(t, os.RemoveAll(k.path("kubernetes/pki")), "of somebody who has tried the example")
	write(t, k.path("kubernetes/kubeadm.yaml"), read(t, example+"/kubeadm.yaml")+read(t, "testdata/kubeadm/emulated.yaml"))

	for name, number := range kubeadmNumbers {
		k.Add(metal.Config{Number: number, MemoryMiB: 3072, System: &metal.Preinstalled{
			Dir: system, Hostname: name, AuthorizedKey: read(t, k.path(".ssh/id_ed25519.pub")),
		}})
	}
	text := read(t, example+".yaml")
	between := func(from, to string) string {
		_, rest, _ := strings.Cut(text, from)
		middle, _, _ := strings.Cut(rest, to)
		return middle
	}
	socket := filepath.Join(t.TempDir(), "sock")
	write(t, k.inventory, text)
	k.edit(between("\nnodes:\n", "\npools:"), nodeLine("cp1", "control")+nodeLine("w01", "workers"),
		between("    cni: ", "\n"), "/root/cni.yaml", "cpus: 2", "cpus: 1",
		"{health: 10m, drain: 10m}", "{health: 20m, drain: 10m, ssh: 1m, power: 5m}", "/run/haproxy/admin.sock", socket)
	config := k.path("kubernetes/haproxy.cfg")
	write(t, config, strings.Replace(read(t, config), "/run/haproxy/admin.sock", socket, 1))
	k.Serve("haproxy", "-db", "-f", config)
	t.Cleanup(k.keepIfFailed)

	k.boot("cp1", "w01")
	k.run(0, "copy", "testdata/kubeadm/cni.yaml", "cp1:/root/cni.yaml", "--yes")
	return k
}

func nodeLine(name, group string) string {
	return fmt.Sprintf("  - {name: %s, group: %s, address: 192.0.2.%d, bmc: 198.51.100.%[3]d}\n",
		name, group, kubeadmNumbers[name])
}

// boot leaves machines as the example expects to find them: running, and trusted.
func (k *kubeadmSite) boot(names ...string) {
	k.t.Helper()
	k.run(0, append([]string{"power", "on", "--yes"}, names...)...)
	k.eventually(func(c *assert.CollectT) {
		out, err := k.command(append([]string{"trust", "--yes"}, names...)...).CombinedOutput()
		assert.NoError(c, err, "%s", out)
	})
}

func (k *kubeadmSite) keepIfFailed() {
	if !k.t.Failed() || !*keepMachines {
		return
	}
	hold := k.path("hold")
	write(k.t, hold, "")
	fmt.Printf("The machines run until you remove %s. To reach them:\n  %s\n", hold,
		strings.Join(append(append([]string{"env"}, k.command().Env...), k.command("status").Args...), " "))
	for _, err := os.Stat(hold); err == nil; _, err = os.Stat(hold) {
		time.Sleep(time.Second)
	}
}

func (k *kubeadmSite) eventually(check func(*assert.CollectT)) {
	k.t.Helper()
	require.EventuallyWithT(k.t, check, emulatedPatience, 3*time.Second)
}

// kubectl runs on the operator's machine, with the kubeconfig that rackhand wrote.
func (k *kubeadmSite) kubectl(t require.TestingT, args ...string) string {
	programs, err := filepath.Glob(filepath.Join(k.repository, "bin/kubenode/kubernetes-*/kubectl"))
	require.NoError(t, err)
	cmd := k.Command(append([]string{programs[0]}, args...)...)
	cmd.Env = []string{"HOME=" + k.path("."), "KUBECONFIG=" + k.path("kubernetes/pki/admin.conf")}
	out, err := cmd.Output()
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Output doesn't wrap it
		require.NoError(t, err, "kubectl %s: %s", args, exit.Stderr)
	}
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

// list prints one field of each object of a kind.
func (k *kubeadmSite) list(t require.TestingT, kind, field string) string {
	return k.kubectl(t, "get", kind, "-o", "jsonpath={.items[*]"+field+"}")
}

func (k *kubeadmSite) on(node, script string) string {
	k.t.Helper()
	return k.ssh(fmt.Sprint("192.0.2.", kubeadmNumbers[node]), script)
}

// awaitWeb waits until the only pod of web.yaml is on that node, and has it answer a request.
func (k *kubeadmSite) awaitWeb(node string) {
	k.t.Helper()
	k.eventually(func(c *assert.CollectT) {
		assert.Equal(c, node, k.list(c, "pods", ".spec.nodeName"))
		assert.Equal(c, "true", k.list(c, "pods", ".status.containerStatuses[0].ready"))
	})
	assert.Equal(k.t, node, k.on(node, "curl -fsS --retry 5 --retry-all-errors "+k.list(k.t, "pods", ".status.podIP")))
}

// requireServing waits until these nodes are ready, and are all of etcd's voters or else workers.
func (k *kubeadmSite) requireServing(names ...string) {
	k.t.Helper()
	voters := strings.Count(strings.Join(names, " "), "cp")
	k.eventually(func(c *assert.CollectT) {
		var st status
		out, err := k.command("status", "--json").Output()
		require.NoError(c, err)
		require.NoError(c, json.Unmarshal(out, &st))
		for _, name := range names {
			assert.Equal(c, "ready", st.node(name).State, "%+v", st.node(name))
		}
		require.Len(c, st.Clusters, 2)
		for _, cluster := range st.Clusters {
			assert.Equal(c, voters, cluster.Voters, cluster.Name)
			assert.Equal(c, voters, cluster.HealthyVoters, cluster.Name)
		}
	})
	k.requireNothingToDo()
}

// in returns the same site for a subtest.
func (k *kubeadmSite) in(t *testing.T) *kubeadmSite {
	m := *k.metalSite
	m.t = t
	return &kubeadmSite{&m}
}
