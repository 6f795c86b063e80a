//go:build linux

package bmc_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc/ipmi"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc/redfish"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	patience = 30 * time.Second
	name     = "n"
)

type network interface {
	Controller(*inventory.Node) bmc.Controller
	Close() error
}

// rig is one machine of the lab, which is on, and a driver that is yet to talk to it.
type rig struct {
	*testing.T
	rack    *lab.Rack
	node    *inventory.Node
	network network
}

func eachDriver(t *testing.T, test func(r rig)) {
	t.Parallel()
	for driver, open := range map[string]func(dial.Dialer) network{
		"ipmi":    func(d dial.Dialer) network { return ipmi.NewNetwork(d) },
		"redfish": func(d dial.Dialer) network { return redfish.NewNetwork(d) },
	} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			rack, err := lab.Start(lab.Config{Nodes: []lab.Node{{Name: name, On: true, Redfish: driver == "redfish"}}})
			require.NoError(t, err)
			defer rack.Close()
			inv, err := inventory.Load(rack.Inventory())
			require.NoError(t, err)
			r := rig{t, rack, inv.Node(name), open(new(dial.Direct))}
			defer r.network.Close()
			r.node.Timeouts.BMC = patience
			test(r)
		})
	}
}

func (r rig) bmc() bmc.Controller { return r.network.Controller(r.node) }

func (r rig) fault(fault string, on bool) { require.NoError(r, r.rack.SetFault(name, fault, on)) }

func (r rig) setPower(action bmc.Action, want fleet.Power) {
	r.Helper()
	require.NoError(r, r.bmc().SetPower(r.Context(), action))
	require.Eventually(r, func() bool {
		power, err := r.bmc().Power(r.Context())
		return err == nil && power == want
	}, patience, 10*time.Millisecond)
	assert.Equal(r, want == fleet.PowerOn, r.rack.Powered(name))
}

func TestPowerChangesOnlyAsAsked(t *testing.T) {
	eachDriver(t, func(r rig) {
		r.setPower(bmc.On, fleet.PowerOn)
		r.setPower(bmc.Soft, fleet.PowerOff)
		r.setPower(bmc.Soft, fleet.PowerOff)
		r.setPower(bmc.Off, fleet.PowerOff)
		r.setPower(bmc.Cycle, fleet.PowerOn)
		r.setPower(bmc.Cycle, fleet.PowerOn)
		r.setPower(bmc.Off, fleet.PowerOff)
		r.setPower(bmc.On, fleet.PowerOn)
		require.ErrorContains(r, r.bmc().SetPower(r.Context(), "sideways"), "unknown power action")

		require.NoError(r, r.network.Close())
		require.Eventually(r, func() bool { return r.rack.Stats(name).OpenSessions == 0 }, patience, time.Millisecond)
		assert.Equal(r, lab.Stats{Logins: 1, PowerOns: 2, PowerOffs: 2, Cycles: 1}, r.rack.Stats(name))
		_, err := r.bmc().Power(r.Context())
		assert.ErrorContains(r, err, "closing")
	})
}

func TestABootOverrideIsForOneBoot(t *testing.T) {
	eachDriver(t, func(r rig) {
		r.rack.SetPower(name, false)
		for _, device := range []bmc.Device{bmc.PXE, bmc.Disk, bmc.Setup} {
			require.NoError(r, r.bmc().SetBoot(r.Context(), device))
			got, uefi := r.rack.TakeBoot(name)
			assert.Equal(r, string(device), got)
			assert.True(r, uefi)
			got, _ = r.rack.TakeBoot(name)
			assert.Empty(r, got)
		}
		old := *r.node
		old.Name, old.Firmware = "old", inventory.BIOS
		require.NoError(r, r.network.Controller(&old).SetBoot(r.Context(), bmc.PXE))
		got, uefi := r.rack.TakeBoot(name)
		assert.Equal(r, "pxe", got)
		assert.False(r, uefi)
	})
}

func TestTheMachineIsIdentified(t *testing.T) {
	eachDriver(t, func(r rig) {
		for _, on := range []bool{true, false} {
			require.NoError(r, r.bmc().Identify(r.Context(), on))
			assert.Equal(r, on, r.rack.Identifying(name))
		}
		id, err := r.bmc().Identity(r.Context())
		require.NoError(r, err)
		assert.Len(r, id.Usable().UUID, 36)
		assert.Regexp(r, `^LAB\w{8}$`, id.Serial)
		product, err := r.bmc().Product(r.Context())
		require.NoError(r, err)
		assert.Equal(r, fleet.Product{Vendor: "rackhand", Model: "Lab node", Serial: id.Serial}, product)
	})
}

func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	eachDriver(t, func(r rig) {
		r.fault("bmc-password", true)
		var group sync.WaitGroup
		for range 10 {
			group.Go(func() {
				_, err := r.bmc().Power(r.Context())
				assert.Equal(r, fault.Rejected, fault.KindOf(err))
				assert.ErrorContains(r, err, "bmc-password", "it names the password's file")
			})
		}
		group.Wait()
		r.fault("bmc-password", false)
		require.Error(r, r.bmc().Identify(r.Context(), true))
		r.bmc().ResetAuth()
		r.setPower(bmc.On, fleet.PowerOn)
		assert.Equal(r, lab.Stats{Logins: 1, FailedLogins: 1, OpenSessions: 1}, r.rack.Stats(name))
	})
}

func TestABusyBMCIsWaitedFor(t *testing.T) {
	eachDriver(t, func(r rig) {
		r.fault("bmc-busy", true)
		r.setPower(bmc.Off, fleet.PowerOff)
		require.NoError(r, r.bmc().SetBoot(r.Context(), bmc.PXE))
		assert.Equal(r, 1, r.rack.Stats(name).PowerOffs)
	})
}

func TestADeadBMCMayComeBack(t *testing.T) {
	eachDriver(t, func(r rig) {
		r.node.Timeouts.BMC, r.node.Timeouts.BMCReply = 500*time.Millisecond, 0
		r.fault("bmc-dead", true)
		err := r.bmc().SetPower(r.Context(), bmc.Cycle)
		require.ErrorContains(r, err, "didn't answer within 500ms")
		assert.Equal(r, fault.Transient, fault.KindOf(err))
		r.fault("bmc-dead", false)
		require.Eventually(r, func() bool {
			r.bmc().ResetAuth() // on a slow machine, a login may time out
			_, err := r.bmc().Power(r.Context())
			return err == nil
		}, patience, 10*time.Millisecond)
		assert.Zero(r, r.rack.Stats(name).Cycles)
	})
}

func TestTroubleShowsInSensorsAndEvents(t *testing.T) {
	eachDriver(t, func(r rig) {
		alerts := func() []string {
			sensors, err := r.bmc().Sensors(r.Context())
			require.NoError(r, err)
			events, err := r.bmc().Events(r.Context(), 0)
			require.NoError(r, err)
			return new(fleet.Hardware).Next(fleet.Hardware{At: time.Now(), Sensors: sensors, Events: events}).Alerts
		}
		assert.Empty(r, alerts())
		for trouble, shows := range map[string]string{"overheat": `^CPU Temp: \d+ C, above`, "psu-failed": `^PS\w* ?2`} {
			r.fault(trouble, true)
			require.NotEmpty(r, alerts(), trouble)
			assert.Regexp(r, shows, alerts()[0])
			newest, err := r.bmc().Events(r.Context(), 1)
			require.NoError(r, err)
			require.Len(r, newest, 1)
			assert.Equal(r, fleet.SeverityCritical, newest[0].Severity)
			r.fault(trouble, false)
			assert.Empty(r, alerts(), trouble)
		}
	})
}
