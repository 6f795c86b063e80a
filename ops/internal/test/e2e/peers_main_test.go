//go:build peers

package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const peerVoter = "workflow: base, cluster: main"

func TestPeerMainJob(t *testing.T) {
	t.Parallel()
	p := newPeers(t, newSubnet(), peerSections, "cp1: "+peerVoter, "cp2: "+peerVoter, "cp3: "+peerVoter)
	assert.Contains(t, p.run(2, "--plan", "--detailed-exitcode"), "create cluster main")
	assert.NoDirExists(t, p.path(".rackhand"))
	for name, bmc := range p.bmcs {
		assert.Empty(t, bmc.Calls(), name)
	}

	p.run(0, "apply", "--yes")
	p.requireVoters("cp1", "cp2", "cp3")
	assert.Equal(t, "This is cp2.\n", read(t, p.file("cp2", "motd")))
	p.requireNothingToDo()

	leader := p.leader("cp1").Name
	p.run(3, "teardown", leader, "--yes")
	p.requireVoters("cp1", "cp2", "cp3")
	p.run(0, "teardown", leader, "--confirm", leader)
	p.requireVoters(slices.DeleteFunc([]string{"cp1", "cp2", "cp3"}, func(name string) bool { return name == leader })...)
	assert.False(t, p.bmcs[leader].Power())
	assert.False(t, p.hosts[leader].Powered())
	assert.Equal(t, "one\ntwo\nundo\n", read(t, p.file(leader, "trace")))
	p.requireNothingToDo()
}

func TestPeerBadDays(t *testing.T) {
	t.Parallel()
	p := newPeers(t, newSubnet(), peerSections, "cp1: "+peerVoter, "cp2: "+peerVoter, "cp3: "+peerVoter)
	p.run(0, "apply", "--yes")
	out, err := p.etcdctl("cp1", "put", "precious", "kept")
	require.NoError(t, err, out)

	leader := p.leader("cp1")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		out, _ := p.etcdctl("cp3", "member", "remove", fmt.Sprintf("%x", leader.ID))
		assert.NotContains(c, out, "unhealthy cluster")
	}, patience, 200*time.Millisecond)
	p.await("the leader missing", func(st status) bool {
		return st.node(leader.Name).Membership == "missing" && st.Clusters[0].HealthyVoters == 2
	})
	p.run(0, "apply", "--yes")
	p.requireVoters("cp1", "cp2", "cp3")

	p.bmcs["cp3"].SetPower(false)
	p.awaitVoters(3, 2)
	assert.Contains(t, p.run(3, "leave", "cp2", "--yes"),
		"main has 3 voters, 2 healthy (not cp3); without cp2, 1 of 2 would be healthy, and quorum needs 2")

	p.bmcs["cp1"].SetPower(false)
	p.bmcs["cp2"].SetPower(false)
	p.run(0, "apply", "--yes")
	p.requireVoters("cp1", "cp2", "cp3")
	out, err = p.etcdctl("cp3", "get", "precious", "--print-value-only")
	require.NoError(t, err, out)
	assert.Equal(t, "kept\n", out)
	assert.Equal(t, "one\ntwo\n", read(t, p.file("cp1", "trace")))
}

func TestPeerEachFaultNamesItsCauseAndSparesTheOthers(t *testing.T) {
	t.Parallel()
	const worker = "workflow: base"
	p := newPeers(t, newSubnet(), peerSections, "good: "+worker, "dead: "+worker,
		"failing: "+worker, "rekeyed: "+worker, "unknown: "+worker)
	untouched := func() {
		t.Helper()
		assert.Empty(t, p.bmcs["good"].Calls())
	}

	original := read(t, p.inventory)
	p.edit("{name: good,", "{name: good, workflw: base,")
	assert.Regexp(t, `dc1.yaml:\d+: .*workflw.*workflow`, p.run(4, "apply", "--yes"))
	write(t, p.inventory, original)

	p.env = []string{"BMC_PASSWORD=mistyped"}
	out := p.run(3, "apply", "--yes")
	assert.Contains(t, out, `rejected user "admin"`)
	assert.Contains(t, out, "BMC_PASSWORD")
	assert.NotContains(t, out, "mistyped")
	p.env = []string{"BMC_PASSWORD=hunter22"}

	p.bmcs["dead"].Kill()
	assert.Regexp(t, `dead\b.*BMC .*answer`, p.run(3, "apply", "--yes"))
	untouched()

	write(t, p.path("known_hosts"),
		p.hosts["good"].KnownHostsLine()+"\n"+p.hosts["failing"].KnownHostsLine()+"\n"+p.hosts["rekeyed"].KnownHostsLine()+"\n")
	assert.Contains(t, p.run(3, "apply", "good", "unknown", "--yes"), "rackhand trust unknown")
	untouched()

	p.hosts["rekeyed"].ChangeHostKey()
	require.NoError(t, os.WriteFile(p.file("failing", "broken"), nil, 0o644))
	p.run(1, "apply", "good", "failing", "rekeyed", "--yes")
	st := p.status()
	assert.Equal(t, "ready", st.node("good").State)
	assert.Equal(t, "error", st.node("failing").State)
	assert.Regexp(t, `^two: .*1`, st.node("failing").Reason)
	assert.Equal(t, "error", st.node("rekeyed").State)
	assert.Contains(t, st.node("rekeyed").Reason, "changed")
	assert.NoFileExists(t, p.file("rekeyed", "trace"))

	p.run(0, "power", "on", "unknown")
	p.await("its sshd", func(st status) bool { return st.node("unknown").State == "error" })
	p.run(3, "trust", "rekeyed", "unknown")
	assert.Contains(t, p.run(0, "trust", "rekeyed", "unknown", "--yes"), "SHA256:")
	p.run(0, "retry", "rekeyed", "unknown")
	p.awaitState("ready", "good", "rekeyed", "unknown")
}
