package disk

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/bits"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
)

// MACs returns the addresses of the node's physical Ethernet cards.
func MACs(ctx context.Context, h Host) ([]string, error) {
	out, err := h.Output(ctx, script("describe", "network"), nil)
	if err != nil {
		return nil, fmt.Errorf("list the network cards: %w", err)
	}
	var macs []string
	for line := range strings.Lines(out) {
		_, value := fact(line)
		if mac, _ := net.ParseMAC(value); len(mac) == 6 && [6]byte(mac) != [6]byte{} &&
			!slices.Contains(macs, mac.String()) {
			macs = append(macs, mac.String())
		}
	}
	return macs, nil
}

// Lease returns the subnet that the running system is on and that holds the address.
// It is nil if there is none, as for a host name.
func Lease(ctx context.Context, h Host, address string) (*inventory.Subnet, error) {
	const command = "cat /proc/net/route && if [ -e /etc/resolv.conf ]; then cat /etc/resolv.conf; fi"
	out, err := h.Output(ctx, command, nil)
	if err != nil {
		return nil, fmt.Errorf("read the routes: %w", err)
	}
	ip, _ := netip.ParseAddr(address)
	return parseLease(out, ip), nil
}

func parseLease(out string, ip netip.Addr) *inventory.Subnet {
	var subnet inventory.Subnet
	var gateways []netip.Addr
	for line := range strings.Lines(out) {
		var word string
		var to, via, mask, other uint32
		if _, err := fmt.Sscanf(line, "nameserver %s", &word); err == nil {
			if server, err := netip.ParseAddr(word); err == nil && !server.IsLoopback() {
				subnet.DNS = append(subnet.DNS, server)
			}
		}
		if _, err := fmt.Sscanf(line, "%s %x %x %x %d %d %d %x", &word, &to, &via, &other,
			&other, &other, &other, &mask); err != nil {
			continue
		}
		prefix := netip.PrefixFrom(routeAddress(to), bits.OnesCount32(mask))
		if mask == 0 {
			gateways = append(gateways, routeAddress(via))
		} else if via == 0 && prefix.Contains(ip) && prefix.Bits() > subnet.CIDR.Bits() {
			subnet.CIDR = prefix
		}
	}
	if !subnet.CIDR.IsValid() {
		return nil
	}
	if i := slices.IndexFunc(gateways, subnet.CIDR.Contains); i >= 0 {
		subnet.Gateway = gateways[i]
	}
	return &subnet
}

// routeAddress undoes the byte order of /proc/net/route, which is that of x86-64 and ARM64.
func routeAddress(n uint32) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.LittleEndian.AppendUint32(nil, n)))
}
