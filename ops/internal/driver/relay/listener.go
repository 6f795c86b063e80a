package relay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
)

// Listener takes TCP connections on this machine, or at the far end of a relay. It starts with no port.
type Listener interface {
	net.Listener
	// OpenFor returns where the host can connect. That is the address from which the host is reached, so that no other
	// network gets an open port, and the highest free port from low to high. Hosts on one network share it.
	OpenFor(ctx context.Context, host string, low, high uint16) (netip.AddrPort, error)
}

// acceptQueue is the part of a Listener that hands out connections.
type acceptQueue struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func newAcceptQueue() acceptQueue {
	closed := make(chan struct{})
	return acceptQueue{make(chan net.Conn), closed, sync.OnceFunc(func() { close(closed) })}
}

func (q acceptQueue) offer(conn net.Conn) {
	select {
	case q.conns <- conn:
	case <-q.closed:
		conn.Close()
	}
}

func (q acceptQueue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (acceptQueue) Addr() net.Addr { return &net.TCPAddr{} }

type localListener struct {
	acceptQueue
	mu    sync.Mutex
	ports map[netip.Addr]*net.TCPListener // nil once it is closed
}

// Listen returns a Listener on this machine.
func Listen() Listener {
	return &localListener{acceptQueue: newAcceptQueue(), ports: map[netip.Addr]*net.TCPListener{}}
}

func (l *localListener) OpenFor(ctx context.Context, host string, low, high uint16) (netip.AddrPort, error) {
	// Connecting a UDP socket chooses its address, and sends nothing.
	probe, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(host, "9"))
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("finding the way to %s: %w", host, err)
	}
	own := probe.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
	probe.Close()

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ports == nil {
		return netip.AddrPort{}, net.ErrClosed
	}
	if l.ports[own] == nil {
		port, err := listenOnHighest(own, low, high)
		if err != nil {
			return netip.AddrPort{}, err
		}
		l.ports[own] = port
		go l.serve(port)
	}
	return unmapped(l.ports[own].Addr().(*net.TCPAddr).AddrPort()), nil
}

func listenOnHighest(addr netip.Addr, low, high uint16) (*net.TCPListener, error) {
	for port := high; ; port-- {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, port)))
		switch {
		case !errors.Is(err, syscall.EADDRINUSE):
			return listener, err
		case port <= low:
			return nil, fmt.Errorf("the ports %d to %d of %s are all in use", low, high, addr)
		}
	}
}

func (l *localListener) serve(port net.Listener) {
	defer l.Close() // so that a port that has failed doesn't pass for open
	for {
		conn, err := port.Accept()
		if err != nil {
			return
		}
		l.offer(conn)
	}
}

func (l *localListener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, port := range l.ports {
		port.Close()
	}
	l.ports = nil
	l.close()
	return nil
}
