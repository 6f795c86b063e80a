//go:build metal

package metal

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// VLAN is the tag with which a trunk carries the network.
const VLAN = 120

// A trunk is an Open vSwitch, run in user space, between a machine's two cards and the bridge. A network has one at most.
type trunk struct {
	machine       *Machine
	first, second string // the cards' taps
	dir           string
}

func newTrunk(m *Machine) *trunk {
	n, t := m.network, m.network.t
	need(t, "ovs-vswitchd", "openvswitch-switch")
	dir, err := os.MkdirTemp("", "ovs") // the test's own folder has too long a name for a socket
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	k := &trunk{machine: m, first: fmt.Sprint("tap", m.Number), second: fmt.Sprint("tap", m.Number, "b"), dir: dir}
	n.ip("tuntap add %s mode tap", k.second)
	n.ip("link set %s up", k.first)
	n.ip("link set %s up", k.second)

	db := filepath.Join(dir, "conf.db")
	run(t, exec.Command("ovsdb-tool", "create", db))
	n.Serve("env", "OVS_RUNDIR="+dir, "ovsdb-server", db, "--remote=punix:db.sock")
	require.True(t, k.configure("--retry --no-wait init"))
	n.Serve("env", "OVS_RUNDIR="+dir, "ovs-vswitchd", "--disable-system")
	require.True(t, k.configure(fmt.Sprintf("add-br switch -- set bridge switch datapath_type=netdev -- "+
		"add-port switch uplink tag=%d -- set interface uplink type=internal", VLAN)))
	n.ip("link set uplink master %s up", Bridge)
	return k
}

func (k *trunk) configure(args string) bool {
	cmd := exec.Command("ovs-vsctl", strings.Fields("--timeout=60 "+args)...)
	cmd.Env = append(cmd.Environ(), "OVS_RUNDIR="+k.dir)
	out, err := cmd.CombinedOutput()
	return assert.NoError(k.machine.network.t, err, "ovs-vsctl %s: %s", args, out)
}

// follow sets the ports for a boot that is about to begin. A real card's firmware tags its own frames, and a real
// switch lets one card through until it hears LACP. QEMU's firmware does no tagging, so it gets a plain port,
// and Linux gets no way through but the tagged bond.
func (k *trunk) follow(b *boot, watchers *sync.WaitGroup) {
	reset := fmt.Sprintf("--if-exists del-port %s -- --if-exists del-port bond -- ", k.first)
	bond := reset + fmt.Sprintf("add-bond switch bond %s %s lacp=active bond_mode=balance-slb vlan_mode=trunk trunks=%d",
		k.first, k.second, VLAN)
	if !k.machine.fromNetwork() {
		k.configure(bond)
		return
	}
	k.configure(reset + fmt.Sprintf("add-port switch %s tag=%d", k.first, VLAN))
	boots := func() int { return strings.Count(k.machine.Console(), "installer: loading drivers") }
	before := boots()
	watchers.Go(func() {
		for boots() == before {
			select {
			case <-b.exited:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
		k.configure(bond)
	})
}
