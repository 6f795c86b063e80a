//go:build peers

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

// peerSections run Debian's etcd as the login's own process, since these hosts have no systemd.
const peerSections = `
workflows:
  base:
    provision:
      - {name: one, run: echo one >>trace}
      - upload: {from: motd.tmpl, to: motd, mode: "0640", template: true}
      - {name: two, run: "test ! -e broken && echo two >>trace"}
    health:
      - run: test -s motd
    teardown:
      - run: echo undo >>trace
clusters:
  main:
    driver: etcd
    data_dir: etcd-data
    start: nohup etcd >etcd.log 2>&1 & echo $! >etcd.pid
    stop: kill $(cat etcd.pid)
`

// A peerSite is a rack of ipmi_sim BMCs that switch real OpenSSH servers on and off.
type peerSite struct {
	site
	subnet string
	bmcs   map[string]*ipmisim.BMC
	hosts  map[string]*sshd.Server
}

// newSubnet picks a /24 of loopback, so that tests don't meet. Which one doesn't matter, so it is not seeded.
func newSubnet() string { return fmt.Sprintf("127.%d.%d.", 1+rand.IntN(250), rand.IntN(250)) }

// newPeers takes each node as "name: keys".
func newPeers(t *testing.T, subnet, sections string, entries ...string) *peerSite {
	t.Helper()
	return newPeersWith(t, nil, subnet, sections, entries...)
}

// newPeersWith also takes lines for each host's sshd_config.
func newPeersWith(t *testing.T, options []string, subnet, sections string, entries ...string) *peerSite {
	t.Helper()
	for _, program := range []string{"etcd", "etcdctl"} {
		_, err := exec.LookPath(program)
		require.NoError(t, err, "apt-get install etcd-server etcd-client")
	}
	p := &peerSite{
		site:   site{t: t, inventory: filepath.Join(t.TempDir(), "dc1.yaml"), env: []string{"BMC_PASSWORD=hunter22"}},
		subnet: subnet, bmcs: map[string]*ipmisim.BMC{}, hosts: map[string]*sshd.Server{},
	}
	text := sections + `
defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
  ssh: {user: ` + sshd.User + `, known_hosts: known_hosts}
  timeouts: {bmc: 3s, power: 20s, boot: 1m, health: 1m, drain: 30s}
nodes:
`
	var knownHosts string
	for i, entry := range entries {
		name, keys, _ := strings.Cut(entry, ": ")
		host := sshd.New(t, sshd.Config{Address: fmt.Sprint(subnet, 11+i), Options: options})
		bmc := ipmisim.Start(t, ipmisim.Config{Address: host.Address, Password: "hunter22", OnPower: host.PowerProgram()})
		p.hosts[name], p.bmcs[name] = host, bmc
		knownHosts += strings.TrimSpace(host.KnownHostsLine()) + "\n"
		text += fmt.Sprintf("  - {name: %s, address: %s, bmc: %q, ssh: {port: %d, key: %s}, %s}\n",
			name, host.Address, bmc.Addr(), host.Port, host.KeyFile(), keys)
	}
	write(t, p.inventory, text)
	write(t, p.path("known_hosts"), knownHosts)
	write(t, p.path("motd.tmpl"), "This is {{.Name}}.\n")
	return p
}

func (p *peerSite) file(node, name string) string { return filepath.Join(p.hosts[node].Home(), name) }

func (p *peerSite) etcdctl(via string, args ...string) (string, error) {
	cmd := exec.Command("etcdctl", append([]string{"--endpoints", p.hosts[via].Address + ":2379"}, args...)...)
	cmd.Env = []string{"ETCDCTL_API=3", "PATH=" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

type etcdMember struct {
	ID        uint64
	Name      string
	IsLearner bool
}

func (p *peerSite) members(via string) []etcdMember {
	p.t.Helper()
	out, err := p.etcdctl(via, "member", "list", "-w", "json")
	require.NoError(p.t, err, out)
	var list struct{ Members []etcdMember }
	require.NoError(p.t, json.Unmarshal([]byte(out), &list), out)
	return list.Members
}

// requireVoters asks etcdctl, and not rackhand, whether exactly these are healthy voters.
func (p *peerSite) requireVoters(want ...string) {
	p.t.Helper()
	var names []string
	for _, m := range p.members(want[0]) {
		require.False(p.t, m.IsLearner, m.Name)
		names = append(names, m.Name)
	}
	require.ElementsMatch(p.t, want, names)
	out, err := p.etcdctl(want[0], "endpoint", "health", "--cluster")
	require.NoError(p.t, err, out)
}

func (p *peerSite) leader(via string) etcdMember {
	p.t.Helper()
	out, err := p.etcdctl(via, "endpoint", "status", "-w", "json")
	require.NoError(p.t, err, out)
	var statuses []struct{ Status struct{ Leader uint64 } }
	require.NoError(p.t, json.Unmarshal([]byte(out), &statuses), out)
	for _, m := range p.members(via) {
		if m.ID == statuses[0].Status.Leader {
			return m
		}
	}
	require.FailNow(p.t, "no leader", out)
	return etcdMember{}
}
