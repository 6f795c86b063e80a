package ipmi

import (
	"slices"
	"testing"

	"github.com/bougou/go-ipmi/pkg/protocol"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

func TestWindow(t *testing.T) {
	var w window
	for i, step := range []struct {
		sequence uint32
		want     bool
	}{
		{0xFFFFFFFE, true}, {0xFFFFFFFE, false}, {2, true}, {0xFFFFFFFF, true}, {0xFFFFFFFE, false},
		{100, true}, {69, true}, {69, false}, {68, false}, {2, false},
	} {
		assert.Equal(t, step.want, w.accept(step.sequence), "step %d", i)
	}
}

func TestOnlyTheGenuineReplyIsBelieved(t *testing.T) {
	var old []byte
	f, c := connect(t, patient, hooks{reply: func(r []byte) [][]byte {
		old = r
		return [][]byte{r}
	}})
	requirePower(t, c, fleet.PowerOff)
	f.mu.Lock()
	off := old
	f.mu.Unlock()
	require.NoError(t, c.SetPower(t.Context(), bmc.On))

	// The next request has the serial number of the one that was answered "off".
	s := c.session
	s.serial = 0
	says := func(cmd command, serial byte) []byte {
		return protocol.BuildIPMIResponse(cmd.netFn, cmd.code, serial, 0, []byte{0, 0, 0})
	}
	lies := [][]byte{
		off,
		protocol.BuildRMCPPlusPacket(payloadCommand, 0, s.ours, 10, says(chassisStatus, 1)),
		newKeys(suite17, []byte("other")).seal(payloadCommand, s.ours, 11, says(chassisStatus, 1)),
		s.keys.seal(payloadCommand, s.ours+1, 12, says(chassisStatus, 1)),
		s.keys.seal(payloadCommand, s.ours, 13, says(chassisStatus, 2)),
		s.keys.seal(payloadCommand, s.ours, 14, says(changePower, 1)),
		s.keys.sign(protocol.BuildRMCPPlusPacket(payloadCommand, flagSigned|flagEncrypted, s.ours, 15, make([]byte, 33))),
	}
	f.set(hooks{reply: func(r []byte) [][]byte { return append(slices.Clone(lies), r) }})
	requirePower(t, c, fleet.PowerOn)
	f.set(hooks{})
}

func FuzzPacket(f *testing.F) {
	k := newKeys(suite3, []byte("key"))
	f.Add(k.seal(payloadCommand, 1, 1, protocol.BuildIPMIResponse(0, 1, 1, 0, []byte{1})))
	f.Add(protocol.BuildRMCPPlusPacket(payloadCommand, flagSigned|flagEncrypted, 1, 1, make([]byte, 32)))
	f.Add(plainPacket(payloadOpenReply, []byte{1, 0x11}))
	f.Fuzz(func(t *testing.T, data []byte) {
		// Signing it too lets the fuzzer past the signature check.
		for _, raw := range [][]byte{data, k.sign(append(slices.Clone(data), 0, 0))} {
			if p, ok := parsePacket(raw); ok {
				_, _, _ = (&handshake{ours: 1}).reply(p, p.kind)
				message, _ := (&session{keys: k, ours: p.session}).receive(p)
				_, _, _ = decodeReply(message, chassisStatus, 1)
			}
		}
		if len(data) < 1000 {
			p, _ := parsePacket(k.seal(payloadCommand, 1, 1, data))
			got, ok := k.open(p)
			require.True(t, ok)
			require.Equal(t, string(data), string(got))
		}
	})
}
