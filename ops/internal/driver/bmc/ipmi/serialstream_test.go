package ipmi

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOutputIsDeliveredOnce(t *testing.T) {
	var s stream
	for _, c := range []struct {
		why       string
		payload   string
		at        uint32
		full      bool
		data, ack string
	}{
		{why: "new", payload: "\x01\x00\x00\x00ab", at: 10, data: "ab", ack: "\x00\x01\x02\x00"},
		{why: "a repeat that has grown", payload: "\x01\x00\x00\x00abcd", at: 11, ack: "\x00\x01\x02\x00"},
		{why: "no room", payload: "\x02\x00\x00\x00cd", at: 13, full: true},
		{why: "its rest", payload: "\x02\x00\x00\x00cd", at: 14, data: "cd", ack: "\x00\x02\x02\x00"},
		{why: "a late repeat", payload: "\x01\x00\x00\x00abcd", at: 12},
		{why: "only an acknowledgement", payload: "\x00\x01\x00\x00", at: 15},
		{why: "too short", payload: "\x03\x00\x00", at: 16},
		{why: "after one that the BMC gave up", payload: "\x04\x00\x00\x08ef", at: 17, data: "ef", ack: "\x00\x04\x02\x00"},
	} {
		a := s.receive([]byte(c.payload), c.at, !c.full)
		assert.Equal(t, c.data, string(a.data), c.why)
		assert.Equal(t, c.ack, string(a.ack), c.why)
	}
}

func TestInputGoesOnFromWhatTheBMCTook(t *testing.T) {
	for why, c := range map[string]struct {
		answer string
		at     uint32
		next   string
	}{
		"all":              {"\x00\x01\x04\x00", 6, "\x02\x00\x00\x00ef"},
		"a part":           {"\x00\x01\x01\x40", 6, "\x02\x00\x00\x00bcde"},
		"none":             {"\x00\x01\x00\x40", 6, "\x02\x00\x00\x00abcd"},
		"it doesn't count": {"\x00\x01\x00\x00", 6, "\x02\x00\x00\x00ef"},
		"too many":         {"\x00\x01\xff\x00", 6, "\x02\x00\x00\x00ef"},
		"another number":   {"\x00\x02\x04\x00", 6, "\x01\x00\x00\x00abcd"},
		"an earlier round": {"\x00\x01\x04\x00", 4, "\x01\x00\x00\x00abcd"},
		"machine is off":   {"\x00\x01\x00\x60", 6, ""},
	} {
		s := stream{chunk: 4, unsent: []byte("abcdef")}
		require.Equal(t, "\x01\x00\x00\x00abcd", string(s.packet(5)))
		s.receive([]byte(c.answer), c.at, true)
		assert.Equal(t, c.next, string(s.packet(6)), why)
	}
}

// FuzzSerial reads packets, each behind a byte for its length and one for its place in the session.
func FuzzSerial(f *testing.F) {
	f.Add([]byte("\x06\x01\x01\x01\x02\x00ab\x04\x02\x00\x02\x00\x60\x06\x01\x01\x00\x00\x10ab"))
	f.Add([]byte("\x0c\x00\x00\x00\x00\x00\xff\x00\xff\x00\x6f\x02\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		chunk, err := (&controller{}).serialPacketSize(data)
		if err != nil {
			chunk = safeChunk
		}
		s := stream{chunk: chunk, unsent: make([]byte, 600)}
		for len(data) >= 2 {
			if packet := s.packet(0); packet != nil {
				require.True(t, len(packet) > serialHeader && len(packet) <= 0xFF && packet[0] >= 1 && packet[0] <= 15)
			}
			size, at := min(int(data[0]), len(data)-2), uint32(data[1])
			payload := data[2:][:size]
			data = data[2+size:]
			if a := s.receive(payload, at, true); len(a.data) > 0 {
				require.Equal(t, []byte{0, payload[0] & 0x0F, byte(len(a.data)), 0}, a.ack)
				require.Empty(t, s.receive(payload, at+1, true).data, "a repeat was delivered")
			}
		}
	})
}
