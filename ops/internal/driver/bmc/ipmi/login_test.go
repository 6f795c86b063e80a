package ipmi

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	core "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func requirePower(t *testing.T, c bmc.Controller, want fleet.Power) {
	t.Helper()
	got, err := c.Power(t.Context())
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func requireFault(t *testing.T, c bmc.Controller, kind fault.Kind, text string) {
	t.Helper()
	power, err := c.Power(t.Context())
	require.ErrorContains(t, err, text)
	require.Equal(t, kind, fault.KindOf(err), err.Error())
	require.Equal(t, fleet.PowerUnknown, power)
}

// refuseWith turns the replies of one kind into two-byte refusals.
func refuseWith(kind byte, s status, times int) func([]byte) [][]byte {
	return func(reply []byte) [][]byte {
		if kindOf(reply) == kind && times > 0 {
			times--
			reply = plainPacket(kind, []byte{reply[16], byte(s)})
		}
		return [][]byte{reply}
	}
}

func TestReadingThePowerNeedsOneCommand(t *testing.T) {
	f, c := connect(t, patient, hooks{})
	requirePower(t, c, fleet.PowerOff)
	assert.Equal(t, 17, c.session.keys.suite.id)
	assert.Equal(t, []string{"00 01"}, slices.Compact(f.log()))
	requirePower(t, c, fleet.PowerOff)
	assert.Equal(t, 1, f.logins())
}

func TestRejectedLoginIsTriedOnceUntilRearmed(t *testing.T) {
	f := startFake(t, hooks{})
	address := f.LocalAddr().String()
	c := testNetwork(t).Controller(testNode(t, address, "admin", "wrong", patient))
	want := "BMC " + address + ` rejected user "admin"; polling stopped. Fix BMC_PASSWORD`
	for range 3 {
		requireFault(t, c, fault.Rejected, want)
		require.ErrorContains(t, c.SetPower(t.Context(), bmc.On), want)
	}
	assert.Equal(t, 1, f.logins())
	c.ResetAuth()
	requireFault(t, c, fault.Rejected, want)
	requireFault(t, c, fault.Rejected, want)
	assert.Equal(t, 2, f.logins())
	require.Eventually(t, func() bool { return f.core.Sessions.Count() == 0 }, patient, time.Millisecond)
}

func TestLongestPassword(t *testing.T) {
	const password = "twenty-bytes-exactly"
	f := startFake(t, hooks{})
	require.NoError(t, f.core.Users.Update(2, func(u *core.User) error {
		u.SetPassword([]byte(password))
		return nil
	}))
	requirePower(t, testNetwork(t).Controller(testNode(t, f.LocalAddr().String(), "admin", password, patient)), fleet.PowerOff)
}

func TestRefusalsAtEachStep(t *testing.T) {
	for name, tc := range map[string]struct {
		kind   byte
		status status
		fault  fault.Kind
		text   string
	}{
		"unknown user": {payloadRAKP2, statusUnknownUser, fault.Rejected, "Fix bmc.user or BMC_PASSWORD: unknown user (0x0D)"},
		"privilege":    {payloadRAKP2, statusDeniedRole, fault.Rejected, "Fix bmc.privilege"},
		"proof":        {payloadRAKP4, statusBadProof, fault.Rejected, "Fix BMC_PASSWORD"},
		"no suite":     {payloadOpenReply, statusNoSuiteMatch, fault.Permanent, "refused cipher suites 17 and 3"},
		"forgetful":    {payloadRAKP2, statusBadSession, fault.Transient, "broke off 3 logins"},
	} {
		t.Run(name, func(t *testing.T) {
			_, c := connect(t, patient, hooks{reply: refuseWith(tc.kind, tc.status, 100)})
			requireFault(t, c, tc.fault, tc.text)
		})
	}
}

func TestNoFreeSessionIsRetried(t *testing.T) {
	t.Parallel()
	_, c := connect(t, patient, hooks{reply: refuseWith(payloadOpenReply, statusNoResources, 3)})
	requirePower(t, c, fleet.PowerOff)
	_, c = connect(t, brief, hooks{reply: refuseWith(payloadOpenReply, statusNoResources, 100)})
	requireFault(t, c, fault.Transient, "no free session")
}

func TestSuite3IsFoundAndRemembered(t *testing.T) {
	t.Parallel()
	for _, silent := range []bool{false, true} {
		f, c := connect(t, patient, hooks{
			drop: func(p packet) bool { return silent && p.kind == payloadOpen && p.payload[12] == 3 },
		})
		f.core.SetCipherSuites([]types.CipherSuiteID{types.CipherSuiteID3})
		requirePower(t, c, fleet.PowerOff)
		offers := len(f.received(payloadOpen))
		c.session.heard = time.Now().Add(-idleLimit)
		requirePower(t, c, fleet.PowerOff)
		assert.EqualValues(t, 1, f.received(payloadOpen)[offers][12], "suite 3 comes first the second time")
	}
}

func TestPinnedSuiteIsTheOnlyOneOffered(t *testing.T) {
	f := startFake(t, hooks{})
	f.core.SetCipherSuites([]types.CipherSuiteID{types.CipherSuiteID3})
	node := testNode(t, f.LocalAddr().String(), "admin", "secret", patient)
	node.BMC.Cipher = 17
	requireFault(t, testNetwork(t).Controller(node), fault.Permanent, "Fix bmc.cipher")
}

func TestSuite0IsNeverAccepted(t *testing.T) {
	f, c := connect(t, patient, hooks{reply: func(reply []byte) [][]byte {
		reply[16+16], reply[16+24], reply[16+32] = 0, 0, 0
		return [][]byte{reply}
	}})
	requireFault(t, c, fault.Permanent, "refused cipher suites")
	assert.Zero(t, f.logins())
}

func TestSilenceInALoginBacksOff(t *testing.T) {
	t.Parallel()
	for _, kind := range []byte{payloadRAKP1, payloadRAKP3} {
		f, c := connect(t, 2*brief, hooks{drop: func(p packet) bool { return p.kind == kind || p.kind == payloadCommand }})
		requireFault(t, c, fault.Transient, "the cause is unknown")
		f.set(hooks{})
		requireFault(t, c, fault.Transient, "the cause is unknown")
		assert.Equal(t, 1, f.logins())
		c.ResetAuth()
		requirePower(t, c, fleet.PowerOff)
	}
}

func TestBackOffDoublesAndEnds(t *testing.T) {
	var b loginGuard
	require.Error(t, b.backOff(errSilent))
	require.Error(t, b.check())
	b.until = time.Now().Add(-time.Second)
	require.NoError(t, b.check())
	require.Error(t, b.backOff(errSilent))
	assert.Equal(t, 2*firstBackOff, b.wait)
}

func TestDeadBMCCostsOneTimeoutAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	f, c := connect(t, 2*brief, hooks{drop: func(packet) bool { return true }})
	start := time.Now()
	requireFault(t, c, fault.Transient, "didn't answer within 2s")
	assert.Less(t, time.Since(start), 4*brief)
	f.set(hooks{})
	requirePower(t, c, fleet.PowerOff)
}

func TestLoginSurvivesABadLink(t *testing.T) {
	t.Parallel()
	loseAll := func(kind byte) hooks {
		return hooks{reply: func(reply []byte) [][]byte {
			return slices.DeleteFunc([][]byte{reply}, func(r []byte) bool { return kindOf(r) == kind })
		}}
	}
	seen := map[byte]bool{}
	for name, h := range map[string]hooks{
		"replies come thrice": {reply: func(r []byte) [][]byte { return [][]byte{r, r, r} }},
		"replies come cut":    {reply: func(r []byte) [][]byte { return [][]byte{r[:len(r)-1], r[:17], r[:3], r} }},
		"RAKP 4 never comes":  loseAll(payloadRAKP4),
		"each first reply is lost": {reply: func(r []byte) [][]byte {
			if !seen[kindOf(r)] {
				seen[kindOf(r)] = true
				return nil
			}
			return [][]byte{r}
		}},
		"replies come after the repeat": {delay: 600 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			f, c := connect(t, patient, h)
			requirePower(t, c, fleet.PowerOff)
			f.set(hooks{})
		})
	}
}

func TestForgottenSessionIsMadeAgain(t *testing.T) {
	t.Parallel()
	f, c := connect(t, 6*time.Second, hooks{})
	requirePower(t, c, fleet.PowerOff)
	require.NoError(t, f.core.Sessions.Close(c.session.theirs))
	require.NoError(t, c.SetPower(t.Context(), bmc.On))
	assert.Equal(t, 2, f.logins())
	requirePower(t, c, fleet.PowerOn)
}

func TestBadSettingsSendNothing(t *testing.T) {
	f := startFake(t, hooks{})
	address := f.LocalAddr().String()
	node := testNode(t, address, "admin", strings.Repeat("x", 21), patient)
	requireFault(t, testNetwork(t).Controller(node), fault.Permanent, "longer than IPMI's 20 bytes. Fix BMC_PASSWORD")
	node.BMC.User = strings.Repeat("u", 17)
	requireFault(t, testNetwork(t).Controller(node), fault.Permanent, "longer than IPMI's 16 bytes")
	node.BMC.Address = "redfish://" + address
	requireFault(t, testNetwork(t).Controller(node), fault.Permanent, "is not of the form")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := testNetwork(t).Controller(testNode(t, address, "admin", "secret", patient)).SetPower(ctx, bmc.On)
	require.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, f.received(payloadOpen))
}

func TestAProofThatIsRefusedOnceIsNoWrongPassword(t *testing.T) {
	f, c := connect(t, patient, hooks{reply: refuseWith(payloadRAKP4, statusBadProof, 1)})
	requirePower(t, c, fleet.PowerOff)
	assert.Equal(t, 2, f.logins())
}
