//go:build linux

package redfish

import (
	"os"
	"regexp"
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

func startLab(t *testing.T, nodes ...lab.Node) (*lab.Rack, []*inventory.Node) {
	t.Helper()
	t.Parallel()
	rack, err := lab.Start(lab.Config{Nodes: nodes})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rack.Close()) })
	inv, err := inventory.Load(rack.Inventory())
	require.NoError(t, err)
	for _, node := range inv.Nodes {
		node.Timeouts.BMC = patience
	}
	return rack, inv.Nodes
}

// faulty is a lab of one node, n, which is off.
func faulty(t *testing.T, faults ...string) (*lab.Rack, *inventory.Node) {
	t.Helper()
	rack, nodes := startLab(t, lab.Node{Name: "n", Redfish: true})
	for _, name := range faults {
		require.NoError(t, rack.SetFault("n", name, true))
	}
	return rack, nodes[0]
}

func TestQuirksThatNobodyShouldNotice(t *testing.T) {
	t.Parallel()
	for _, quirk := range []string{
		"boot-resend", "boot-settings", "fixed-mode", "gzip", "no-etag", "no-sessions",
		"old", "post", "reset-types", "sessions-full", "strong-etag",
	} {
		t.Run(quirk, func(t *testing.T) {
			rack, node := faulty(t, "redfish-"+quirk)
			n := testNetwork(t)
			c := n.Controller(node)
			for _, device := range []bmc.Device{bmc.PXE, bmc.Disk} {
				require.NoError(t, c.SetBoot(t.Context(), device))
				got, _ := rack.TakeBoot("n")
				assert.Equal(t, string(device), got)
			}
			for _, on := range []bool{true, false} {
				require.NoError(t, c.Identify(t.Context(), on))
				assert.Equal(t, on, rack.Identifying("n"))
			}
			for _, action := range []bmc.Action{bmc.Soft, bmc.On, bmc.On, bmc.Cycle, bmc.Off} {
				require.NoError(t, c.SetPower(t.Context(), action))
			}
			require.NoError(t, n.Close())
			stats := rack.Stats("n")
			assert.LessOrEqual(t, stats.Logins, 1)
			assert.Equal(t, lab.Stats{Logins: stats.Logins, PowerOns: 1, PowerOffs: 1, Cycles: 1}, stats)
		})
	}
}

func TestTheFirstOfSeveralSystemsIsNotTaken(t *testing.T) {
	rack, node := faulty(t, "redfish-two-systems")
	const listed = "/redfish/v1/Systems/Accelerator, /redfish/v1/Systems/n"
	bare := node.BMC.Address
	requireFault(t, testNetwork(t).Controller(node).SetPower(t.Context(), bmc.On), fault.Permanent, "has 2 systems", listed)
	node.BMC.Address = bare + "/redfish/v1/Systems/typo"
	requireFault(t, testNetwork(t).Controller(node).SetPower(t.Context(), bmc.On),
		fault.Permanent, "no system /redfish/v1/Systems/typo", listed)
	assert.False(t, rack.Powered("n"))
	node.BMC.Address = bare + "/redfish/v1/Systems/n"
	require.NoError(t, testNetwork(t).Controller(node).SetPower(t.Context(), bmc.On))
	assert.True(t, rack.Powered("n"))
}

func TestSystemsOfOneBMCShareItsSession(t *testing.T) {
	rack, nodes := startLab(t, lab.Node{Name: "a", Enclosure: "e"}, lab.Node{Name: "b", Enclosure: "e"},
		lab.Node{Name: "c", Enclosure: "e"})
	n := testNetwork(t)
	require.NoError(t, n.Controller(nodes[1]).SetPower(t.Context(), bmc.On))
	for i, node := range nodes {
		power, err := n.Controller(node).Power(t.Context())
		require.NoError(t, err)
		assert.Equal(t, i == 1, power == fleet.PowerOn)
		assert.Equal(t, i == 1, rack.Powered(node.Name))
	}
	require.NoError(t, rack.SetFault("a", "bmc-password", true))
	var group sync.WaitGroup
	for _, node := range nodes {
		group.Go(func() { assert.Equal(t, fault.Rejected, fault.KindOf(n.Controller(node).Identify(t.Context(), true))) })
	}
	group.Wait()
	assert.Equal(t, lab.Stats{Logins: 1, FailedLogins: 1}, rack.Stats("a"))
}

func TestAWrongBasicPasswordIsTriedOnce(t *testing.T) {
	rack, node := faulty(t, "redfish-no-sessions", "bmc-password")
	c := testNetwork(t).Controller(node)
	for range 3 {
		requireFault(t, c.SetPower(t.Context(), bmc.On), fault.Rejected, "polling stopped")
	}
	assert.Equal(t, lab.Stats{FailedLogins: 1}, rack.Stats("n"))
}

func TestASilentLoginSlowsThePolling(t *testing.T) {
	rack, node := faulty(t, "bmc-silent-password")
	node.Timeouts.BMC, node.Timeouts.BMCReply = time.Second, 0
	c := testNetwork(t).Controller(node)
	require.Eventually(t, func() bool {
		return c.SetPower(t.Context(), bmc.On) != nil && rack.Stats("n").FailedLogins > 0
	}, patience, time.Millisecond)
	requireFault(t, c.SetPower(t.Context(), bmc.On), fault.Transient, "the cause is unknown")
	assert.Equal(t, lab.Stats{FailedLogins: 1}, rack.Stats("n"))
}

func TestALapsedSessionIsReplaced(t *testing.T) {
	rack, node := faulty(t, "redfish-short-sessions")
	c := testNetwork(t).Controller(node)
	require.NoError(t, c.SetPower(t.Context(), bmc.On))
	for range 5 {
		_, err := c.Power(t.Context())
		require.NoError(t, err)
	}
	requireFault(t, c.SetPower(t.Context(), bmc.Cycle), fault.Transient, "didn't take the command")
	assert.Equal(t, lab.Stats{Logins: 3, PowerOns: 1}, rack.Stats("n"))
}

func TestAnUnclearAnswerIsSettledByReadingThePower(t *testing.T) {
	t.Parallel()
	for name, cycleSays := range map[string]string{"redfish-lost-reply": "the outcome is unknown", "redfish-conflict": "409"} {
		t.Run(name, func(t *testing.T) {
			rack, node := faulty(t, name)
			c := testNetwork(t).Controller(node)
			require.NoError(t, c.SetPower(t.Context(), bmc.On))
			requireFault(t, c.SetPower(t.Context(), bmc.Cycle), fault.Permanent, cycleSays)
			require.NoError(t, c.SetPower(t.Context(), bmc.Off))
			assert.Equal(t, lab.Stats{Logins: 1, OpenSessions: 1, PowerOns: 1, PowerOffs: 1, Cycles: 1}, rack.Stats("n"))
		})
	}
}

func TestCertificates(t *testing.T) {
	rack, node := faulty(t, "redfish-certificate")
	try := func(with certPolicy) error {
		node.BMC.CA, node.BMC.Fingerprint, node.BMC.Insecure = with.ca, with.fingerprint, with.insecure
		_, err := testNetwork(t).Controller(node).Power(t.Context())
		return err
	}
	ca, junk := node.BMC.CA, t.TempDir()+"/ca.der"
	requireFault(t, try(certPolicy{ca: junk}), fault.Permanent, "bmc.ca can't be read", junk)
	require.NoError(t, os.WriteFile(junk, []byte{0x30, 0x82}, 0o600))
	requireFault(t, try(certPolicy{ca: junk}), fault.Permanent, "no PEM certificate")
	requireFault(t, try(certPolicy{ca: ca}), fault.Permanent, "untrusted")
	err := try(certPolicy{})
	requireFault(t, err, fault.Permanent, "unknown authority", "bmc.fingerprint", "bmc.ca", "bmc.insecure")
	assert.Zero(t, rack.Stats("n"), "no password was sent")

	pin := certPolicy{fingerprint: regexp.MustCompile(`sha256:[0-9a-f]{64}`).FindString(err.Error())}
	require.NoError(t, try(pin))
	require.NoError(t, try(certPolicy{insecure: true}))
	require.NoError(t, rack.SetFault("n", "redfish-certificate", false))
	requireFault(t, try(pin), fault.Permanent, "another certificate than the one pinned", "sha256:")
	require.NoError(t, try(certPolicy{ca: ca}))
}

func TestSurvey(t *testing.T) {
	rack, node := faulty(t)
	c := testNetwork(t).Controller(node).(bmc.Surveyor)
	found, err := c.Survey(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{rack.MAC("n")}, found.MACs)
	assert.Equal(t, []fleet.Disk{
		{Device: "Bay 0", Serial: "n-1", Model: "Lab SSD", Size: 1 << 30},
		{Device: "Bay 1", Serial: "n-2", Model: "Lab HDD", Size: 4 << 30, Rotational: true},
	}, found.Disks)
	assert.Empty(t, found.Gap)

	require.NoError(t, rack.SetFault("n", "redfish-raid", true))
	found, err = c.Survey(t.Context())
	require.NoError(t, err)
	assert.Contains(t, found.Gap, "RAID")
	assert.Empty(t, found.Disks)
}
