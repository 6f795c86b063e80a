//go:build peers

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
	"github.com/rackhand/rackhand/ops/internal/test/peers/netns"
	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

const rackSubnet = "127.9.9."

// twoNetworks moves the test's goroutine, and so all that it starts, into the rack's namespace for good.
// The result runs a command in the laptop's, from where only jumpAddress can be reached.
func twoNetworks(t *testing.T) (laptop []string) {
	t.Helper()
	t.Parallel()
	for _, program := range []string{"ip", "nsenter"} {
		_, err := exec.LookPath(program)
		require.NoError(t, err, "apt-get install iproute2 util-linux")
	}
	netns.Enter(t)
	return newLaptop(t)
}

func logins(s *sshd.Server) int { return strings.Count(s.Log(), "Accepted publickey") }

func TestPeerMainJobThroughAJumpHostThatRestarts(t *testing.T) {
	laptop := twoNetworks(t)
	sections := strings.Replace(peerSections, "test ! -e broken && echo two >>trace",
		"echo two >>trace; until test -e go; do sleep 0.1; done", 1)
	p := newPeers(t, rackSubnet, sections, "cp1: "+peerVoter, "cp2: "+peerVoter, "cp3: "+peerVoter)
	jump := p.behindOpenSSH(laptop, rackSubnet+"11 cp1-bmc.rack.invalid\n")
	p.edit(p.bmcs["cp1"].Addr().String(), fmt.Sprint("cp1-bmc.rack.invalid:", p.bmcs["cp1"].Port), "bmc: 3s", "bmc: 5s, ssh: 5s")

	apply := p.start("apply", "--yes")
	for name := range p.hosts {
		require.Eventually(t, func() bool {
			return read(t, p.file(name, "trace")) == "one\ntwo\n"
		}, patience, 20*time.Millisecond, "%s", &apply.stdout)
	}
	assert.Equal(t, 1, logins(jump))
	jump.Stop()
	apply.awaitOutput("waiting for jump host bastion")
	for name := range p.hosts {
		require.NoError(t, os.WriteFile(p.file(name, "go"), nil, 0o644))
	}
	jump.Start()
	// Again, and briefly, while the cluster is being changed.
	require.Eventually(t, func() bool {
		_, err := os.Stat(p.file("cp2", "etcd.pid"))
		return err == nil
	}, patience, 10*time.Millisecond, "%s", &apply.stdout)
	jump.Stop()
	jump.Start()
	apply.exits(0)
	p.requireVoters("cp1", "cp2", "cp3")
	for name, bmc := range p.bmcs {
		assert.Equal(t, "one\ntwo\n", read(t, p.file(name, "trace")), name)
		assert.Equal(t, []string{"power 1"}, slices.Compact(bmc.Calls()), name) // a slow BMC is told again
	}
	assert.NotContains(t, p.run(0, "history"), "failed")
	p.requireNothingToDo()

	p.run(0, "teardown", "cp1", "--confirm", "cp1")
	p.requireVoters("cp2", "cp3")
	assert.False(t, p.bmcs["cp1"].Power())
}

func TestPeerExecOnAHundredNodesThroughAJumpHost(t *testing.T) {
	laptop := twoNetworks(t)
	// One server stands for all the nodes, so it needs the room that the jump host doesn't get.
	nodes := sshd.New(t, sshd.Config{Port: 2201, Options: []string{"ListenAddress 0.0.0.0:2200", "MaxStartups 200"}})
	nodes.Start()
	p := &peerSite{site: site{t: t, inventory: t.TempDir() + "/dc1.yaml"}}
	text := fmt.Sprintf("defaults: {ssh: {user: %s, port: 2200, key: %s, known_hosts: known_hosts}, timeouts: {ssh: 1m}}\nnodes:\n",
		sshd.User, nodes.KeyFile())
	var hosts string
	for i := 1; i <= 100; i++ {
		text += fmt.Sprintf("  - {name: n%d, address: n%[1]d.rack.invalid}\n", i)
		hosts += fmt.Sprintf("%s%d n%[2]d.rack.invalid\n", rackSubnet, i)
	}
	write(t, p.inventory, text)
	jump := p.behindOpenSSH(laptop, hosts)
	p.edit("n1.rack.invalid", rackSubnet+"1")
	write(t, p.path("known_hosts"), "[*]:2200 "+string(ssh.MarshalAuthorizedKey(nodes.HostKey())))
	assert.Contains(t, p.run(1, "exec", "n1", "--no-jump", "--", "true"), "connection refused",
		"the laptop has no way of its own")
	out := p.run(0, "exec", "--all", "--parallel", "100", "--", "echo $SSH_CONNECTION")
	for i := 1; i <= 100; i++ {
		assert.Contains(t, out, fmt.Sprintf(" %s%d 2200\n", rackSubnet, i))
	}
	assert.Equal(t, 1, logins(jump))
}

// stickySwitch is a machine that doesn't come on while the file stuck exists.
func (p *peerSite) stickySwitch() string {
	// A child forked while the script is open for writing would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(p.t,
		os.WriteFile(p.path("switch"), []byte("#!/bin/sh\ntest $1 = off || test ! -e "+p.path("stuck")+"\n"), 0o700))
	return p.path("switch")
}

func TestPeerAPowerCycleIsNotRepeatedAfterAnOutage(t *testing.T) {
	laptop := twoNetworks(t)
	p := &peerSite{site: site{t: t, inventory: t.TempDir() + "/dc1.yaml", env: []string{"BMC_PASSWORD=secret"}}}
	bmc := ipmisim.Start(t, ipmisim.Config{OnPower: p.stickySwitch()})
	write(t, p.inventory, fmt.Sprintf("nodes:\n  - {name: w1, bmc: {address: %q, user: admin, password: {env: BMC_PASSWORD}}, timeouts: {power: 6s}}\n", bmc.Addr()))
	jump := p.behindOpenSSH(laptop, "")
	bmc.SetPower(true)
	write(t, p.path("stuck"), "")
	cycle := p.start("power", "cycle", "w1", "--yes")
	require.Eventually(t, func() bool { return len(bmc.Calls()) == 2 }, patience, 5*time.Millisecond, "%s", &cycle.stdout)
	jump.Stop()
	cycle.awaitOutput("waiting for jump host")
	require.NoError(t, os.Remove(p.path("stuck")))
	bmc.SetPower(true)
	jump.Start()
	cycle.exits(0)
	assert.Equal(t, []string{"power 0", "power 1"}, bmc.Calls())
}

func TestPeerAChainOfJumpHosts(t *testing.T) {
	laptop := twoNetworks(t)
	p := newPeers(t, rackSubnet, "", "w1: rack: a", "w2: rack: a")
	p.behindOpenSSH(laptop, "")
	inner := sshd.New(t, sshd.Config{Options: []string{"DisableForwarding no"}})
	inner.Start()
	write(t, p.path(".ssh/known_hosts"), read(t, p.path(".ssh/known_hosts"))+inner.KnownHostsLine())
	write(t, p.path(".ssh/config"), read(t, p.path(".ssh/config"))+
		fmt.Sprintf("Host inner\n HostName 127.0.0.1\n Port %d\n User %s\n IdentityFile %s\n ProxyJump bastion\n",
			inner.Port, sshd.User, inner.KeyFile()))

	p.edit("address: bastion, relay: "+binary, "address: inner, relay: /nowhere/rackhand")
	out := p.run(3, "power", "on", "--all")
	assert.Equal(t, 1, strings.Count(out, "rackhand is not installed on jump host inner"), out)
	p.edit("/nowhere/rackhand", binary)
	p.run(0, "power", "on", "w1")
	assert.True(t, p.bmcs["w1"].Power())

	inner.ChangeHostKey()
	before, fingerprint := logins(inner), ssh.FingerprintSHA256(inner.HostKey())
	out = p.run(3, "power", "on", "w2")
	assert.Regexp(t, "jump host inner: host key .* has changed .* rackhand trust-jump "+regexp.QuoteMeta(fingerprint), out)
	assert.Equal(t, before, logins(inner))
	p.run(3, "trust-jump", fingerprint, "--read-only")
	p.run(0, "trust-jump", fingerprint)
	p.run(0, "power", "on", "w2")

	// On the jump host itself, the same inventory needs no login there.
	p.wrap = nil
	p.edit("address: inner", "address: "+jumpAddress)
	assert.Contains(t, p.run(0, "power", "status", "w2"), "on")
}
