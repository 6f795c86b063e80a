package scan

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// MaxAddresses is the most that one scan takes.
const MaxAddresses = 1 << 16

// notHosts are addresses that stand for this machine or for many, so that a packet to one would reach a machine that
// was not named.
var notHosts = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("224.0.0.0/4"),
	netip.MustParsePrefix("255.255.255.255/32"),
	netip.MustParsePrefix("::/128"), netip.MustParsePrefix("ff00::/8"), netip.MustParsePrefix("::ffff:0:0/96"),
}

// Ranges are addresses to scan, in order and with no overlap.
type Ranges []netip.Prefix

// ParseRanges reads CIDR ranges and single addresses.
func ParseRanges(words []string) (Ranges, error) {
	var typed, ranges Ranges
	for _, word := range words {
		p, err := netip.ParsePrefix(word)
		if ip, ipErr := netip.ParseAddr(word); ipErr == nil && ip.Zone() == "" {
			p, err = netip.PrefixFrom(ip, ip.BitLen()), nil
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("%q is not a range or an address; write one such as 198.51.100.0/24", word)
		case p.Addr().BitLen()-p.Bits() > 16:
			return nil, fmt.Errorf("%s has more than the 65,536 addresses that one scan takes; scan it in parts", word)
		case slices.ContainsFunc(notHosts, p.Overlaps):
			return nil, fmt.Errorf("%s has addresses that are no single host's; name the BMCs' subnet", word)
		}
		typed = append(typed, p.Masked())
	}
	slices.SortFunc(typed, netip.Prefix.Compare)
	for _, p := range typed {
		if len(ranges) == 0 || !ranges[len(ranges)-1].Overlaps(p) {
			ranges = append(ranges, p)
		}
	}
	if count := ranges.Count(); count > MaxAddresses {
		return nil, fmt.Errorf("the ranges have %d addresses, and one scan takes 65,536; scan them in parts", count)
	}
	return ranges, nil
}

// Count is how many addresses they have.
func (r Ranges) Count() (count int) {
	for _, p := range r {
		count += 1 << (p.Addr().BitLen() - p.Bits())
	}
	return count
}

// hosts leaves out broadcast addresses, by which a ping would reach beyond the ranges. The subnets of a jump host are
// not known, so there it is a range's last address, if that ends in 255.
func (r Ranges) hosts(local bool) (hosts []netip.Addr) {
	var broadcasts []netip.Addr
	if local {
		broadcasts = localBroadcasts()
	}
	for _, p := range r {
		for ip := p.Addr(); p.Contains(ip); ip = ip.Next() {
			likelyBroadcast := !local && ip.Is4() && ip.As4()[3] == 255 && !p.IsSingleIP() && !p.Contains(ip.Next())
			if !likelyBroadcast && !slices.Contains(broadcasts, ip) {
				hosts = append(hosts, ip)
			}
		}
	}
	return hosts
}

func localBroadcasts() (all []netip.Addr) {
	addrs, _ := net.InterfaceAddrs() // with no interfaces, nothing can be sent either
	for _, a := range addrs {
		subnet, err := netip.ParsePrefix(a.String())
		if err != nil || !subnet.Addr().Is4() || subnet.Bits() > 30 {
			continue
		}
		last := subnet.Addr().As4()
		for i, mask := range net.CIDRMask(subnet.Bits(), 32) {
			last[i] |= ^mask
		}
		all = append(all, netip.AddrFrom4(last))
	}
	return all
}
