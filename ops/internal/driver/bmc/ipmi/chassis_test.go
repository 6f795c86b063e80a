package ipmi

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	sentOff, sentOn, sentCycle, sentSoft = "00 02 00", "00 02 01", "00 02 02", "00 02 05"
	sentStatus, sentRaise                = "00 01", "06 3b 04"
)

// answer gives the commands that begin with prefix a code, so many times.
func answer(prefix string, code completion, times int, data ...byte) hooks {
	return hooks{answer: func(command string) (completion, []byte, bool) {
		if !strings.HasPrefix(command, prefix) || times == 0 {
			return 0, nil, false
		}
		times--
		return code, data, true
	}}
}

func TestPowerActions(t *testing.T) {
	f, c := connect(t, patient, hooks{})
	for _, action := range []bmc.Action{bmc.Soft, bmc.Cycle, bmc.Cycle, bmc.Soft, bmc.Off} {
		require.NoError(t, c.SetPower(t.Context(), action))
	}
	assert.Equal(t, []string{
		sentStatus, sentRaise, sentOn, sentStatus, sentCycle, sentStatus, sentSoft, sentOff,
	}, slices.Compact(f.log()))
	require.ErrorContains(t, c.SetPower(t.Context(), "warp"), `unknown power action "warp"`)
}

func TestRefusalMattersOnlyIfThePowerIsWrong(t *testing.T) {
	_, c := connect(t, patient, answer("00 02", 0xD5, -1))
	require.NoError(t, c.SetPower(t.Context(), bmc.Off))
	err := c.SetPower(t.Context(), bmc.On)
	require.ErrorContains(t, err, "refused to change the power: not possible in the present state (0xD5)")
	assert.Equal(t, fault.Permanent, fault.KindOf(err))
}

func TestBusyCodesAreRetried(t *testing.T) {
	t.Parallel()
	f, c := connect(t, patient, hooks{})
	for _, code := range []completion{codeBusy, codeTimeout, codeNoSpace, codeStarting} {
		f.set(answer(sentStatus, code, 2))
		requirePower(t, c, fleet.PowerOff)
	}
	_, c = connect(t, 2*brief, answer(sentStatus, codeBusy, -1))
	requireFault(t, c, fault.Transient, "too busy to report the power")
}

func TestCycleIsNeverRepeated(t *testing.T) {
	t.Parallel()
	var cycled bool
	lostReply := hooks{
		answer: func(command string) (completion, []byte, bool) {
			cycled = command == sentCycle
			return 0, nil, false
		},
		reply: func(r []byte) [][]byte { return slices.DeleteFunc([][]byte{r}, func([]byte) bool { return cycled }) },
	}
	for name, h := range map[string]hooks{"lost reply": lostReply, "time-out in the BMC": answer(sentCycle, codeTimeout, 1)} {
		t.Run(name, func(t *testing.T) {
			f, c := connect(t, 2*brief, h)
			require.NoError(t, c.SetPower(t.Context(), bmc.On))
			err := c.SetPower(t.Context(), bmc.Cycle)
			require.ErrorContains(t, err, "the outcome is unknown")
			assert.Equal(t, fault.Permanent, fault.KindOf(err))
			requirePower(t, c, fleet.PowerOn)
			assert.Equal(t, 1, f.count(sentCycle))
		})
	}
}

func TestCycleThatWasTurnedAwayIsSentAgain(t *testing.T) {
	f, c := connect(t, patient, answer(sentCycle, codeBusy, 1))
	require.NoError(t, c.SetPower(t.Context(), bmc.On))
	require.NoError(t, c.SetPower(t.Context(), bmc.Cycle))
	assert.Equal(t, 2, f.count(sentCycle))
}

func TestPrivilege(t *testing.T) {
	f, c := connect(t, patient, answer(sentStatus, codeNoPrivilege, 1))
	requirePower(t, c, fleet.PowerOff)
	assert.Contains(t, f.log(), sentRaise)

	_, c = connect(t, patient, answer(sentRaise, 0x81, -1))
	require.ErrorContains(t, c.SetPower(t.Context(), bmc.Off), "Fix bmc.privilege")
}

func TestSetBoot(t *testing.T) {
	supermicro := answer("06 01", codeOK, -1, 0x20, 1, 1, 0, 2, 0, 0x7C, 0x2A, 0, 0, 0)
	for name, tc := range map[string]struct {
		hooks  hooks
		uefi   bool
		device bmc.Device
		flags  string
	}{
		"network":            {hooks{}, true, bmc.PXE, "a0 04"},
		"network under BIOS": {hooks{}, false, bmc.PXE, "80 04"},
		"disk":               {hooks{}, true, bmc.Disk, "a0 08"},
		"setup":              {hooks{}, true, bmc.Setup, "a0 18"},
		"Supermicro":         {supermicro, true, bmc.Disk, "a0 24"},
		"Supermicro, BIOS":   {supermicro, false, bmc.Disk, "80 08"},
		"no timer option":    {answer("00 08 03", 0x80, -1), true, bmc.PXE, "a0 04"},
	} {
		t.Run(name, func(t *testing.T) {
			f, c := connect(t, patient, tc.hooks)
			c.uefi = tc.uefi
			require.NoError(t, c.SetBoot(t.Context(), tc.device))
			log := slices.Compact(f.log())
			assert.Equal(t, []string{"00 08 03 08", "00 08 05 " + tc.flags + " 00 00 00"}, log[len(log)-2:])
		})
	}
}

func TestIdentifyFallsBackToATimedLight(t *testing.T) {
	f, c := connect(t, patient, answer("00 04 ff 01", codeBadLength, -1))
	require.NoError(t, c.Identify(t.Context(), true))
	require.NoError(t, c.Identify(t.Context(), false))
	assert.Equal(t, []string{sentRaise, "00 04 ff 01", "00 04 ff", "00 04 00 00"}, slices.Compact(f.log()))
}
