package bmc

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	ipmi "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/types"
)

const (
	faultDead           = "bmc-dead"
	faultPassword       = "bmc-password"
	faultSilentPassword = "bmc-silent-password"
	faultLossy          = "bmc-lossy"
	faultBusy           = "bmc-busy"
	faultCipher3        = "bmc-cipher3"
	faultIgnoreSoftOff  = "ignore-soft-off"
)

// Faults describes what SetFault can switch on, by name.
var Faults = map[string]string{
	faultDead:           "the BMC answers nothing, and forgets its sessions",
	faultPassword:       "the BMC's password changes, and its sessions end",
	faultSilentPassword: "the BMC's sessions end, and it meets every login with silence",
	faultLossy:          "the BMC's link loses one packet in five, and repeats, reorders and damages others",
	faultBusy:           "the BMC answers two commands in three with \"busy\"",
	faultCipher3:        "the BMC refuses cipher suite 17, as older ones do",
	faultIgnoreSoftOff:  "the machine ignores a request to shut down",
}

// SetFault switches one of Faults on or off.
func (b *BMC) SetFault(name string, on bool) error {
	if _, ok := Faults[name]; !ok {
		return fmt.Errorf("unknown BMC fault %q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(Faults)), ", "))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faults[name] = on
	if on && (name == faultDead || name == faultPassword || name == faultSilentPassword) {
		for id := range b.sessions {
			_ = b.core.Sessions.Close(id) // it may have ended already
		}
	}
	switch name {
	case faultBusy:
		b.commands = 0
	case faultCipher3:
		var suites []types.CipherSuiteID
		if on {
			suites = append(suites, types.CipherSuiteID3)
		}
		b.core.SetCipherSuites(suites)
	case faultPassword:
		password := []byte(b.config.Password)
		if on {
			sum := sha256.Sum256(password)
			password = sum[:ipmi.MaxPasswordLen]
		}
		return b.core.Users.Update(userSlot, func(u *ipmi.User) error {
			u.SetPassword(password)
			return nil
		})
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
		if h.Session != nil && h.Command != types.CommandCloseSession && b.busy() {
			return nil, types.CodeNodeBusy, nil
		}
		return next.Handle(ctx, h, request)
	})
}

func (b *BMC) busy() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.commands++
	return b.faults[faultBusy] && b.commands%3 != 0
}
