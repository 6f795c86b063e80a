package bmc

import (
	"context"
	"net"
	"time"

	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/protocol"
	"github.com/bougou/go-ipmi/pkg/types"
)

const (
	codeTimeout types.CompletionCode = 0xC3

	statusNoResources, statusBadRole = 0x01, 0x09
	optionBootTimer, keepOnTimeout   = 3, 0x08
	supermicro, supermicroDisk       = 10876, 0x24

	// moment stands for the half minute or minute that such things take on a real BMC.
	moment = time.Second
	// tooMany commands at once crash a fragile BMC. Fewer might be repeats of one.
	tooMany = 5
)

// quirks is the state that faults need. The BMC's mu guards it.
type quirks struct {
	heard        time.Time
	unanswered   int
	bootSet      time.Time
	timerStopped bool
}

// onPacket notes a packet, and brings the faults that depend on when it comes.
func (b *BMC) onPacket(packet []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forgetIdle()
	b.quirks.heard = time.Now()
	if b.faults[faultFragile] && signed(packet) {
		b.quirks.unanswered++
		if b.quirks.unanswered == tooMany {
			b.faults[faultDead] = true
		}
	}
}

func (b *BMC) forgetIdle() {
	if b.faults[faultForgetful] && time.Since(b.quirks.heard) > moment {
		for id := range b.sessions {
			_ = b.core.Sessions.Close(id) // it may have ended already
		}
	}
}

// refusesLogin answers a message of a login that a fault makes the BMC turn away.
func (w *faultyConn) refusesLogin(kind byte, payload []byte, from net.Addr) bool {
	b := w.bmc
	var status byte
	switch {
	case kind == uint8(types.PayloadTypeRmcpOpenSessionRequest) && b.has(faultOneSession) && b.Stats().OpenSessions > 0:
		status = statusNoResources
	case kind == payloadRAKP1 && b.has(faultStrictPrivilege) && len(payload) > 24:
		session, err := b.core.Sessions.Get(le.Uint32(payload[4:]))
		if err != nil {
			return false
		}
		session.ProcMu.Lock()
		defer session.ProcMu.Unlock()
		if byte(session.MaxPrivilege) == payload[24]&0x0F {
			return false
		}
		status = statusBadRole
	default:
		return false
	}
	_, _ = w.WriteTo(protocol.BuildRMCPPlusPacket(kind+1, 0, 0, 0, []byte{payload[0], status, 0, 0, 0, 0, 0, 0}), from)
	return true
}

// withQuirks brings the faults that change a command's answer.
func (b *BMC) withQuirks(next handlers.Handler) handlers.Handler {
	return handlers.HandlerFunc(func(ctx context.Context, h *handlers.HandlerContext, request []byte) ([]byte, types.CompletionCode, error) {
		if b.has(faultFragile) {
			time.Sleep(2 * time.Millisecond)
			b.mu.Lock()
			b.quirks.unanswered = 0
			b.mu.Unlock()
		}
		reply, code, err := next.Handle(ctx, h, request)
		if h.Command == types.CommandGetDeviceID && b.has(faultSupermicro) && len(reply) >= 9 {
			le.PutUint16(reply[6:], supermicro)
		}
		return reply, code, err
	})
}

// switchPower turns the machine on or off, now or in a moment. It needs b.power.
func (b *BMC) switchPower(change func()) {
	if !b.has(faultSlowPower) {
		change()
		return
	}
	time.AfterFunc(moment, func() {
		b.power.Lock()
		defer b.power.Unlock()
		if !b.closed {
			change()
		}
	})
}

func (b *BMC) setBootTimer(flags byte) types.CompletionCode {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.faults[faultFixedBootTimer] {
		return types.CodeParameterNotSupported
	}
	b.quirks.timerStopped = flags&keepOnTimeout != 0
	return types.CodeOK
}

// NextBoot returns the boot override as firmware would find it now: "", "pxe", "disk" or "bios".
func (b *BMC) NextBoot() (device string, uefi bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.override()
}

func (b *BMC) override() (device string, uefi bool) {
	lapsed := b.faults[faultBootLapses] && !b.quirks.timerStopped && time.Since(b.quirks.bootSet) > moment
	if b.boot[0]&flagValid == 0 || lapsed || b.faults[faultBootDropped] {
		return "", false
	}
	selector, uefi := b.boot[1]&0x3C, b.boot[0]&flagUEFI != 0
	device = bootDevices[selector]
	if b.faults[faultSupermicro] && uefi {
		if selector == supermicroDisk {
			return "disk", true
		} else if device == "disk" {
			return "", false
		}
	}
	return device, uefi
}
