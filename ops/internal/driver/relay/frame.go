// Package relay carries UDP, and the look-ups that go with it, over a byte stream: SSH forwards only TCP.
// On another stream, it brings in the connections of BMCs that fetch virtual media, or serves an image to nodes.
//
// The far end says hello in a line of text. After that, both ends send frames: a kind, an ID of four bytes,
// a length of two, and that many bytes.
package relay

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net/netip"
)

// Version changes when one end could no longer understand the other.
const Version = 1

const greeting = "rackhand relay protocol "

type kind byte

const (
	datagram kind = iota + 1 // ID: a socket. Data: the peer's address, after its length, then the payload
	hangUp                   // ID: a socket, which is closed
	question                 // ID: a look-up. Data: a host name
	answer                   // ID: a look-up. Data: addresses, with spaces between them
	noAnswer                 // ID: a look-up. Data: why it failed
)

const (
	headerSize = 7
	maxPayload = 8 << 10
)

type frame struct {
	kind kind
	id   uint32
	peer netip.AddrPort // of a datagram
	data []byte
}

func (f frame) encode() []byte {
	out := make([]byte, headerSize, headerSize+32+len(f.data))
	if f.kind == datagram {
		peer, _ := f.peer.MarshalBinary() // it never fails
		out = append(append(out, byte(len(peer))), peer...)
	}
	out = append(out, f.data[:min(len(f.data), maxPayload)]...)
	out[0] = byte(f.kind)
	binary.BigEndian.PutUint32(out[1:], f.id)
	binary.BigEndian.PutUint16(out[5:], uint16(len(out)-headerSize))
	return out
}

// readFrame returns io.EOF only between frames.
func readFrame(r io.Reader) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	f, size := frame{
		kind: kind(header[0]), id: binary.BigEndian.Uint32(header[1:]),
	}, int(binary.BigEndian.Uint16(header[5:]))
	if f.kind < datagram || f.kind > noAnswer || size > maxPayload+math.MaxUint8+1 {
		return frame{}, fmt.Errorf("not a frame of the relay's protocol: %q", header[:])
	}
	f.data = make([]byte, size)
	if _, err := io.ReadFull(r, f.data); err != nil {
		return frame{}, io.ErrUnexpectedEOF
	}
	if f.kind == datagram {
		if size == 0 || int(f.data[0]) >= size || f.peer.UnmarshalBinary(f.data[1:1+int(f.data[0])]) != nil ||
			!f.peer.IsValid() {
			return frame{}, fmt.Errorf("a datagram of %d bytes has no address", size)
		}
		f.data = f.data[1+int(f.data[0]):]
	}
	if len(f.data) > maxPayload {
		return frame{}, fmt.Errorf("a frame of %d bytes is too long", size)
	}
	return f, nil
}

func unmapped(ap netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
}
