package bmc

import (
	"context"
	"encoding/binary"
	"net"
	"slices"

	ipmi "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/protocol"
	"github.com/bougou/go-ipmi/pkg/types"
)

const (
	payloadRAKP1 = uint8(types.PayloadTypeRAKPMessage1)
	payloadRAKP3 = uint8(types.PayloadTypeRAKPMessage3)
	payloadRAKP4 = uint8(types.PayloadTypeRAKPMessage4)

	statusBadProof = 0x0F
	replayWindow   = 32
)

// faultyConn stands between the socket and go-ipmi's server. It brings the faults of the link, counts
// logins, and drops replayed commands, which real BMCs do and that server doesn't.
type faultyConn struct {
	net.PacketConn
	bmc   *BMC
	noise *noise

	// Only the server's read loop touches these.
	recent []string // the latest signed packets
	failed uint32   // the last session whose login failed
	jumble *noise
	queue  []arrival
}

type arrival struct {
	packet []byte
	from   net.Addr
}

func (w *faultyConn) ReadFrom(buf []byte) (int, net.Addr, error) {
	for {
		n, from, err := w.receive(buf)
		if err != nil || w.admit(buf[:n], from) {
			return n, from, err
		}
	}
}

// receive returns the next request as the link delivers it.
func (w *faultyConn) receive(buf []byte) (int, net.Addr, error) {
	if len(w.queue) == 0 {
		n, from, err := w.PacketConn.ReadFrom(buf)
		if err != nil || n == 0 || !w.bmc.has(faultJumbled) {
			return n, from, err
		}
		w.jumble.carryWithoutLoss(buf[:n], func(p []byte) { w.queue = append(w.queue, arrival{slices.Clone(p), from}) })
	}
	next := w.queue[0]
	w.queue = w.queue[1:]
	return copy(buf, next.packet), next.from, nil
}

func (w *faultyConn) WriteTo(packet []byte, to net.Addr) (int, error) {
	send := func(p []byte) { _, _ = w.PacketConn.WriteTo(p, to) }
	switch {
	case w.bmc.away():
	case w.bmc.has(faultLossy):
		w.noise.carry(packet, send)
	default:
		send(packet)
	}
	return len(packet), nil
}

// admit reports whether the server should see the packet.
func (w *faultyConn) admit(packet []byte, from net.Addr) bool {
	if w.bmc.away() || w.bmc.has(faultOff) || w.bmc.has(faultLossy) && w.noise.loses() {
		return false
	}
	w.bmc.onPacket(packet)
	_, _, kind, _, payload, ok := protocol.ParseRMCPPlusHeader(packet)
	switch {
	case !ok || packet[4] != 0x06:
		return true
	case signed(packet):
		return w.fresh(string(packet))
	case len(payload) < 8:
		return true
	}
	id := binary.LittleEndian.Uint32(payload[4:])
	if kind == payloadRAKP1 {
		w.bmc.loadPassword()
	}
	switch {
	case w.refusesLogin(kind, payload, from):
		return false
	case kind == payloadRAKP1 && (w.bmc.has(faultPassword) || w.bmc.has(faultSilentPassword)):
		// The login is bound to fail, and not every client would say so.
		w.fail(id)
		return !w.bmc.has(faultSilentPassword)
	case kind == payloadRAKP3:
		reply := w.finishLogin(id, slices.Clone(payload))
		_, _ = w.WriteTo(protocol.BuildRMCPPlusPacket(payloadRAKP4, 0, 0, 0, reply), from)
		return false
	}
	return true
}

func (w *faultyConn) fresh(packet string) bool {
	if slices.Contains(w.recent, packet) {
		return false
	}
	w.recent = append(w.recent[max(0, len(w.recent)-replayWindow):], packet)
	return true
}

func signed(packet []byte) bool {
	return len(packet) > 5 && packet[4] == 0x06 && packet[5]&types.PayloadFlagAuthenticated != 0
}

// finishLogin answers RAKP message 3, in which a client gives its proof or says that ours was wrong.
func (w *faultyConn) finishLogin(id uint32, request []byte) []byte {
	b := w.bmc
	session, unknown := b.core.Sessions.Get(id)
	reply, _ := handlers.HandleRAKP3(context.Background(), b.core, request) // the reply's status tells of any failure
	switch {
	case unknown != nil:
	case reply[1] == 0:
		// A session starts as a plain user's, whatever it may rise to.
		session.ProcMu.Lock()
		session.PrivilegeLevel = min(session.MaxPrivilege, ipmi.PrivilegeLevelUser)
		session.ProcMu.Unlock()
		b.mu.Lock()
		defer b.mu.Unlock()
		b.pruneSessions()
		if !b.sessions[id] {
			b.sessions[id] = true
			b.stats.Logins++
			b.config.Account.ClearFailures()
		}
	case request[1] == 0 || request[1] == statusBadProof:
		w.fail(id)
	}
	return reply
}

// fail counts a login as failed, once.
func (w *faultyConn) fail(id uint32) {
	if w.failed != id {
		w.failed = id
		w.bmc.count(&w.bmc.stats.FailedLogins)
		w.bmc.config.Account.NoteFailure()
	}
}
