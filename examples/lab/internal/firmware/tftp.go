package firmware

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
)

const (
	opRead, opData, opAck, opError = 1, 3, 4, 5
	blockSize                      = 512
)

// tftp reads a file, as RFC 1350 has it. The TFTP library's client can't send from a chosen address.
func (b *boot) tftp(ctx context.Context, server netip.Addr, name string) ([]byte, error) {
	s, err := b.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	peer, packet := netip.AddrPortFrom(server, b.TFTPPort), append([]byte{0, opRead}, name+"\x00octet\x00"...)
	var file []byte
	for block := uint16(1); ; block++ {
		var reply []byte
		err := s.ask(peer, packet, patience, func(got []byte, from netip.AddrPort) bool {
			// The first answer comes from the port that the rest of the transfer uses.
			if len(got) < 4 || block > 1 && from != peer {
				return false
			}
			if got[1] != opError && (got[1] != opData || binary.BigEndian.Uint16(got[2:]) != block) {
				return false
			}
			reply, peer = got, from
			return true
		})
		if err != nil {
			return nil, err
		}
		if reply[1] == opError {
			return nil, fmt.Errorf("refused: %s", strings.TrimRight(string(reply[4:]), "\x00"))
		}
		file, packet = append(file, reply[4:]...), binary.BigEndian.AppendUint16([]byte{0, opAck}, block)
		if len(reply)-4 < blockSize {
			return file, s.send(peer, packet)
		}
	}
}
