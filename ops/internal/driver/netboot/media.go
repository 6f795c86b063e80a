package netboot

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/relay"
)

// Media serves nodes' CDs to their BMCs. It needs no privileges, and listens only while it has a CD to serve.
// It is safe for concurrent use.
type Media struct {
	inv    *inventory.Inventory
	listen func(context.Context) (relay.Listener, error)

	mu     sync.Mutex // held while servers come and go
	server *mediaServer
}

// mediaServer is shared by all nodes, since sshd allows a connection only ten sessions.
type mediaServer struct {
	listener relay.Listener
	http     *http.Server
	ended    chan struct{}
	users    int
	discs    sync.Map // path to *Disc
}

// NewMedia returns a service that does nothing until it is asked. listen is on this machine, or on a jump host.
func NewMedia(inv *inventory.Inventory, listen func(context.Context) (relay.Listener, error)) *Media {
	return &Media{inv: inv, listen: listen}
}

// Check says why Publish would fail. It leaves nothing behind.
func (m *Media) Check(ctx context.Context, r Request) error {
	if err := CheckISO(m.inv.Netboot, r); err != nil {
		return err
	}
	server, _, err := m.openFor(ctx, r.Node)
	if err == nil {
		m.release(server)
	}
	return err
}

// Publish makes a node's CD, and serves it until it is closed.
func (m *Media) Publish(ctx context.Context, r Request) (*Disc, error) {
	iso, err := NewISO(m.inv.Netboot, r)
	if err != nil {
		return nil, err
	}
	server, at, err := m.openFor(ctx, r.Node)
	if err != nil {
		iso.Close()
		return nil, err
	}
	d := newDisc(iso, r, at, server.ended)
	server.discs.Store(d.path, d)
	d.withdraw = sync.OnceFunc(func() {
		server.discs.Delete(d.path)
		m.release(server)
		iso.Close()
	})
	return d, nil
}

// RelayPorts are those from which virtual media and shared images are served. They are those of network boot, so that
// one firewall rule does for all. That takes them from the bottom.
func RelayPorts(n *inventory.Netboot) (low, high uint16) {
	return uint16(n.Ports.HTTP), uint16(min(n.Ports.HTTP+httpPorts-1, math.MaxUint16))
}

// openFor returns where the node's BMC can reach the server. If it succeeds, the caller must call release.
func (m *Media) openFor(ctx context.Context, n *inventory.Node) (*mediaServer, netip.AddrPort, error) {
	bmc, err := url.Parse(n.BMC.Address)
	if err != nil {
		return nil, netip.AddrPort{}, err
	}
	server, err := m.acquire(ctx)
	if err != nil {
		return nil, netip.AddrPort{}, err
	}
	low, high := RelayPorts(m.inv.Netboot)
	at, err := server.listener.OpenFor(ctx, bmc.Hostname(), low, high)
	if err != nil {
		m.release(server)
		return nil, at, fmt.Errorf("cannot serve virtual media to its BMC: %w; check netboot.ports.http", err)
	}
	return server, at, nil
}

func (m *Media) acquire(ctx context.Context) (*mediaServer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.server == nil || isClosed(m.server.ended) {
		listener, err := m.listen(ctx)
		if err != nil {
			return nil, err
		}
		s := &mediaServer{listener: listener, ended: make(chan struct{})}
		// There is no limit on a connection's rest, since a BMC may keep one through the machine's whole self-test.
		s.http = &http.Server{
			Handler: s, ReadHeaderTimeout: 30 * time.Second, MaxHeaderBytes: 16 << 10,
			ErrorLog: log.New(io.Discard, "", 0), // the console owns the terminal
		}
		go func() {
			defer close(s.ended)
			_ = s.http.Serve(listener) // it ends with release, or with the relay
		}()
		m.server = s
	}
	m.server.users++
	return m.server, nil
}

func (m *Media) release(s *mediaServer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s.users--
	if s.users == 0 {
		_ = s.http.Close() // no request is wanted any more
		<-s.ended
	}
}

func (s *mediaServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d, found := s.discs.Load(r.URL.Path)
	if !found || r.Method != http.MethodGet && r.Method != http.MethodHead {
		http.NotFound(w, r)
		return
	}
	d.(*Disc).serve(w, r)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
