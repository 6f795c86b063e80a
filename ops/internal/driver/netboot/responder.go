package netboot

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

const (
	maxStrangers = 8
	// transferGrace is how long a process that needs the ports no more goes on with the transfers that it has begun.
	// One that is exiting waits only for a handover.
	transferGrace = 5 * time.Minute
)

// responder answers DHCP and TFTP for all of a host's grants. It asks the board for each request, so that it
// never answers for one that has been used or withdrawn.
type responder struct {
	listenConfig
	ctx   context.Context
	board Board
	stop  func()
	// delays is told how long each answer takes.
	delays *delays
}

func (s *Service) respond(at listenConfig, p ports, release func() error) *responder {
	ctx, cancel := context.WithCancel(context.Background())
	r := &responder{listenConfig: at, ctx: ctx, board: s.board, delays: s.queue.delays}
	if p.dhcp != nil {
		s.running.Go(func() { r.serveDHCP(p.dhcp, false) })
	}
	if p.proxy != nil {
		s.running.Go(func() { r.serveDHCP(p.proxy, true) })
	}
	stopRelay := func() {}
	if p.relay != nil {
		stopRelay = s.serveRelay(r, p.relay)
	}
	tftp := r.tftpServer()
	s.running.Go(func() { _ = tftp.Serve(p.tftp) }) // it fails only for an address that isn't IP
	r.stop = func() {
		_ = release() // the store makes a failed release good
		p.close()
		// Transfers have their own sockets, and may be for another process's nodes, so they get time to end.
		s.running.Go(func() {
			defer cancel()
			defer time.AfterFunc(transferGrace, cancel).Stop()
			defer context.AfterFunc(s.ctx, func() { time.AfterFunc(handover, cancel) })()
			stopRelay()
			tftp.Shutdown()
		})
	}
	return r
}

// grantFor returns the grant for a MAC, even one that has been used, or nil. A booting MAC that has no grant takes an
// open discovery grant if there is one, and is otherwise recorded as an unknown machine.
func (r *responder) grantFor(mac string, booting bool) *fleet.Grant {
	grants, err := r.board.Grants(r.ctx, r.host)
	if err != nil {
		return nil // the client asks again
	}
	var spent *fleet.Grant
	for _, g := range grants {
		if g.MAC == mac || slices.Contains(g.MACs, mac) && (!g.Discover || g.MAC == "" || g.Spent) {
			if !g.Spent {
				return &g
			}
			spent = &g
		}
	}
	if !booting {
		return spent
	}
	for _, g := range grants {
		// Discovery skips a machine that has already booted under a grant, unless this grant is for the same node.
		if g.Discover && g.MAC == "" && !slices.Contains(g.Except, mac) && (spent == nil || spent.Node == g.Node) {
			return &g
		}
	}
	if spent != nil {
		return spent
	}
	isNews := func(g fleet.Grant) bool {
		return !g.Spent && !slices.Contains(g.Strangers, mac) && len(g.Strangers) < maxStrangers
	}
	if slices.ContainsFunc(grants, isNews) {
		_ = r.board.ChangeGrants(r.ctx, r.host, func(g *fleet.Grant) bool { // only a diagnosis depends on it
			if !isNews(*g) {
				return false
			}
			g.Strangers = append(g.Strangers, mac)
			return true
		})
	}
	return nil
}

// recordRequest records what was heard from a MAC, and reports whether the grant is that MAC's to boot with.
// Of two machines that race for a discovery, the store lets one win.
func (r *responder) recordRequest(g *fleet.Grant, mac string, change func(*fleet.Heard)) bool {
	apply := func(g *fleet.Grant) bool {
		if g.Spent || g.Discover && g.MAC != "" && g.MAC != mac {
			return false
		}
		g.MAC = mac
		change(&g.Heard)
		return true
	}
	after := *g
	if !apply(&after) {
		return false
	}
	if reflect.DeepEqual(after.Heard, g.Heard) {
		return true
	}
	won := false
	err := r.board.ChangeGrant(r.ctx, g.ID, func(stored *fleet.Grant) bool {
		won = apply(stored)
		return won
	})
	return won && err == nil
}

// recordDelay tells a grant's owner, which may be another process, that its machine was kept waiting too long.
func (r *responder) recordDelay(mac string, took time.Duration) {
	if took < r.delays.limit {
		return
	}
	if g := r.grantFor(mac, false); g != nil && g.Late == 0 {
		_ = r.board.ChangeGrant(r.ctx, g.ID, func(g *fleet.Grant) bool { // only a diagnosis depends on it
			g.Late = took
			return true
		})
	}
}

func scriptURL(g *fleet.Grant, mac string) string {
	return g.URL + "/" + g.ID + "/" + hyphens(mac) + ".ipxe"
}
