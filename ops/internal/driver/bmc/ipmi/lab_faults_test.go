//go:build linux

package ipmi

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// faultyLab has one node, n0, which is on.
func faultyLab(t *testing.T, timeout time.Duration, faults ...string) (*lab.Rack, *inventory.Node, bmc.Controller) {
	t.Helper()
	t.Parallel()
	rack, nodes := startLab(t, 1, timeout)
	for _, name := range faults {
		require.NoError(t, rack.SetFault("n0", name, true))
	}
	return rack, nodes[0], testNetwork(t).Controller(nodes[0])
}

func TestLabSilentPasswordIsTriedOnce(t *testing.T) {
	rack, _, c := faultyLab(t, 2*brief, "bmc-silent-password")
	for range 20 {
		requireFault(t, c, fault.Transient, "the cause is unknown")
		_, err := c.Sensors(t.Context())
		require.ErrorContains(t, err, "the cause is unknown")
	}
	assert.Equal(t, 1, rack.Stats("n0").FailedLogins)
}

func TestLabPasswordThatWasCut(t *testing.T) {
	rack, _, c := faultyLab(t, patient, "bmc-short-password")
	requireFault(t, c, fault.Rejected, "or try its first 16 bytes")
	require.Eventually(t, func() bool { return rack.Stats("n0").FailedLogins == 1 }, patient, time.Millisecond)
}

func TestLabSuite0IsNotUsed(t *testing.T) {
	rack, _, c := faultyLab(t, patient, "bmc-cipher0")
	requireFault(t, c, fault.Permanent, "refused cipher suites 17 and 3")
	assert.Zero(t, rack.Stats("n0"))
}

func TestLabBothStagesAskForOnePrivilege(t *testing.T) {
	_, node, c := faultyLab(t, patient, "bmc-strict-privilege")
	requirePower(t, c, fleet.PowerOn)
	node.BMC.Privilege = "operator"
	operator := testNetwork(t).Controller(node).(*controller)
	require.NoError(t, operator.SetPower(t.Context(), bmc.Off))

	h, err := operator.prepare(t.Context())
	require.NoError(t, err)
	require.NoError(t, h.open(t.Context(), operator.suites))
	h.privilege = privilegeAdministrator
	require.ErrorIs(t, h.challenge(t.Context()), statusBadRole, "the fault is real")
}

func TestLabFragileBMCWithOneSession(t *testing.T) {
	rack, node, _ := faultyLab(t, patient, "bmc-fragile", "bmc-one-session")
	first := testNetwork(t)
	c := first.Controller(node)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			_, err := c.Sensors(t.Context())
			assert.NoError(t, err)
		})
		group.Go(func() { assert.NoError(t, c.SetPower(t.Context(), bmc.On)) })
	}
	group.Wait()
	assert.Equal(t, 1, rack.Stats("n0").Logins)

	second := testNetwork(t).Controller(node)
	node.Timeouts.BMC = brief
	requireFault(t, testNetwork(t).Controller(node), fault.Transient, "no free session")
	require.NoError(t, first.Close())
	requirePower(t, second, fleet.PowerOn)
}

func TestLabIdleSessionDies(t *testing.T) {
	rack, _, c := faultyLab(t, 8*time.Second, "bmc-forgetful")
	requirePower(t, c, fleet.PowerOn)
	require.Eventually(t, func() bool { return rack.Stats("n0").OpenSessions == 0 }, patient, 10*time.Millisecond)
	sensors, err := c.Sensors(t.Context())
	require.NoError(t, err)
	assert.Len(t, sensors, 8)
	assert.Zero(t, rack.Stats("n0").FailedLogins)
}

func TestLabStrictPower(t *testing.T) {
	rack, _, c := faultyLab(t, patient, "strict-power")
	for _, action := range []bmc.Action{bmc.On, bmc.Off, bmc.Off, bmc.Soft, bmc.Cycle} {
		require.NoError(t, c.SetPower(t.Context(), action))
	}
	assert.Equal(t, lab.Stats{Logins: 1, OpenSessions: 1, PowerOns: 1, PowerOffs: 1}, rack.Stats("n0"))
}

func TestLabBootOverrides(t *testing.T) {
	t.Parallel()
	rack, nodes := startLab(t, 3, patient)
	n := testNetwork(t)
	next := func(node string) string {
		device, uefi := rack.NextBoot(node)
		assert.Equal(t, device != "", uefi)
		return device
	}
	for i, faults := range [][]string{{"boot-lapses"}, {"boot-lapses", "boot-fixed-timer"}, {"bmc-supermicro"}} {
		for _, name := range faults {
			require.NoError(t, rack.SetFault(nodes[i].Name, name, true))
		}
		require.NoError(t, n.Controller(nodes[i]).SetBoot(t.Context(), bmc.Disk))
	}
	require.Eventually(t, func() bool { return next("n1") == "" }, patient, 10*time.Millisecond)
	assert.Equal(t, "disk", next("n0"), "its timer was stopped")
	assert.Equal(t, "disk", next("n2"))
}

func TestLabRecordsInPiecesAndAStuckSensor(t *testing.T) {
	rack, node, c := faultyLab(t, patient)
	want, err := c.Sensors(t.Context())
	require.NoError(t, err)
	require.NoError(t, rack.SetFault("n0", "bmc-short-reads", true))
	require.NoError(t, rack.SetFault("n0", "bmc-stuck-sensor", true))
	node.Timeouts.BMC = 2 * brief
	got, err := testNetwork(t).Controller(node).Sensors(t.Context())
	require.NoError(t, err)
	want[2] = fleet.Sensor{Name: "Fan 1", Unit: "RPM", Detail: "no answer", Severity: fleet.SeverityUnknown}
	assert.Equal(t, want, got)
}

// On a bad link an answer may be missing, but is never wrong.
func TestLabLossyReadings(t *testing.T) {
	t.Parallel()
	rack, nodes := startLab(t, 8, 2*time.Second)
	clean, lossy := testNetwork(t), testNetwork(t)
	var group sync.WaitGroup
	for _, node := range nodes {
		require.NoError(t, rack.SetFault(node.Name, "overheat", true))
		require.NoError(t, rack.SetFault(node.Name, "psu-failed", true))
		read := func(c bmc.Controller) (power fleet.Power, h fleet.Hardware) {
			for _, ask := range []func() error{
				func() (err error) { power, err = c.Power(t.Context()); return err },
				func() (err error) { h.Product, err = c.Product(t.Context()); return err },
				func() (err error) { h.Events, err = c.Events(t.Context(), 2); return err },
				func() (err error) {
					h.Sensors, err = c.Sensors(t.Context())
					if slices.ContainsFunc(h.Sensors, func(s fleet.Sensor) bool { return s.Detail == "no answer" }) {
						return fault.Errorf(fault.Transient, "a sensor is missing")
					}
					return err
				},
			} {
				err := ask()
				for try := 0; try < 10 && fault.KindOf(err) == fault.Transient; try++ {
					c.ResetAuth()
					err = ask()
				}
				assert.NoError(t, err)
			}
			return power, h
		}
		group.Go(func() {
			wantPower, want := read(clean.Controller(node))
			assert.Len(t, want.Sensors, 8)
			assert.NoError(t, rack.SetFault(node.Name, "bmc-lossy", true))
			assert.NoError(t, rack.SetFault(node.Name, "bmc-jumbled", true))
			power, got := read(lossy.Controller(node))
			assert.Equal(t, wantPower, power)
			assert.Equal(t, want, got)
		})
	}
	group.Wait()
}

// A challenge that arrives twice makes the BMC draw twice, and then refuse a proof that was made from the first draw.
func TestLabRepeatedRequestsAreNoWrongPassword(t *testing.T) {
	_, node, _ := faultyLab(t, patient, "bmc-jumbled")
	for range 40 {
		n := testNetwork(t)
		if power, err := n.Controller(node).Power(t.Context()); err == nil {
			require.Equal(t, fleet.PowerOn, power)
		} else {
			require.ErrorContains(t, err, "broke off")
		}
		go n.Close() // the test's end waits for it
	}
}
