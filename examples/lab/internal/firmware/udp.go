package firmware

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"
)

var errSilence = errors.New("no answer")

// A socket is a UDP port on the node's own address. It closes when the power goes.
type socket struct {
	conn *net.UDPConn
	stop func() bool
}

func (b *boot) open(ctx context.Context) (*socket, error) {
	conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(b.Address.Addr(), 0)))
	if err != nil {
		return nil, err
	}
	return &socket{conn, context.AfterFunc(ctx, func() { conn.Close() })}, nil
}

func (s *socket) close() {
	s.stop()
	s.conn.Close()
}

func (s *socket) send(to netip.AddrPort, packet []byte) error {
	if err := onLoopback(to.Addr()); err != nil {
		return err
	}
	_, err := s.conn.WriteToUDPAddrPort(packet, to)
	return err
}

// ask sends a packet again and again, until an answer is accepted or the wait is over.
func (s *socket) ask(
	to netip.AddrPort, packet []byte, wait time.Duration, accept func([]byte, netip.AddrPort) bool,
) error {
	buffer := make([]byte, 2048)
	for range wait / resend {
		if err := errors.Join(s.send(to, packet), s.conn.SetReadDeadline(time.Now().Add(resend))); err != nil {
			return err
		}
		for {
			n, from, err := s.conn.ReadFromUDPAddrPort(buffer)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				break
			}
			if err != nil || accept(buffer[:n], from) {
				return err
			}
		}
	}
	return errSilence
}

func onLoopback(address netip.Addr) error {
	if !address.IsLoopback() {
		return fmt.Errorf("%s is outside the lab", address)
	}
	return nil
}
