// Package scan finds BMCs in ranges of addresses. It knows no password, and so can send none.
package scan

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc/ipmi"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc/redfish"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

const (
	// batchSize addresses share a socket. A ping to an address where nothing is stays in the socket's send buffer
	// until ARP gives up, and a full buffer would hold up the pings to BMCs that are there.
	batchSize = 32
	// maxBatches bounds the open files.
	maxBatches = 96
	// replyFactor is how many times the wait a host gets for its root once it has taken the connection.
	// A BMC may need seconds for the handshake alone.
	replyFactor = 5
)

// Options say how to scan.
type Options struct {
	// IPMIPort or RedfishPort may be zero, which leaves that protocol out.
	IPMIPort, RedfishPort uint16
	Rate                  int           // addresses a second
	Wait                  time.Duration // after which an address counts as silent
	// Local says that the dialer sends from this machine, so that this machine's neighbours are the dialer's.
	Local bool
}

// A Host is an address at which something answered.
type Host struct {
	Address netip.Addr
	IPMI    bool
	Redfish *redfish.Root
	MAC     string // by the neighbour table
	// Doubt says why a Redfish service may be there, though its root was not read.
	Doubt string
}

type scanner struct {
	Options
	dialer dial.Dialer
	fail   context.CancelCauseFunc

	mu    sync.Mutex
	found []Host
}

// Run asks each address, without waiting for the one before, and returns the hosts in the order of their addresses.
// Where an address can't be asked, the whole scan fails, since its result would look complete.
func Run(ctx context.Context, d dial.Dialer, ranges Ranges, o Options) ([]Host, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s := &scanner{Options: o, dialer: d, fail: fail}
	pace := time.NewTicker(time.Second / time.Duration(o.Rate))
	defer pace.Stop()
	var batches sync.WaitGroup
	slots := make(chan struct{}, maxBatches)
	for batch := range slices.Chunk(ranges.hosts(o.Local), batchSize) {
		slots <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		finish := s.startBatch(ctx, batch, pace.C)
		batches.Go(func() {
			finish()
			<-slots
		})
	}
	batches.Wait()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	slices.SortFunc(s.found, func(a, b Host) int { return a.Address.Compare(b.Address) })
	return s.found, nil
}

// startBatch starts on one address at each tick. finish waits for the answers.
func (s *scanner) startBatch(ctx context.Context, batch []netip.Addr, tick <-chan time.Time) (finish func()) {
	var pinger *ipmi.Pinger
	if s.IPMIPort != 0 {
		var err error
		if pinger, err = ipmi.NewPinger(ctx, s.dialer); err != nil {
			s.fail(fmt.Errorf("%w. To look for Redfish alone, add --ipmi-port 0", err))
			return func() {}
		}
	}
	var asking sync.WaitGroup
	for _, ip := range batch {
		select {
		case <-tick:
			asking.Go(func() { s.ask(ctx, ip, pinger) })
		case <-ctx.Done():
		}
	}
	return func() {
		asking.Wait()
		if pinger != nil {
			pinger.Close()
		}
	}
}

func (s *scanner) ask(ctx context.Context, ip netip.Addr, pinger *ipmi.Pinger) {
	h := Host{Address: ip}
	// It is read at the first answer, since a long scan pushes earlier addresses out of the table.
	noteMAC := sync.OnceFunc(func() {
		if s.Local {
			h.MAC = neighbours()[ip]
		}
	})
	var both sync.WaitGroup
	if pinger != nil {
		both.Go(func() {
			var err error
			if h.IPMI, err = pinger.Ping(ctx, netip.AddrPortFrom(ip, s.IPMIPort), s.Wait); err != nil {
				s.fail(err)
			} else if h.IPMI {
				noteMAC()
			}
		})
	}
	if s.RedfishPort != 0 {
		h.Redfish, h.Doubt = s.readRoot(ctx, netip.AddrPortFrom(ip, s.RedfishPort).String())
	}
	if h.Redfish != nil {
		noteMAC()
	}
	both.Wait()
	if h.IPMI || h.Redfish != nil || h.Doubt != "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.found = append(s.found, h)
	}
}

func (s *scanner) readRoot(ctx context.Context, host string) (_ *redfish.Root, doubt string) {
	var connected atomic.Bool
	reading, cancel := context.WithTimeout(ctx, (1+replyFactor)*s.Wait)
	defer cancel()
	root, err := redfish.ReadRoot(reading, host, func(ctx context.Context) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, s.Wait)
		defer cancel()
		conn, err := s.dialer.DialContext(ctx, "tcp", host)
		if err == nil {
			connected.Store(true)
		} else if ctx.Err() == nil && !meansNobody(err) {
			s.fail(fmt.Errorf("can't connect to %s: %w", host, withoutOperation(err)))
		}
		return conn, err
	})
	status, hasStatus := errors.AsType[redfish.StatusError](err)
	switch {
	case err == nil:
		return &root, ""
	case !connected.Load(), errors.Is(err, redfish.ErrNotRedfish):
		return nil, ""
	case hasStatus:
		return nil, status.Error()
	case reading.Err() != nil:
		return nil, "it took the connection, and did not answer in time; a longer --wait may help"
	}
	return nil, "it took the connection, and then spoke no HTTP over TLS 1.2 or later"
}

// meansNobody reports whether a failed connection says something of the address, and not of the way there.
func meansNobody(err error) bool {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return true
	}
	return slices.ContainsFunc(
		[]error{syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.EHOSTUNREACH, syscall.EHOSTDOWN},
		func(cause error) bool { return errors.Is(err, cause) })
}

func withoutOperation(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}
