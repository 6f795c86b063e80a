//go:build peers

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
)

func peerVoters(t *testing.T, sections string) *peerSite {
	t.Helper()
	const keys = ": workflow: base, cluster: main"
	return newPeers(t, newSubnet(), sections, "cp1"+keys, "cp2"+keys, "cp3"+keys)
}

func TestPeerARetryOfTheFounderDoesNotCreateASecondCluster(t *testing.T) {
	t.Parallel()
	p := peerVoters(t, strings.Replace(peerSections, "start: nohup", "start: test -e stuck && exit 1; nohup", 1))
	write(t, p.file("cp1", "stuck"), "")
	p.run(1, "apply", "--yes")

	var peers []string
	for _, name := range []string{"cp2", "cp3"} {
		peers = append(peers, name+"=http://"+p.hosts[name].Address+":2380")
	}
	p.run(0, "exec", "cp2", "cp3", "--", `client=http://$RACKHAND_ADDRESS:2379 peer=http://$RACKHAND_ADDRESS:2380
		nohup etcd --name $RACKHAND_NODE --data-dir etcd-data --listen-client-urls $client --advertise-client-urls $client \
			--listen-peer-urls $peer --initial-advertise-peer-urls $peer --initial-cluster `+strings.Join(peers,
		",")+` >etcd.log 2>&1 &
		echo $! >etcd.pid`)
	p.awaitVoters(2, 2)
	require.NoError(t, os.Remove(p.file("cp1", "stuck")))
	assert.Contains(t, p.run(3, "retry", "cp1"), "rackhand adopt -l cluster=main")
	assert.NoDirExists(t, p.file("cp1", "etcd-data"))

	p.run(0, "adopt", "-l", "cluster=main", "--yes")
	p.run(0, "retry", "cp1")
	p.requireVoters("cp1", "cp2", "cp3")
}

func TestPeerABMCUnderAHostNameIsStillItsNodes(t *testing.T) {
	t.Parallel()
	p := newPeers(t, newSubnet(), peerSections, "w1: workflow: base")
	bmc := ipmisim.Start(t, ipmisim.Config{Password: "hunter22", OnPower: p.hosts["w1"].PowerProgram()})
	p.edit(p.bmcs["w1"].Addr().String(), bmc.Addr().String())
	p.run(0, "apply", "--yes")
	p.addNode(fmt.Sprintf(`name: new, address: %s99, bmc: "localhost:%d", workflow: base`, p.subnet, bmc.Port))
	for _, args := range [][]string{{"power", "off"}, {"apply"}} {
		assert.Contains(t, p.run(3, append(args, "new", "--yes")...), "belongs to w1")
	}
	assert.True(t, bmc.Power())
}

func TestPeerThePowerIsNotCutIfAnotherVoterDiesDuringAShutdown(t *testing.T) {
	for _, verb := range []string{"power soft", "reboot"} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			p := peerVoters(t, peerSections)
			p.run(0, "apply", "--yes")
			p.edit("power: 20s", "power: 6s")
			p.bmcs["cp2"].IgnoreShutdown()
			run := p.start(append(strings.Fields(verb), "cp2", "--yes")...)
			require.Eventually(t, func() bool {
				return slices.Contains(p.bmcs["cp2"].Calls(), "shutdown 1")
			}, patience, 10*time.Millisecond)
			p.bmcs["cp3"].SetPower(false)
			assert.Contains(t, run.exits(1).output(), "its power was not cut")
			assert.True(t, p.bmcs["cp2"].Power())
			out, err := p.etcdctl("cp1", "put", "still", "writable")
			require.NoError(t, err, out)

			p.run(0, "power", "on", "cp2")
			p.run(0, "apply", "--yes")
			p.requireVoters("cp1", "cp2", "cp3")
		})
	}
}

// These logins can't read the machine's UUID, so only the mark and the record tell the hosts apart.
func TestPeerSwappedAddressesAreRefused(t *testing.T) {
	for _, mark := range []string{"named", "of the first release"} {
		t.Run(mark, func(t *testing.T) {
			t.Parallel()
			p := newPeers(t, newSubnet(), peerSections, "a: workflow: base", "b: workflow: base")
			p.run(0, "apply", "--yes")
			var swap []string
			for name, other := range map[string]string{"a": "b", "b": "a"} {
				own, theirs := p.hosts[name], p.hosts[other]
				swap = append(swap, "address: "+own.Address, "address: "+theirs.Address,
					fmt.Sprintf("port: %d, key: %s", own.Port, own.KeyFile()),
					fmt.Sprintf("port: %d, key: %s", theirs.Port, theirs.KeyFile()))
				if path := p.file(name, ".rackhand/mark"); mark != "named" {
					store, _, _ := strings.Cut(read(t, path), "\n")
					write(t, path, store+"\n")
				}
			}
			original := read(t, p.inventory)
			p.edit(swap...)
			for _, args := range [][]string{
				{"teardown", "--confirm", "a"}, {"provision", "--yes"}, {"reboot", "--yes"}, {"leave", "--yes"},
			} {
				assert.Regexp(t, `(marked as|on record for) b`, p.run(3, append(args, "a")...))
			}
			assert.NotContains(t, read(t, p.file("b", "trace")), "undo")

			write(t, p.inventory, original)
			p.run(0, "teardown", "a", "--confirm", "a")
			assert.Contains(t, read(t, p.file("a", "trace")), "undo")
		})
	}
}
