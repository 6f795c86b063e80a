package bmc

import (
	"crypto/sha256"
	"math/rand/v2"
	"slices"
	"sync"
)

// noise is a bad link. The same seed gives the same run of luck.
type noise struct {
	mu   sync.Mutex
	rand *rand.Rand
	held func() // sends a packet that the next one will overtake
}

func newNoise(seed string) *noise {
	return &noise{rand: rand.New(rand.NewChaCha8(sha256.Sum256([]byte(seed))))}
}

// loses decides the fate of a request.
func (n *noise) loses() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.rand.IntN(100) < 20
}

// carry passes a packet to send: never, once, twice, late, or behind a damaged copy. Each mishap befalls one in five.
func (n *noise) carry(packet []byte, send func([]byte)) { n.pass(packet, send, 0) }

// carryWithoutLoss is carry, except that every packet arrives on time at least once.
func (n *noise) carryWithoutLoss(packet []byte, send func([]byte)) { n.pass(packet, send, 25) }

func (n *noise) pass(packet []byte, send func([]byte), leastLuck int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	late := n.held
	n.held = nil
	switch luck := leastLuck + n.rand.IntN(100-leastLuck); {
	case luck < 20:
	case luck < 25:
		packet = slices.Clone(packet)
		n.held = func() { send(packet) }
	case luck < 40:
		packet = slices.Clone(packet)
		n.held = func() { send(packet) }
		send(packet)
	case luck < 60:
		send(packet)
		send(packet)
	case luck < 80:
		send(n.damage(packet))
		send(packet)
	default:
		send(packet)
	}
	if late != nil {
		late()
	}
}

// damage flips a bit of a signed packet, and cuts any other short. A flipped bit in a login could not
// be told from a wrong password; on a real link, UDP's checksum stops it.
func (n *noise) damage(packet []byte) []byte {
	at := n.rand.IntN(len(packet))
	if !signed(packet) {
		return packet[:at]
	}
	packet = slices.Clone(packet)
	// The signature leaves out RMCP's header. Damage there would give a second valid packet,
	// and the command would run twice.
	const rmcpHeader = 4
	packet[max(at, rmcpHeader)] ^= 1 << n.rand.IntN(8)
	return packet
}
