package ipmi

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/bougou/go-ipmi/pkg/protocol"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// echo is a socket whose peer answers at once, by a function.
type echo struct {
	net.PacketConn
	socket *socket
	answer func(request packet) []byte
}

func (e *echo) WriteTo(datagram []byte, to net.Addr) (int, error) {
	request, _ := parsePacket(datagram)
	for _, inbox := range e.socket.inboxes[addrPort(to)] {
		inbox <- e.answer(request)
	}
	return len(datagram), nil
}

func echoLink(answer func(request packet) []byte) *transport {
	e := &echo{answer: answer}
	e.socket = &socket{conn: e, broken: make(chan struct{}), inboxes: map[netip.AddrPort][]chan []byte{}}
	return newTransport(e.socket, netip.MustParseAddrPort("127.0.0.1:9"), time.Hour)
}

// FuzzHandshake gives each stage of a login a reply that bears the right tag and session.
func FuzzHandshake(f *testing.F) {
	f.Add(byte(0), make([]byte, 36))
	f.Add(byte(1), make([]byte, 72))
	f.Add(byte(2), make([]byte, 24))
	f.Add(byte(2), []byte{0, 0x0F})
	f.Fuzz(func(t *testing.T, stage byte, data []byte) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		h := &handshake{user: "admin", password: []byte("secret"), suite: suite17, ours: 1}
		h.transport = echoLink(func(request packet) []byte {
			reply := bytes.Clone(data[:min(len(data), 1000)])
			copy(reply, request.payload[:1])
			copy(reply[min(4, len(reply)):], le.AppendUint32(nil, h.ours))
			return plainPacket(request.kind+1, reply)
		})
		switch stage % 3 {
		case 0:
			if h.open(ctx, []*suite{suite17}) == nil {
				require.Same(t, suite17, h.suite)
			}
		case 1:
			require.Error(t, h.challenge(ctx), "it proved a password that it doesn't know")
		case 2:
			_, err := h.prove(ctx)
			require.Error(t, err, "it proved a key that it doesn't know")
		}
	})
}

// FuzzReplies answers a call's commands from a script, in which each reply is a length, a code and data.
func FuzzReplies(f *testing.F) {
	script := func(replies ...[]byte) (out []byte) {
		for _, r := range replies {
			out = append(append(out, byte(len(r)+1), 0), r...)
		}
		return out
	}
	info, last := append([]byte{0x51, 2}, make([]byte, 12)...), []byte{0xFF, 0xFF}
	record := thermometers(1)[0]
	f.Add(byte(0), script(info, []byte{1, 0}, append(last, record...), []byte{9, 0xC0, 0x10}, []byte{0x3F, 1, 2, 3, 4, 5, 6}))
	f.Add(byte(0), script(info, []byte{1, 0}, last, append(last, record[:5]...),
		append(last, record[5:37]...), append(last, record[37:]...)))
	event := append(last, 2, 0, 2, 0, 0, 0, 0x60, 0x20, 0, 4, 1, 0, 1, 0x59, 95, 90)
	f.Add(byte(1), script(info, event, event, event, info))
	fru := append([]byte{0}, packFRU(f, "P1", "C1", "B1")...)
	f.Add(byte(2), script(fru))
	f.Add(byte(3), script(make([]byte, 16), fru))
	f.Add(byte(4), script([]byte{1}))
	f.Add(byte(5), script(make([]byte, 11), nil, nil))
	node := testNode(f, "127.0.0.1:9", "admin", "secret", patient)
	f.Fuzz(func(t *testing.T, call byte, data []byte) {
		c := newController(t.Context(), nil, node)
		s := &session{keys: newKeys(suite3, []byte("key")), ours: 1, heard: time.Now(), raised: true}
		s.transport = echoLink(func(request packet) []byte {
			m, _ := s.keys.open(request)
			reply := []byte{byte(codeUnknownCommand)}
			if len(data) > 1 {
				size := min(max(1, int(data[0])), len(data)-1)
				reply, data = bytes.Clone(data[1:1+size]), data[1+size:]
			}
			if code := completion(reply[0]); code.busy() || code == codeFRUBusy || code == codeCancelled {
				reply[0] = byte(codeTooMuch) // these only make it wait
			}
			return s.keys.seal(payloadCommand, 1, s.sequence,
				protocol.BuildIPMIResponse(m[1]>>2, m[5], m[4]>>2, reply[0], reply[1:]))
		})
		c.session = s
		var err error
		switch ctx := t.Context(); call % 6 {
		case 0:
			_, err = c.Sensors(ctx)
		case 1:
			_, err = c.Events(ctx, 1)
		case 2:
			_, err = c.Product(ctx)
		case 3:
			_, err = c.Identity(ctx)
		case 4:
			_, err = c.Power(ctx)
		case 5:
			err = c.SetBoot(ctx, bmc.Disk)
		}
		if err != nil {
			require.ErrorContains(t, err, "BMC 127.0.0.1:9")
			require.NotContains(t, err.Error(), "didn't answer")
		}
	})
}
