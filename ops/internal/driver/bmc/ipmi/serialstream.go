package ipmi

const (
	// A packet of Serial over LAN starts with its number, the number that it acknowledges, how many
	// characters of that one were taken, and a status.
	serialHeader = 4

	serialRefused     = 0x40
	serialUnavailable = 0x20 // the machine is off, or the port is lent to something else
	serialClosing     = 0x10
)

// stream is the state of Serial over LAN, with no I/O. Each side has one packet under way at most,
// numbered from 1 to 15 and round again, and repeats it until it is acknowledged.
type stream struct {
	chunk int // the most characters in a packet of ours

	last, lastSize byte   // of the BMC's latest packet with a number
	lastAt         uint32 // the session's number for it

	unsent []byte // starts with what is under way
	number byte
	flying int    // how many characters are under way
	sentAt uint32 // the session's number for the last packet heard before they left
}

// receiveResult is what follows from one packet.
type receiveResult struct {
	data    []byte // new output
	ack     []byte // to be sent
	settled bool   // our packet has been answered
	stalled bool   // and the BMC wants no more for now
	closing bool
}

// receive takes a payload, and the session's number for its packet. Without room, output is left for
// the BMC to send again.
func (s *stream) receive(payload []byte, at uint32, room bool) (a receiveResult) {
	if len(payload) < serialHeader {
		return a
	}
	number, acked, taken, status := payload[0]&0x0F, payload[1]&0x0F, int(payload[2]), payload[3]
	a.closing = status&serialClosing != 0

	if s.flying > 0 && acked == s.number && after(at, s.sentAt) {
		refused := status&serialRefused != 0
		switch {
		case refused && status&serialUnavailable != 0:
			taken = len(s.unsent) // keys for a machine that is off must not reach its next boot
		case !refused && taken == 0, taken > s.flying:
			taken = s.flying // some BMCs don't count
		}
		s.unsent, s.flying = s.unsent[taken:], 0
		a.settled, a.stalled = true, refused
	}

	switch {
	case number == 0, s.last != 0 && !after(at, s.lastAt):
		// Four bits can't tell a late repeat from a new packet, but the session's numbers can.
		return a
	case number == s.last:
		// A resent packet may carry more data than the original. If we acknowledge the original count again, the BMC
		// sends the rest in its next packet.
	case !room:
		return a
	default:
		a.data = payload[serialHeader:min(len(payload), serialHeader+0xFF)]
		s.last, s.lastSize = number, byte(len(a.data))
	}
	s.lastAt, a.ack = at, []byte{0, s.last, s.lastSize, 0}
	return a
}

// packet returns the one under way, or else the next, or nil. heard is the session's highest number so far.
func (s *stream) packet(heard uint32) []byte {
	if len(s.unsent) == 0 {
		return nil
	}
	if s.flying == 0 {
		s.number, s.flying, s.sentAt = s.number%15+1, min(len(s.unsent), s.chunk), heard
	}
	return append([]byte{s.number, 0, 0, 0}, s.unsent[:s.flying]...)
}

func after(a, b uint32) bool { return int32(a-b) > 0 }
