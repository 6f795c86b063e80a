package bmc

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/types"
)

const (
	faultDead           = "bmc-dead"
	faultOff            = "ipmi-off"
	faultPassword       = "bmc-password"
	faultSilentPassword = "bmc-silent-password"
	faultLossy          = "bmc-lossy"
	faultBusy           = "bmc-busy"
	faultCipher3        = "bmc-cipher3"
	faultIgnoreSoftOff  = "ignore-soft-off"

	faultLockOut         = "bmc-lock-out"
	faultNoLongPassword  = "bmc-no-long-password"
	faultPasswordDropped = "bmc-password-dropped"
	faultPasswordRefused = "bmc-password-refused"

	faultHung            = "bmc-hung"
	faultIgnoreReset     = "bmc-ignore-reset"
	faultIgnoreClear     = "bmc-ignore-clear"
	faultLateEvent       = "bmc-late-event"
	faultCipher0         = "bmc-cipher0"
	faultForgetful       = "bmc-forgetful"
	faultFragile         = "bmc-fragile"
	faultJumbled         = "bmc-jumbled"
	faultOneSession      = "bmc-one-session"
	faultShortPassword   = "bmc-short-password"
	faultShortReads      = "bmc-short-reads"
	faultStrictPrivilege = "bmc-strict-privilege"
	faultStuckSensor     = "bmc-stuck-sensor"
	faultSupermicro      = "bmc-supermicro"
	faultBootDropped     = "boot-dropped"
	faultFixedBootTimer  = "boot-fixed-timer"
	faultBootLapses      = "boot-lapses"
	faultMemory          = "memory-error"
	faultOverheat        = "overheat"
	faultSupply          = "psu-failed"
	faultSlowPower       = "slow-power"
	faultStrictPower     = "strict-power"
)

// Faults describes what SetFault can switch on, by name.
var Faults = map[string]string{
	faultDead:           "the BMC answers nothing, and forgets its sessions",
	faultOff:            "the BMC answers no IPMI, though Redfish works",
	faultPassword:       "the BMC's password changes, and its sessions end",
	faultSilentPassword: "the BMC's sessions end, and it meets every login with silence",
	faultLossy:          "the BMC's link loses one packet in five, and repeats, reorders and damages others",
	faultBusy:           "the BMC answers two commands in three with \"busy\"",
	faultCipher3:        "the BMC refuses cipher suite 17, as older ones do",
	faultIgnoreSoftOff:  "the machine ignores a request to shut down",

	faultLockOut:         "the BMC refuses every login after three failed ones in a row, until this is switched off",
	faultNoLongPassword:  "the BMC refuses IPMI's 20-byte form of a new password",
	faultPasswordDropped: "the BMC says yes to a new password, and keeps the old one",
	faultPasswordRefused: "the BMC refuses a new password, as for a rule that it doesn't publish",

	faultHung:            "the BMC answers nothing over the network, until its host restarts it",
	faultIgnoreClear:     "the BMC takes the command to clear its log, and keeps the log",
	faultIgnoreReset:     "the BMC takes the command to restart, and never goes away",
	faultLateEvent:       "the BMC logs a memory error just before the next command to clear its log",
	faultCipher0:         "the BMC offers only cipher suite 0, which checks no password",
	faultForgetful:       "the BMC drops its sessions after a second of silence",
	faultFragile:         "the BMC crashes if several commands come at once, until this is switched off",
	faultJumbled:         "requests to the BMC arrive twice, out of order, or behind a damaged copy",
	faultOneSession:      "the BMC has room for one session",
	faultShortPassword:   "the BMC holds only the first 16 bytes of its password",
	faultShortReads:      "the BMC gives sensor records in small pieces, and keeps cancelling their reservation",
	faultStrictPrivilege: "the BMC refuses a login whose two stages ask for different privileges",
	faultStuckSensor:     "reading the sensor Fan 1 times out inside the BMC",
	faultSupermicro:      "the BMC is a Supermicro, which under UEFI knows the disk only by its own code",
	faultBootDropped:     "the BMC takes a boot override and reads it back, but the machine ignores it",
	faultFixedBootTimer:  "the BMC refuses to stop the timer of a boot override",
	faultBootLapses:      "a boot override lapses after a second, unless its timer is stopped",
	faultMemory:          "the BMC logs an uncorrectable memory error, which no sensor shows",
	faultOverheat:        "the sensor CPU Temp is above its critical limit, and the BMC logs that",
	faultSupply:          "the second power supply fails, and the BMC logs that",
	faultSlowPower:       "the power changes a second after the BMC has said yes",
	faultStrictPower:     "the BMC refuses to switch the machine to the state that it is in",
}

// SetFault switches one of Faults on or off.
func (b *BMC) SetFault(name string, on bool) error {
	if _, ok := Faults[name]; !ok {
		return fmt.Errorf("unknown BMC fault %q; there are %s", name,
			strings.Join(slices.Sorted(maps.Keys(Faults)), ", "))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.faults[name] != on {
		b.health.logFault(name, on)
	}
	b.faults[name] = on
	if on && (name == faultDead || name == faultPassword || name == faultSilentPassword) {
		for id := range b.sessions {
			_ = b.core.Sessions.Close(id) // it may have ended already
		}
	}
	switch name {
	case faultBusy:
		b.commands = 0
	case faultFragile:
		if b.quirks.unanswered >= tooMany {
			b.faults[faultDead] = false
		}
		b.quirks.unanswered = 0
	case faultCipher3, faultCipher0:
		var suites []types.CipherSuiteID
		if b.faults[faultCipher0] {
			suites = append(suites, types.CipherSuiteID0)
		} else if b.faults[faultCipher3] {
			suites = append(suites, types.CipherSuiteID3)
		}
		b.core.SetCipherSuites(suites)
	case faultLockOut:
		b.config.Account.ClearFailures()
	}
	return nil
}

func (b *BMC) has(fault string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.faults[fault]
}

func (b *BMC) whenBusy(next handlers.Handler) handlers.Handler {
	return handlers.HandlerFunc(func(ctx context.Context, h *handlers.HandlerContext, request []byte) ([]byte, types.CompletionCode, error) {
		if h.Session != nil && h.Command != types.CommandCloseSession {
			// A time-out would leave open whether the power was changed.
			if code := b.busy(); code == codeTimeout && h.Command == types.CommandChassisControl {
				return nil, types.CodeNodeBusy, nil
			} else if code != types.CodeOK {
				return nil, code, nil
			}
		}
		return next.Handle(ctx, h, request)
	})
}

// busy takes turns among the codes that mean "try again".
func (b *BMC) busy() types.CompletionCode {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.commands++
	if !b.faults[faultBusy] || b.commands%3 == 0 {
		return types.CodeOK
	}
	return []types.CompletionCode{0xD2, types.CodeNodeBusy, codeTimeout, 0xC4}[b.commands%4]
}
