package netboot

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

func TestAGrantThatAnotherProcessWithdrewIsNotServed(t *testing.T) {
	r := newRig(t, inventory.NetbootDHCP)
	answering, owner, third, m := r.process(), r.process(), r.process(), r.machine(11)
	r.grant(answering, r.request(0))
	g := r.grant(owner, r.request(1))
	loader, url := m.discover().BootFileName, m.discover(asIPXE).BootFileName
	_, err := m.tftp(loader)
	require.NoError(t, err)
	files := urlsIn(m.get(url))
	m.get(files[0])
	m.get(files[1])

	require.NoError(t, third.board.DropGrant(g.id))
	m.ignored(answering, dhcpv4.MessageTypeDiscover, m.pxe)
	_, err = m.tftp(loader)
	assert.ErrorContains(t, err, "no such file")
	m.refused(files[2]) // which has the host key
	m.refused(url)
}

func TestAnInstallerWhoseGrantWasWithdrawnGetsNoAnswerFile(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	request, m := r.request(0), r.machine(10)
	request.Profile = r.distro
	g := r.grant(r.process(), request)
	m.boot(m.discover(asIPXE).BootFileName)
	m.get(g.base() + "answer")
	require.NoError(t, r.process().board.DropGrant(g.id))
	m.refused(g.base() + "answer")
}

func (q *Queue) places() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.busy
}

func TestABootHasAPlaceUntilItHasItsFiles(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	s, m, request := r.process(), r.machine(10), r.request(0)
	request.Ticket = admit(t, s.queue, 1)[0]
	g := r.grant(s, request)
	url := m.discover(asIPXE).BootFileName
	kernel := urlsIn(m.get(url))[0]
	m.get(kernel)
	request.Ticket.Release() // as if it had been silent
	m.get(kernel)
	assert.Equal(t, 1, s.queue.places())

	admit(t, s.queue, maxBoots-1)
	assert.Regexp(t, "^rackhand was overloaded: it was still sending this node's files, and serving 63 other boots",
		g.Diagnosis())
	m.boot(url)
	_, err := g.Booted(r.ctx())
	require.NoError(t, err)
	require.Eventually(t, func() bool { return s.queue.places() == maxBoots-1 }, patience, time.Millisecond)
	r.grant(s, r.request(1)).Close()
	assert.Equal(t, maxBoots-1, s.queue.places())
}

// stalledBoard holds up changes to a grant until it is told to go on.
type stalledBoard struct {
	Board
	waiting atomic.Int32
	goOn    chan struct{}
}

func (b *stalledBoard) ChangeGrant(ctx context.Context, id string, change func(*fleet.Grant) bool) error {
	b.waiting.Add(1)
	select {
	case <-b.goOn:
	case <-ctx.Done():
	}
	return b.Board.ChangeGrant(ctx, id, change)
}

func TestAnOverloadedServiceSaysSo(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	owner, board := r.process(), &stalledBoard{Board: r.process().board, goOn: make(chan struct{})}
	answering := New(r.inv, board)
	defer answering.Close()
	answering.queue.delays.limit = 2 * pollEvery
	own, foreign := r.grant(answering, r.request(0)), r.grant(owner, r.request(1))

	// The firmware repeats itself. Another machine's request, which comes last, shows that all have been read.
	conn, err := net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(r.addr(1), 10067)))
	require.NoError(t, err)
	defer conn.Close()
	first, second := r.machine(10), r.machine(11)
	repeated := first.packet(dhcpv4.MessageTypeDiscover, first.pxe)
	last := second.packet(dhcpv4.MessageTypeDiscover, second.pxe)
	for _, p := range []*dhcpv4.DHCPv4{repeated, repeated, repeated, last} {
		_, err = conn.Write(p.ToBytes())
		require.NoError(t, err)
	}
	require.Eventually(t, func() bool { return board.waiting.Load() >= 2 }, patience, time.Millisecond)
	held := time.Now()
	require.Eventually(t, func() bool { return time.Since(held) > 2*pollEvery }, patience, time.Millisecond)
	assert.EqualValues(t, 2, board.waiting.Load(), "a repeat was worked on")

	requireOverloaded := func(g *Grant, stage string) {
		t.Helper()
		diagnosis := g.Diagnosis()
		assert.Regexp(t, `^rackhand was overloaded: it took up to .*; the boot stopped at `+stage, diagnosis)
		assert.NotRegexp(t, "firewall|cable", diagnosis)
	}
	requireOverloaded(own, "no DHCP")
	close(board.goOn)
	require.Eventually(t, func() bool {
		foreign.Diagnosis()
		foreign.mu.Lock()
		defer foreign.mu.Unlock()
		return foreign.heard.Late > 0
	}, patience, time.Millisecond)
	requireOverloaded(foreign, "no TFTP")
	assert.Regexp(t, "^no DHCP.*cable", r.grant(owner, r.request(2)).Diagnosis(), "it was not kept waiting")
}

// unreadableBoard fails its reads while it is down.
type unreadableBoard struct {
	Board
	down atomic.Bool
}

func (b *unreadableBoard) Grants(ctx context.Context, host string) ([]fleet.Grant, error) {
	if b.down.Load() {
		return nil, errors.New("the database is locked")
	}
	return b.Board.Grants(ctx, host)
}

// Firmware asks for a file only once, so a refusal would cost it the boot.
func TestARequestWaitsForAStoreThatCannotBeRead(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	board := &unreadableBoard{Board: r.process().board}
	s, m := New(r.inv, board), r.machine(10)
	defer s.Close()
	s.queue.delays.limit = 2 * pollEvery
	g := r.grant(s, r.request(0))
	files := urlsIn(m.get(m.discover(asIPXE).BootFileName))
	fetch := func(url string, meanwhile func()) int {
		board.down.Store(true)
		status := make(chan int, 1)
		go func() {
			code, _ := m.http(http.MethodGet, url, "")
			status <- code
		}()
		require.Eventually(t, func() bool {
			diagnosis := g.Diagnosis()
			return len(status) > 0 ||
				strings.HasPrefix(diagnosis, "rackhand was overloaded") && strings.Contains(diagnosis, "is locked")
		}, patience, time.Millisecond)
		meanwhile()
		return <-status
	}
	require.Equal(t, http.StatusOK, fetch(files[0], func() { board.down.Store(false) }))
	assert.NotContains(t, g.Diagnosis(), "is locked")
	assert.Equal(t, http.StatusNotFound, fetch(files[1], g.Close))
}
