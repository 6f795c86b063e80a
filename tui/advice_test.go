package tui

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

const installedRack = `
name: dc1
defaults: {bmc: {user: admin, password: secret}, workflow: base}
nodes:
  - {name: "w[1-3]", address: "192.0.2.[1-3]", bmc: "198.51.100.[1-3]", mac: "02:00:00:00:00:[11-13]", disk: {path: /dev/sda}}
netboot: {listen: 192.0.2.200, mode: proxy, profiles: {installer: {kernel: vmlinuz, initrd: initrd}}}
workflows:
  base: {provision: [{netboot: installer}, {write_image: os.img}, {boot: disk}]}
`

var silence = &fleet.Problem{Reason: "no answer"}

// newAnswering has nodes whose BMCs and hosts have all answered.
func newAnswering(t *testing.T, yaml string) *fakeEngine {
	f := newFake(t, yaml)
	for i := range f.nodes {
		n := &f.nodes[i]
		n.Want.SSH, n.Want.Address = true, f.inv.Nodes[i].Address
		n.Seen.BMC.OK, n.Seen.SSH.OK = true, true
	}
	return f
}

func TestAHungHostIsOneKeyFromHelp(t *testing.T) {
	f := newAnswering(t, installedRack)
	f.set("w1", func(n *fleet.Node) { n.Seen.SSH = fleet.Probe{Problem: silence} })
	o := sitDown(t, f)
	o.types("j ")
	o.sees("1 marked")
	o.types("k" + enter)
	o.sees("Next C console see its screen E events", "z power cycle restart it", "i rescue boot the in-memory Linux")
	o.types("u")
	o.sees("That key works where a node's details offer it")
	o.types("z")
	o.sees("Plan: power cycle", "Targets w1 (1 node)", "[y/N]") // not the mark, and not without asking
	o.types("y")
	assert.Equal(t, plan.PowerCycle, f.nextRun(t).plan.Request.Verb)
}

func TestWhatNeedsTheBMCIsNotOfferedWhileThatIsSilent(t *testing.T) {
	f := newAnswering(t, installedRack)
	f.set("w1", func(n *fleet.Node) { n.Seen.BMC, n.Seen.Power = fleet.Probe{Problem: silence}, fleet.PowerUnknown })
	o := sitDown(t, f)
	o.types(enter)
	o.sees("Z bmc reset --in-band restart the BMC from its host")
	f.set("w1", func(n *fleet.Node) { n.Seen.SSH = fleet.Probe{Problem: silence} })
	o.sees("Next Its BMC doesn't answer, so rackhand can't reach it. Check its power and its cables. Host")
}

func TestARescueIsOfferedOnlyWithSomethingToBoot(t *testing.T) {
	f := newAnswering(t, smallRack)
	f.set("cp1", func(n *fleet.Node) { n.Seen.SSH = fleet.Probe{Problem: silence} })
	o := sitDown(t, f)
	o.sees("z power cycle")
	assert.NotContains(t, o.reading(), "rescue")
}

func TestAnOfferThatErasesSaysSo(t *testing.T) {
	f := newAnswering(t, installedRack)
	f.set("w1", func(n *fleet.Node) { n.Want.Steps, n.Want.Titles = []string{"new"}, []string{"a new step"} })
	sitDown(t, f).sees("V provision ERASES its disk: build it again")
}

func TestFirmwareDriftIsNotAJobForApply(t *testing.T) {
	f := newAnswering(t, smallRack)
	f.set("cp1", func(n *fleet.Node) {
		n.Want.Firmware = map[string]string{"BIOS": "2.0"}
		n.Seen.Settings = &fleet.Settings{Firmware: []fleet.Firmware{{Name: "BIOS", Version: "1.0"}}}
	})
	sitDown(t, f).sees("Drift firmware BIOS is 1.0, not 2.0 Next rackhand flashes no firmware")
}

func TestAReadOnlyConsoleOffersOnlyToLook(t *testing.T) {
	f := newAnswering(t, installedRack)
	f.readOnly = true
	f.set("w1", func(n *fleet.Node) { n.Seen.SSH = fleet.Probe{Problem: silence} })
	o := sitDown(t, f)
	o.types(enter)
	o.sees("Next E events see what its BMC has logged Host")
}

func TestAStrayKeyUndrainsNothing(t *testing.T) {
	f := newAnswering(t, smallRack)
	f.set("cp1", func(n *fleet.Node) { n.Record.Holds = []fleet.Hold{{Kind: fleet.HoldDrain, When: time.Now()}} })
	o := sitDown(t, f)
	o.sees("J join bring it back into service")
	for key, title := range map[string]string{"J": "join", "D": "drain", "B": "reboot"} {
		o.types(key)
		o.sees("Plan: "+title, "[y/N]")
		o.types("n")
		o.seesNo("Plan:")
	}
	o.types("P")
	o.sees("› power on", "power off", "power soft", "power cycle")
	_, runs, _ := f.calls()
	assert.Zero(t, runs)
}

func TestALostQuorumPointsToRecover(t *testing.T) {
	f := newClustered(t)
	members := f.clusters[0].Members
	for i := range members {
		members[i].Leader, members[i].Healthy = false, false
	}
	f.clusters[0].Recoverable = true
	o := sitDown(t, f)
	o.sees("main: ✗ no quorum", "✗ cluster main has lost its quorum 3 for more", "3 clusters main is down")
	o.types("3")
	o.sees("Next Bring its voters back", ":recover main rebuilds it", "replaces every member's data")
}

func TestACertificateThatIsDueShowsEverywhere(t *testing.T) {
	f := newClustered(t)
	f.clusters[0].Certificates = []fleet.Expiry{
		{Kind: fleet.CACertificate, Where: "ca.pem", NotAfter: time.Date(1, 1, 2, 0, 0, 0, 0, time.UTC)},
	}
	o := sitDown(t, f)
	o.sees("1 certificate due", "1 alert", "▲ main: the CA's certificate in ca.pem expire")
	o.types("3")
	o.sees("Alert the CA's certificate in ca.pem expire")
}
