package e2e

import (
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

func viaMedia(name string, keys ...string) lab.Node {
	n := blank(name, append(keys, "boot: {via: media}")...)
	n.Redfish = true
	return n
}

// startHungBoot returns a run whose machine has read its CD and will never answer, and the CD's URL.
func (l *labSite) startHungBoot(args ...string) (*process, string) {
	l.t.Helper()
	const node = "w1"
	l.fault(node, "kernel-panic", true)
	run := l.start(args...)
	run.awaitOutput("the kernel and the initrd have been read")
	require.Len(l.t, l.Media(node), 1)
	return run, l.Media(node)[0]
}

// httpStatus is 0 if nothing listens there.
func httpStatus(t *testing.T, address string) int {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodHead, address, nil)
	require.NoError(t, err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// requireWithdrawn allows for another test's server on the same port.
func requireWithdrawn(t *testing.T, cd string) {
	t.Helper()
	require.Eventually(t, func() bool { return httpStatus(t, cd) != http.StatusOK }, patience, 10*time.Millisecond)
}

func TestInstallRescueAndTeardownByVirtualMediaThroughAJumpHost(t *testing.T) {
	l := newInstall(t, viaMedia("w1"), viaMedia("w2"))
	l.fault("w1", "redfish-media-dell", true)
	l.fault("w2", "redfish-media-supermicro", true)
	l.edit("  listen: ", "  # listen: ")
	require.NoError(t, os.RemoveAll(l.path("boot/ipxe")))
	l.behindJump()
	for _, step := range []struct{ args, says string }{
		{"apply --yes", "boot installer from virtual media"},
		{"rescue w1 --yes", "boot installer from virtual media"},
		{"exec w1 -- cat /etc/rackhand/port", "w1: "},
		{"rescue w1 --end --yes", "leave the in-memory system"},
		{"teardown w2 --confirm w2", "wipe"},
	} {
		assert.Contains(t, l.run(0, strings.Fields(step.args)...), step.says)
		assert.Empty(t, append(l.Media("w1"), l.Media("w2")...), step.args)
	}
	assert.NotContains(t, l.run(0, "logs", "w1"), "a copy of its own")
	l.requireInstalled("w1", 4)
	assert.Equal(t, "retired", l.status().node("w2").State)
}

func TestDiscoverByVirtualMedia(t *testing.T) {
	l := newInstall(t, viaMedia("w1"))
	l.fault("w1", "redfish-raid", true) // so the BMC can't list the disks
	assert.Contains(t, l.run(0, "discover", "w1", "--yes"), "w1-2")
	assert.Empty(t, l.Media("w1"))
	assert.False(t, l.Powered("w1"))

	l.edit(l.MAC("w1"), "")
	l.edit(`mac: ""`, "mac: []")
	assert.Contains(t, l.run(0, "discover", "w1"), l.MAC("w1"), "with no card to name, the BMC's list has to do")
	assert.Equal(t, 1, l.starts("w1"))
}

func TestVirtualMediaThatCannotWorkIsRefusedInThePlan(t *testing.T) {
	l := newInstall(t, blank("ipmi", "boot: {via: media}"), viaMedia("none"), viaMedia("taken"), viaMedia("old"),
		viaMedia("named"), viaMedia("fine"))
	l.fault("none", "redfish-media-none", true)
	l.fault("taken", "redfish-media-foreign", true)
	l.fault("old", "redfish-media-dell-old", true)
	l.edit("address: "+l.Address("named")+",", "address: localhost,")
	out := l.run(3, "apply", "--yes")
	for node, says := range map[string]string{
		"ipmi": "needs a BMC that speaks Redfish", "none": "no virtual CD drive", "old": "Upgrade it to 6.00",
		"taken": "somebody else's media .* firmware.iso", "named": "not an IPv4 address in netboot.subnets",
	} {
		assert.Regexp(t, node+": .*"+says, out)
		assert.Zero(t, l.starts(node))
	}
	assert.NotContains(t, out, "hunter22")
	assert.Zero(t, l.starts("fine"))
}

func TestABootFromVirtualMediaThatFailsSaysHowFarItCameAndEjects(t *testing.T) {
	cases := map[string]struct{ faults, says string }{
		"refused":   {"redfish-media-no-route", "CouldNotEstablishConnection.*its BMC never asked 127.0.0.1:"},
		"unfetched": {"redfish-media-no-route redfish-media-lazy", "no fetch: its BMC never asked 127.0.0.1:"},
		"unbooted":  {"no-cd", "no boot: its BMC reached the CD"},
		"silent":    {"kernel-panic", "kernel but no SSH"},
		"licence":   {"redfish-media-licence", "needs a licence.*Advanced"},
	}
	var list []lab.Node
	for name := range cases {
		list = append(list, viaMedia(name, "timeouts: {boot: 8s}"))
	}
	l := newInstall(t, list...)
	for name, c := range cases {
		for fault := range strings.FieldsSeq(c.faults) {
			l.fault(name, fault, true)
		}
	}
	out := l.run(1, "apply", "--yes")
	for name, c := range cases {
		assert.Regexp(t, name+": .*"+c.says, out)
		assert.Empty(t, l.Media(name), name)
	}
	assert.NotContains(t, l.run(0, "--plan"), "left its CD")
}

func TestAMachineThatBootsItsOldSystemInPlaceOfTheCDIsNotTouched(t *testing.T) {
	l := newInstall(t, viaMedia("w1"))
	l.run(0, "apply", "--yes")
	l.fault("w1", "no-cd", true)
	out := l.run(1, "provision", "w1", "--confirm", "w1")
	assert.Regexp(t, "from virtual media: another system than the in-memory one answers.*no boot", out)
	assert.NotContains(t, out, "rackhand trust")
	assert.Equal(t, "one\n", l.trace("w1"))
	assert.Empty(t, l.Media("w1"))
}

func TestCtrlCEjectsAndWithdrawsTheCD(t *testing.T) {
	l := newInstall(t, viaMedia("w1"))
	l.behindJump()
	run, cd := l.startHungBoot("apply", "--yes")
	u, err := url.Parse(cd)
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, httpStatus(t, cd))
	assert.Equal(t, http.StatusNotFound, httpStatus(t, "http://"+u.Host+"/"+path.Base(cd)))
	require.NoError(t, run.cmd.Process.Signal(os.Interrupt))
	run.exits(130)
	assert.Empty(t, l.Media("w1"))
	requireWithdrawn(t, cd)
	assert.NotContains(t, l.run(0, "--plan"), "left its CD")
	assert.NotContains(t, run.output()+l.run(0, "logs", "w1")+l.run(0, "history"), path.Dir(u.Path), "it is a secret")
}

func TestTheRunAfterACrashEjectsTheCD(t *testing.T) {
	l := newInstall(t, viaMedia("w1"))
	for _, next := range []string{"power off w1 --yes", "provision w1 --confirm w1"} {
		run, _ := l.startHungBoot("provision", "w1", "--confirm", "w1")
		run.kill()
		l.fault("w1", "kernel-panic", false)
		assert.Contains(t, l.run(0, "--plan"), "w1: an earlier run may have left its CD")
		assert.Len(t, l.Media("w1"), 1)
		l.run(0, strings.Fields(next)...)
		assert.Empty(t, l.Media("w1"), next)
		assert.NotContains(t, l.run(0, "--plan"), "left its CD")
	}
	assert.Equal(t, "ready", l.status().node("w1").State)
}

func TestACDThatWillNotComeOutBlocksNoOtherWorkAndIsNotForgotten(t *testing.T) {
	l := newInstall(t, viaMedia("w1", "timeouts: {power: 2s}"))
	l.run(0, "apply", "--yes")
	l.fault("w1", "redfish-media-stuck", true)
	assert.Contains(t, l.run(1, "rescue", "w1", "--yes"), "may still be in its BMC's virtual drive")
	l.run(0, "rescue", "w1", "--end", "--yes")
	assert.Equal(t, "ready", l.status().node("w1").State)
	l.run(1, "apply", "--yes")

	l.fault("w1", "redfish-media-stuck", false)
	assert.Contains(t, l.run(0, "apply", "--yes"), "eject the CD that an earlier run left")
	assert.Empty(t, l.Media("w1"))
	l.requireNothingToDo()
}

func TestABootFromVirtualMediaStartsAgainAfterAnOutageOfTheJumpHost(t *testing.T) {
	l := newInstall(t, viaMedia("w1"))
	jump := l.behindJump()
	l.fault("w1", "no-cd", true)
	run := l.start("apply", "--yes")
	require.Eventually(t, func() bool {
		return strings.Contains(read(t, l.Path("w1", "/")+"/../console"), "CD:")
	}, patience, 10*time.Millisecond)
	cd := l.Media("w1")[0]
	jump.SetDown(true)
	requireWithdrawn(t, cd)
	l.fault("w1", "no-cd", false)
	jump.SetDown(false)
	run.exits(0)
	l.requireInstalled("w1", 3)
	assert.Empty(t, l.Media("w1"))
}
