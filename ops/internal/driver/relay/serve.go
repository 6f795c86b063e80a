package relay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"
)

const (
	maxSockets    = 512
	maxLookups    = 64 // at once
	lookupTimeout = 15 * time.Second
)

type server struct {
	outMu   sync.Mutex
	out     io.Writer
	sockets map[uint32]*farSocket
	lookups chan struct{}
}

// farSocket has a port of the system's choice, and drops whatever comes from an address that it hasn't written to.
type farSocket struct {
	*net.UDPConn
	peers sync.Map // netip.AddrPort to nothing
}

// Serve is the far end. It returns nil when in ends.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := sayHello(out); err != nil {
		return err
	}
	s := &server{out: out, sockets: map[uint32]*farSocket{}, lookups: make(chan struct{}, maxLookups)}
	ended := make(chan error, 1)
	go func() { ended <- s.serve(ctx, bufio.NewReader(in)) }()
	select {
	case err := <-ended:
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func sayHello(out io.Writer) error {
	// The first line break ends whatever a login script has printed.
	_, err := fmt.Fprintf(out, "\n%s%d\n", greeting, Version)
	return err
}

func (s *server) serve(ctx context.Context, in io.Reader) error {
	defer func() {
		for _, socket := range s.sockets {
			socket.Close()
		}
	}()
	for {
		f, err := readFrame(in)
		if err != nil {
			return err
		}
		switch f.kind {
		case datagram:
			socket, err := s.socket(f.id)
			if err != nil {
				return err
			}
			socket.peers.Store(unmapped(f.peer), nil)
			_, _ = socket.WriteToUDPAddrPort(f.data, unmapped(f.peer)) // it counts as lost
		case hangUp:
			if socket := s.sockets[f.id]; socket != nil {
				socket.Close()
				delete(s.sockets, f.id)
			}
		case question:
			go s.lookUp(ctx, f)
		default:
			return errors.New("got an answer, but asked nothing")
		}
	}
}

func (s *server) socket(id uint32) (*farSocket, error) {
	if socket := s.sockets[id]; socket != nil {
		return socket, nil
	}
	if len(s.sockets) == maxSockets {
		return nil, fmt.Errorf("asked for more than %d sockets", maxSockets)
	}
	conn, err := net.ListenUDP("udp", nil)
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadBuffer(1 << 20) // where the system allows it
	socket := &farSocket{UDPConn: conn}
	s.sockets[id] = socket
	go func() {
		buffer := make([]byte, maxPayload)
		for {
			n, from, err := conn.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			if _, asked := socket.peers.Load(unmapped(from)); asked {
				s.send(frame{kind: datagram, id: id, peer: unmapped(from), data: buffer[:n]})
			}
		}
	}()
	return socket, nil
}

func (s *server) lookUp(ctx context.Context, f frame) {
	s.lookups <- struct{}{}
	defer func() { <-s.lookups }()
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", string(f.data))
	if err != nil {
		why := err.Error()
		if dns, ok := errors.AsType[*net.DNSError](err); ok {
			why = dns.Err
		}
		s.send(frame{kind: noAnswer, id: f.id, data: []byte(why)})
		return
	}
	var words []string
	for _, addr := range addrs[:min(len(addrs), 64)] {
		words = append(words, addr.Unmap().String())
	}
	s.send(frame{kind: answer, id: f.id, data: []byte(strings.Join(words, " "))})
}

func (s *server) send(f frame) {
	s.outMu.Lock()
	defer s.outMu.Unlock()
	_, _ = s.out.Write(f.encode()) // if the stream has broken, its other half ends too
}
