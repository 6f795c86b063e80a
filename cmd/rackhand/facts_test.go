//go:build linux

package main

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/ops/fleet"
)

// siteOf is a site of nodes that are described in full.
func siteOf(t *testing.T, nodes ...lab.Node) *site {
	s := newDesk(t)
	var err error
	s.Rack, err = lab.Start(lab.Config{Extra: workflows, BootTime: time.Millisecond, Nodes: nodes})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	s.env = append(s.env, "RACKHAND_INVENTORY="+s.Inventory())
	return s
}

func (s *site) facts(code int, nodes string) []fleet.FactsReading {
	s.t.Helper()
	out := s.run(code, "facts --json --read-only "+nodes).out.String()
	assert.NotContains(s.t, out, "null")
	return decode[struct{ Nodes []fleet.FactsReading }](s.t, out).Nodes
}

func TestFactsComeFromTheBMCAndTheHost(t *testing.T) {
	s := siteOf(t, lab.Node{Name: "both", Redfish: true, On: true, Keys: "workflow: quick"},
		lab.Node{Name: "ipmi", On: true}, lab.Node{Name: "off", Redfish: true, Keys: "workflow: quick"})
	all := s.facts(0, "")
	assert.Regexp(t, "^LAB", all[0].Serial)
	assert.Equal(t, fleet.FactsReading{Node: "both", Facts: fleet.Facts{
		Vendor: "rackhand", Model: "Lab node", Serial: all[0].Serial, CPUs: 8, CPUSockets: 1, CPUModel: "Simulated CPU",
		Memory: 32 << 30, NICs: []fleet.NIC{{MAC: s.MAC("both")}}, OS: "rackhand lab", Kernel: "6.12.0-lab",
		Drives: []fleet.Drive{
			{Name: "Bay 0", Model: "Lab SSD", Serial: "both-1", Size: 1 << 30},
			{Name: "Bay 1", Model: "Lab HDD", Serial: "both-2", Size: 4 << 30},
		},
		Firmware: []fleet.Firmware{
			{Name: "BIOS", Version: "1.13.2"}, {Name: "BMC", Version: "1.00"}, {Name: "Lab NIC", Version: "22.5"},
		},
	}}, all[0])
	assert.Equal(t, []fleet.NIC{{MAC: s.MAC("ipmi")}}, all[1].NICs)
	assert.Equal(t, "it is switched off", all[2].Reason)
	table := s.run(0, "facts").warns("off: it is switched off\n").out.String()
	assert.Regexp(t, `ipmi +rackhand +Lab node +LAB\w+ +8 +32 GiB +2 +1 +- +1.00 +rackhand lab +6.12.0-lab\n`, table)
	assert.Regexp(t, `off +rackhand +Lab node +LAB\w+ +8 +32 GiB +2 +1 +1.13.2 +1.00 +- +-\n`, table)

	require.NoError(t, s.SetFault("both", "bmc-password", true))
	alone := s.facts(1, "both")[0]
	assert.Contains(t, alone.Reason, "rejected user")
	assert.Equal(t, []string{"Simulated server", all[0].Serial, "6.12.0-lab"}, []string{alone.Model, alone.Serial, alone.Kernel})
	assert.Len(t, alone.Drives, 2)
	assert.Equal(t, 1, s.Stats("both").FailedLogins)
	s.run(4, "facts --csv --json").warns("not both")
}

func TestFactsOfSilentMachines(t *testing.T) {
	s := siteOf(t, lab.Node{Name: "blank", Redfish: true, On: true, Blank: true, Keys: "workflow: quick, timeouts: {ssh: 2s}"},
		lab.Node{Name: "dead", Keys: "workflow: quick, timeouts: {bmc: 1s, ssh: 1s}"})
	require.NoError(t, s.SetFault("dead", "bmc-dead", true))
	all := s.facts(1, "")
	assert.Equal(t, "Lab node", all[0].Model)
	assert.Contains(t, all[0].Reason, "SSH")
	assert.Regexp(t, "BMC.*; .*SSH", all[1].Reason)
}

func TestFactsOfAnotherMachineAreLeftOut(t *testing.T) {
	s := siteOf(t, lab.Node{Name: "a", Redfish: true, On: true, Keys: "workflow: quick"},
		lab.Node{Name: "b", Redfish: true, On: true, Keys: "workflow: quick"},
		lab.Node{Name: "c", Redfish: true, On: true, Keys: "workflow: quick, hardware: {serial: OTHER}"})
	swap := func(before, after string) {
		a, b := before+s.Address("a")+after, before+s.Address("b")+after
		s.edit(a, "SWAPPED")
		s.edit(b, a)
		s.edit("SWAPPED", b)
	}
	own := s.facts(0, "a b")
	hostsAreSwapped := func() {
		t.Helper()
		swap("address: ", "")
		for i, r := range s.facts(1, "a b") {
			assert.Equal(t, own[i].Serial, r.Serial)
			assert.Equal(t, own[i].NICs, r.NICs)
			assert.Empty(t, r.Kernel)
			assert.Contains(t, r.Reason, "the host at")
		}
		swap("address: ", "")
	}
	hostsAreSwapped()
	s.run(0, "apply a b --yes")
	hostsAreSwapped()

	swap("redfish://", ":")
	for i, r := range s.facts(1, "a b") {
		assert.Equal(t, own[i].Serial, r.Serial, "the host's")
		assert.Empty(t, r.Firmware)
		assert.Contains(t, r.Reason, "belongs to")
	}
	assert.Empty(t, s.run(1, "bios a b").warns("belongs to").out.String())

	wrong := s.facts(1, "c")[0]
	assert.Empty(t, wrong.Serial+wrong.Model+wrong.Kernel)
	assert.Equal(t, 1, strings.Count(wrong.Reason, "hardware.serial is OTHER"), wrong.Reason)
}

func TestFactsAsCSV(t *testing.T) {
	s := siteOf(t, lab.Node{Name: "n", Redfish: true, Disks: []lab.Disk{{Serial: "S1", Model: `=SUM(1,"2")`, Size: 1 << 30}}})
	rows, err := csv.NewReader(strings.NewReader(s.run(0, "facts --csv").out.String())).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 2)
	cells := map[string]string{}
	for i, title := range rows[0] {
		cells[title] = rows[1][i]
	}
	assert.Subset(t, cells, map[string]string{
		"name": "n", "memory_bytes": "34359738368", "drives": `'=SUM(1,"2") S1 1073741824`, "nics": s.MAC("n"),
		"bios": "1.13.2", "firmware": "BIOS 1.13.2; BMC 1.00; Lab NIC 22.5", "reason": "it is switched off",
	})
}

func TestBIOSSettingsAndTheirDifferences(t *testing.T) {
	s := siteOf(t, lab.Node{Name: "w1", Redfish: true}, lab.Node{Name: "w2", Redfish: true},
		lab.Node{Name: "w3", Redfish: true, On: true, Keys: "workflow: quick"}, lab.Node{Name: "old"})
	assert.Empty(t, s.run(0, "bios --diff").warns("No setting differs", "old: it has no Redfish BMC").out.String())
	require.NoError(t, s.StageBIOS("w3", "ProcVirtualization", "Enabled"))
	assert.Equal(t, `NODE  ATTRIBUTE            VALUE     PENDING
w3    AcPwrRcvryUserDelay  60
w3    AssetTag             ""
w3    LogicalProc          Enabled
w3    ProcVirtualization   Disabled  Enabled
w3    QuietBoot            true
w3    SystemModelName      Lab node
`, s.run(0, "bios w3 --read-only").all())

	reboot := s.command("exec w3 --yes -- reboot").start()
	s.eventually(func() bool { return s.BIOS("w3", "ProcVirtualization") == "Enabled" })
	<-reboot.ended
	assert.Equal(t, `MODEL              ATTRIBUTE           VALUE     PENDING  NODES
rackhand Lab node  ProcVirtualization  Disabled           w[1-2]
rackhand Lab node  ProcVirtualization  Enabled            w3
rackhand Lab node  SriovGlobalEnable   -                  w[1-2]
rackhand Lab node  SriovGlobalEnable   Disabled           w3
`, s.run(0, "bios --diff").out.String())

	require.NoError(t, s.SetFault("w1", "redfish-bios-job-pending", true))
	require.NoError(t, s.SetFault("w2", "redfish-bios-none", true))
	out := s.run(1, "bios --diff --json").warns("w1: its BMC takes no BIOS change while the job JID_002").out.String()
	assert.NotContains(t, out, "null")
	nodes := decode[struct{ Nodes []biosJSON }](t, out).Nodes
	assert.Equal(t, biosJSON{"w1", map[string]string{"ProcVirtualization": "Disabled"}, map[string]string{}, ""}, nodes[0])
	assert.Contains(t, nodes[1].Reason, "has no BIOS settings")
}
