package ipmi

import (
	"encoding/binary"

	"github.com/bougou/go-ipmi/pkg/protocol"
)

// The kinds of payload, and the flags that go with them.
const (
	payloadCommand   = 0x00
	payloadOpen      = 0x10
	payloadOpenReply = 0x11
	payloadRAKP1     = 0x12
	payloadRAKP2     = 0x13
	payloadRAKP3     = 0x14
	payloadRAKP4     = 0x15

	flagSigned    = 0x40
	flagEncrypted = 0x80
)

const (
	rmcpHeaderSize = 4
	classIPMI      = 0x07
	formatRMCPPlus = 0x06
)

var le = binary.LittleEndian

// packet is an RMCP+ datagram, not yet verified.
type packet struct {
	raw, payload      []byte
	kind, flags       byte
	session, sequence uint32
}

func parsePacket(raw []byte) (packet, bool) {
	// go-ipmi's parser adds to the length in 16 bits, so it must not see a longer datagram.
	if len(raw) > 0xFFFF {
		return packet{}, false
	}
	session, sequence, kind, flags, payload, ok := protocol.ParseRMCPPlusHeader(raw)
	if !ok || raw[3] != classIPMI || raw[4] != formatRMCPPlus {
		return packet{}, false
	}
	return packet{raw: raw, payload: payload, kind: kind, flags: flags, session: session, sequence: sequence}, true
}

// plainPacket frames a message of the login, which has no keys yet.
func plainPacket(kind byte, payload []byte) []byte {
	return protocol.BuildRMCPPlusPacket(kind, 0, 0, 0, payload)
}

// encodeRequest lays a command out as a message on the BMC's bus.
func encodeRequest(cmd command, serial byte, data []byte) []byte {
	const remoteConsole = 0x81
	m := []byte{protocol.BMCAddr, cmd.netFn<<2 | cmd.lun, 0, remoteConsole, serial << 2, cmd.code}
	m[2] = protocol.Checksum(m[:2])
	m = append(m, data...)
	return append(m, protocol.Checksum(m[3:]))
}

// decodeReply reads m if it answers that very request. The packet's signature has done the work of
// the message's checksums.
func decodeReply(m []byte, cmd command, serial byte) (code completion, data []byte, ok bool) {
	if len(m) < 8 || m[1]>>2 != cmd.netFn|1 || m[4]>>2 != serial || m[5] != cmd.code {
		return 0, nil, false
	}
	return completion(m[6]), m[7 : len(m)-1], true
}
