package ipmi

import (
	"context"
	"time"
)

// idleLimit is below the 30 to 60 s after which BMCs drop a session.
const idleLimit = 25 * time.Second

// session is a login to a BMC.
type session struct {
	transport    *transport
	keys         keys
	ours, theirs uint32 // each end's ID for it
	sequence     uint32 // of the last packet sent
	serial       byte   // of the last request
	window       window
	heard        time.Time

	raised   bool // above a user's privilege, where it starts
	identity *knownIdentity
}

func (s *session) usable() bool {
	// A laptop's sleep stops the monotonic clock, but not the BMC's.
	idle := max(time.Since(s.heard), time.Since(s.heard.Round(0)))
	return idle < idleLimit && !s.transport.socket.isBroken()
}

// send gives every packet a new number, even one that repeats another: BMCs drop a number they have seen.
func (s *session) send(kind byte, payload []byte) {
	s.sequence++
	s.transport.send(s.keys.seal(kind, s.theirs, s.sequence, payload))
}

// receive returns the payload of a packet that is this session's, genuine and new.
func (s *session) receive(p packet) ([]byte, bool) {
	if p.session != s.ours {
		return nil, false
	}
	payload, ok := s.keys.open(p)
	if !ok || !s.window.accept(p.sequence) {
		return nil, false
	}
	s.heard = time.Now()
	return payload, true
}

func (s *session) nextRequest(cmd command, data []byte) []byte {
	s.serial = (s.serial + 1) & 0x3F
	return encodeRequest(cmd, s.serial, data)
}

// ask sends a command and returns its reply. See transport.exchange for tries.
func (s *session) ask(
	ctx context.Context, tries int, cmd command, data []byte,
) (code completion, reply []byte, err error) {
	request := s.nextRequest(cmd, data)
	err = s.transport.exchange(ctx, tries, func(try int) {
		if try == 0 || !cmd.once {
			s.send(payloadCommand, request)
		}
	}, func(p packet) bool {
		message, ok := s.receive(p)
		ok = ok && p.kind == payloadCommand
		if ok {
			code, reply, ok = decodeReply(message, cmd, s.serial)
		}
		return ok
	})
	return code, reply, err
}

// close frees the session's slot on the BMC. If the first reply is lost there will be no other, so it
// tries only a few times.
func (s *session) close(ctx context.Context) {
	t := s.transport
	t.first, t.longest, t.minWait, t.expected = closeTimeout/8, closeTimeout/8, 0, 0
	for try := 0; ; try++ {
		code, _, err := s.ask(ctx, 4, closeSession, le.AppendUint32(nil, s.theirs))
		if err != nil || !code.busy() || !pause(ctx, try) {
			return
		}
	}
}

// abandon is close without the wait, for a session that is probably gone.
func (s *session) abandon() {
	s.send(payloadCommand, s.nextRequest(closeSession, le.AppendUint32(nil, s.theirs)))
}

// window rejects replayed packets: it accepts each sequence number once, and none that is far behind the highest.
type window struct {
	highest uint32
	seen    uint32 // bit n stands for highest-n
}

func (w *window) accept(sequence uint32) bool {
	if ahead := sequence - w.highest; w.seen == 0 || int32(ahead) > 0 {
		w.highest, w.seen = sequence, w.seen<<ahead|1
		return true
	}
	bit := uint32(1) << (w.highest - sequence)
	if bit == 0 || w.seen&bit != 0 {
		return false
	}
	w.seen |= bit
	return true
}
