//go:build peers

package bmc

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func ipmitool(t *testing.T, b *BMC, args ...string) (string, error) {
	t.Helper()
	program, err := exec.LookPath("ipmitool")
	require.NoError(t, err, "install it with: apt-get install ipmitool")
	login := []string{
		"-I", "lanplus", "-H", b.Addr().Addr().String(), "-p", strconv.Itoa(int(b.Addr().Port())), "-U", "admin", "-P", "secret",
	}
	out, err := exec.Command(program, append(login, args...)...).CombinedOutput()
	return string(out), err
}

func run(t *testing.T, b *BMC, args ...string) string {
	t.Helper()
	out, err := ipmitool(t, b, args...)
	require.NoError(t, err, out)
	return out
}

func TestPeerIpmitool(t *testing.T) {
	b := start(t)
	assert.Contains(t, run(t, b, "-C", "3", "power", "status"), "is off")
	run(t, b, "-C", "17", "power", "on")
	run(t, b, "power", "cycle")
	assert.Contains(t, run(t, b, "power", "status"), "is on")
	run(t, b, "power", "soft")
	assert.False(t, b.config.Machine.Powered())
	assert.Equal(t, Stats{Logins: 5, PowerOns: 1, PowerOffs: 1, Cycles: 1}, b.Stats())

	run(t, b, "chassis", "bootdev", "pxe", "options=efiboot")
	assert.Contains(t, run(t, b, "chassis", "bootparam", "get", "5"), "Force PXE")
	device, uefi := b.TakeBoot()
	assert.Equal(t, "pxe", device)
	assert.True(t, uefi)

	run(t, b, "chassis", "identify", "force")
	assert.True(t, b.Identifying())
	run(t, b, "chassis", "identify", "0")
	assert.False(t, b.Identifying())

	assert.Contains(t, run(t, b, "mc", "guid", "smbios"), b.config.UUID)
	assert.Regexp(t, "Product Serial +: LAB0001", run(t, b, "fru", "print", "0"))
}

func TestPeerIpmitoolMeetsTheFaults(t *testing.T) {
	b := start(t)
	for _, fault := range []string{faultPassword, faultSilentPassword, faultDead, faultCipher3, faultBusy} {
		failed := b.Stats().FailedLogins
		require.NoError(t, b.SetFault(fault, true))
		out, err := ipmitool(t, b, "-C", "17", "-N", "1", "-R", "1", "power", "status")
		require.Error(t, err, "%s: %s", fault, out)
		assert.Equal(t, fault == faultPassword || fault == faultSilentPassword, b.Stats().FailedLogins > failed, fault)
		require.NoError(t, b.SetFault(fault, false))
		run(t, b, "power", "on")
	}

	require.NoError(t, b.SetFault(faultIgnoreSoftOff, true))
	run(t, b, "power", "soft")
	assert.True(t, b.config.Machine.Powered())
}

func TestPeerIpmitoolReadsSensorsAndEvents(t *testing.T) {
	b := start(t)
	run(t, b, "power", "on")
	for _, fault := range []string{faultOverheat, faultSupply, faultMemory} {
		require.NoError(t, b.SetFault(fault, true))
	}
	sensors := run(t, b, "sdr", "elist")
	for _, want := range []string{
		`CPU Temp .* ucr .* 97 degrees C`, `Fan 1 .* ok .* 5400 RPM`, `12V .* 12.06 Volts`,
		`PSU 2 .* Presence detected, Failure detected`,
	} {
		assert.Regexp(t, want, sensors)
	}
	events := run(t, b, "sel", "elist")
	for _, want := range []string{
		`CPU Temp .* Upper Critical going high .* Reading 97 > Threshold 90`,
		`PSU 2 .* Failure detected`, `DIMM A1 .* Uncorrectable ECC`,
	} {
		assert.Regexp(t, want, events)
	}
}
