package observe

import (
	"context"
	"strings"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Between the probes of a large fleet, the power is read by itself. Over IPMI that is one datagram each way.
const (
	sweepPeriodPerNode = 2 * time.Millisecond
	// longestSweep is below the idle time after which a BMC's session must be made again.
	longestSweep = 20 * time.Second
	maxSweeps    = 1024
)

type powerReading struct {
	node    int
	at      time.Time // zero if the jump host was away
	power   fleet.Power
	problem *fleet.Problem
}

func (p *poller) sweep(ctx context.Context, i int) bool {
	n := p.inv.Nodes[i]
	if n.BMC == nil || !strings.HasPrefix(n.BMC.Address, "ipmi:") {
		return false
	}
	p.wg.Go(func() { p.swept <- p.readPower(ctx, i, n) })
	return true
}

func (p *poller) readPower(ctx context.Context, i int, n *inventory.Node) powerReading {
	r, began := powerReading{node: i}, time.Now()
	var err error
	read := func() { r.power, err = p.logins.power(ctx, n, p.drivers.BMC(n)) }
	if p.whileConnected(ctx, read) && ctx.Err() == nil {
		r.at, r.problem = began, p.problem(err)
	}
	return r
}

// notePower shows a change at once, and leaves it to a probe to find what follows from it.
func (p *poller) notePower(r powerReading) (news bool) {
	p.sweeps.end(r.node)
	name := p.inv.Nodes[r.node].Name
	p.mu.Lock()
	defer p.mu.Unlock()
	seen := p.seen[name]
	if r.at.Before(seen.At) || r.at.IsZero() || r.power == seen.Power {
		return false
	}
	switch {
	case seen.At.IsZero(): // its first probe is yet to come
		seen.Power = r.power
		p.seen[name] = seen
		return true
	case r.power == fleet.PowerOff: // a host that still seemed to answer would read as the wrong machine
		p.seen[name] = fleet.Seen{At: r.at, Power: r.power, BMC: fleet.Probe{OK: true}, Identity: seen.Identity}
	case r.problem != nil:
		seen.Power, seen.BMC = r.power, fleet.Probe{Problem: r.problem}
		p.seen[name] = seen
	}
	p.probes.markDue(r.node)
	p.changed = append(p.changed, r.node)
	return true
}
