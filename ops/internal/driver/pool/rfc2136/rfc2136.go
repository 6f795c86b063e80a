// Package rfc2136 keeps a pool as one name's A and AAAA records, through dynamic DNS updates.
package rfc2136

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/expiry"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/machine"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/roster"
)

// updateCheckTTL is how long a successful trial update is remembered, because the server logs each one.
const updateCheckTTL = 5 * time.Minute

const showTimeout, showInterval = 5 * time.Second, 50 * time.Millisecond

// Driver implements pool.Driver.
type Driver struct {
	pool       *inventory.Pool
	machine    machine.Machine
	nodes      roster.Roster
	name, zone string
	expiry     expiry.Table
	proven     atomic.Pointer[time.Time] // when the server last took a trial update
}

// New returns a driver that reaches the name server from m.
func New(p *inventory.Pool, m machine.Machine, nodes roster.Roster) *Driver {
	return &Driver{
		pool: p, machine: m, nodes: nodes, name: dns.CanonicalName(p.DNSName), zone: dns.CanonicalName(p.Zone),
	}
}

// List gives the name's addresses, and finds out whether they could be changed.
func (d *Driver) List(ctx context.Context) ([]fleet.PoolEntry, error) {
	var all []netip.Addr
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		ips, _, err := d.query(ctx, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, ips...)
	}
	if err := d.checkCanUpdate(ctx, all); err != nil {
		return nil, err
	}
	slices.SortFunc(all, netip.Addr.Compare) // servers rotate their answers
	var entries []fleet.PoolEntry
	for _, ip := range all {
		entries = append(entries, fleet.PoolEntry{Address: ip.String(), In: true})
	}
	return entries, nil
}

// checkCanUpdate tests our permission by deleting an address that isn't there, in each family that the pool's nodes
// use. An empty update would prove nothing, because a server checks its policy record by record.
func (d *Driver) checkCanUpdate(ctx context.Context, present []netip.Addr) error {
	if at := d.proven.Load(); at != nil && time.Since(*at) < updateCheckTTL {
		return nil
	}
	families := map[netip.Addr]bool{}
	for _, n := range d.nodes {
		if ip, err := netip.ParseAddr(n.Address); err == nil && slices.Contains(n.Pools, d.pool) {
			families[netip.PrefixFrom(ip.Unmap(), 0).Masked().Addr()] = true
		}
	}
	if len(families) == 0 {
		families[netip.IPv4Unspecified()] = true
	}
	var absent []dns.RR
	for ip := range maps.Keys(families) {
		for slices.Contains(present, ip) {
			ip = ip.Next()
		}
		absent = append(absent, d.record(ip))
	}
	if err := d.update(ctx, (*dns.Msg).Remove, absent...); err != nil {
		return err
	}
	d.proven.Store(new(time.Now()))
	return nil
}

// Add adds the server's record.
func (d *Driver) Add(ctx context.Context, s pool.Server) error {
	ip, err := roster.IP(s)
	if err != nil {
		return err
	}
	if in, _, err := d.has(ctx, ip); in || err != nil {
		return err
	}
	if err := d.update(ctx, (*dns.Msg).Insert, d.record(ip)); err != nil {
		return err
	}
	if shown, err := d.awaitShown(ctx, ip, true); shown || err != nil {
		return err
	}
	return fmt.Errorf("%s took the update, but does not give %s for %s", d.pool.Server, ip, d.pool.DNSName)
}

// Withdraw deletes the server's record.
func (d *Driver) Withdraw(ctx context.Context, s pool.Server) error {
	ip, err := roster.IP(s)
	if err != nil {
		return err
	}
	in, ttl, err := d.has(ctx, ip)
	if err != nil {
		return err
	}
	if !in && d.expiry.Started(s) {
		ttl = 0 // a second try goes on with the first one's wait, or a long TTL would never be seen out
	}
	// Even an update that seems to fail may have been made.
	defer d.expiry.Start(s, max(ttl, d.pool.TTL))
	if !in {
		return nil
	}
	if err := d.update(ctx, (*dns.Msg).Remove, d.record(ip)); err != nil {
		return err
	}
	if shown, err := d.awaitShown(ctx, ip, false); shown || err != nil {
		return err
	}
	return fmt.Errorf("%s took the update, but still gives %s for %s; does a wildcard cover the name?",
		d.pool.Server, ip, d.pool.DNSName)
}

// awaitShown reports whether an update comes to show in the server's answers. With inline signing, BIND
// acknowledges an update before it has signed and served it.
func (d *Driver) awaitShown(ctx context.Context, ip netip.Addr, want bool) (bool, error) {
	for deadline := time.Now().Add(showTimeout); ; time.Sleep(showInterval) {
		in, _, err := d.has(ctx, ip) // which fails once ctx has ended
		if in == want || err != nil || time.Now().After(deadline) {
			return in == want && err == nil, err
		}
	}
}

// Settle waits the longer of the pool's TTL and the one that clients were given.
func (d *Driver) Settle(ctx context.Context, s pool.Server, say func(string)) error {
	ip, err := roster.IP(s)
	if err != nil {
		return err
	}
	_, ttl, err := d.has(ctx, ip)
	if err != nil {
		return err
	}
	return d.expiry.Wait(ctx, s, max(ttl, d.pool.TTL), say, func() (bool, error) {
		in, _, err := d.has(ctx, ip)
		return in, err
	})
}
