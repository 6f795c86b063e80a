package rfc2136

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"
)

func (d *Driver) record(ip netip.Addr) dns.RR {
	header := dns.RR_Header{
		Name: d.name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: uint32(d.pool.TTL / time.Second),
	}
	if ip.Is4() {
		return &dns.A{Hdr: header, A: ip.AsSlice()}
	}
	header.Rrtype = dns.TypeAAAA
	return &dns.AAAA{Hdr: header, AAAA: ip.AsSlice()}
}

// has reports whether the name has the address, and the TTL of the set that it would be in.
func (d *Driver) has(ctx context.Context, ip netip.Addr) (bool, time.Duration, error) {
	ips, ttl, err := d.query(ctx, d.record(ip).Header().Rrtype)
	return slices.Contains(ips, ip), ttl, err
}

// query reads one record set from the zone itself, never from a cache.
func (d *Driver) query(ctx context.Context, kind uint16) (ips []netip.Addr, ttl time.Duration, err error) {
	if !dns.IsSubDomain(d.zone, d.name) {
		return nil, 0, fmt.Errorf("the name %s is not in zone %s; write it in full", d.pool.DNSName, d.pool.Zone)
	}
	m := new(dns.Msg).SetQuestion(d.name, kind)
	m.RecursionDesired = false
	answer, err := d.exchange(ctx, m)
	if err != nil {
		return nil, 0, err
	}
	if !answer.Authoritative {
		return nil, 0, fmt.Errorf("%s is not authoritative for %s; name the primary of zone %s",
			d.pool.Server, d.pool.DNSName, d.pool.Zone)
	}
	for _, rr := range answer.Answer {
		var ip netip.Addr
		switch rr := rr.(type) {
		case *dns.CNAME:
			return nil, 0, fmt.Errorf("%s is an alias of %s, so it can hold no addresses", d.pool.DNSName, rr.Target)
		case *dns.A:
			ip, _ = netip.AddrFromSlice(rr.A.To4())
		case *dns.AAAA:
			ip, _ = netip.AddrFromSlice(rr.AAAA)
		}
		if ip.IsValid() {
			ips, ttl = append(ips, ip), max(ttl, time.Duration(rr.Header().Ttl)*time.Second)
		}
	}
	return ips, ttl, nil
}

// update inserts or removes single records in one message, which the server applies whole or not at all.
func (d *Driver) update(ctx context.Context, change func(*dns.Msg, []dns.RR), records ...dns.RR) error {
	m := new(dns.Msg).SetUpdate(d.zone)
	change(m, records)
	_, err := d.exchange(ctx, m)
	if err != nil {
		d.proven.Store(nil)
	}
	return err
}
