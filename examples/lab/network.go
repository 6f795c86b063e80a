package lab

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
)

const (
	firstHost = 11
	// A block is a /24. A large lab has several, side by side in one subnet.
	nodesPerBlock = 254 - firstHost + 1
	maxNodes      = 8 * nodesPerBlock
	// claimPort, on a block's first address, tells other labs that the block is taken.
	claimPort = 6229
)

// A network is a subnet of loopback that this lab alone uses, and the ports that its nodes share.
type network struct {
	subnet                                  netip.Prefix
	claims                                  []net.Listener
	bmc, redfish, ssh, etcdClient, etcdPeer int
	dhcp, proxy, tftp, http                 int // the netboot service's, on the router's address
}

func claimNetwork(subnet netip.Prefix, nodes int) (*network, error) {
	if subnet.IsValid() && (subnet.Bits() != 24 || !subnet.Addr().Is4() || !subnet.Addr().IsLoopback()) {
		return nil, fmt.Errorf("the lab's subnet must be a /24 of 127.0.0.0/8, not %s", subnet)
	}
	if subnet.IsValid() && nodes > nodesPerBlock {
		return nil, fmt.Errorf("the subnet %s holds at most %d nodes, not %d", subnet, nodesPerBlock, nodes)
	}
	length := 24 - bits.Len(uint(max(nodes-1, 0)/nodesPerBlock))
	var err error
	for range 32 {
		random := netip.AddrFrom4([4]byte{127, byte(1 + rand.IntN(254)), byte(rand.IntN(256)), 0})
		n := &network{subnet: cmp.Or(subnet, netip.PrefixFrom(random, length)).Masked()}
		if err = n.claim(); err != nil {
			continue
		}
		n.bmc, n.ssh, n.etcdClient = n.freePort("udp", 6230), n.freePort("tcp", 2222), n.freePort("tcp", 2379)
		n.redfish = n.freePort("tcp", 8443)
		n.etcdPeer = n.freePort("tcp", n.etcdClient+1)
		n.dhcp, n.proxy = n.freePort("udp", 6767), n.freePort("udp", 4011)
		n.tftp, n.http = n.freePort("udp", 6969), n.freePort("tcp", 8069)
		return n, nil
	}
	return nil, fmt.Errorf("no free subnet of 127.0.0.0/8 (the lab needs Linux's loopback): %w", err)
}

// claim takes all of the subnet's blocks, or none.
func (n *network) claim() error {
	for block := range 1 << (24 - n.subnet.Bits()) {
		listener, err := net.Listen("tcp", hostPort(n.host(block, 1), claimPort))
		if err != nil {
			return errors.Join(err, n.release())
		}
		n.claims = append(n.claims, listener)
	}
	return nil
}

func (n *network) release() (err error) {
	for _, listener := range n.claims {
		err = errors.Join(err, listener.Close())
	}
	return err
}

// freePort steps round a program that listens on every address, which would answer in a node's place.
func (n *network) freePort(protocol string, port int) int {
	for last := port + 100; port < last; port++ {
		var socket io.Closer
		var err error
		if address := hostPort(n.router(), port); protocol == "udp" {
			socket, err = net.ListenPacket(protocol, address)
		} else {
			socket, err = net.Listen(protocol, address)
		}
		if err == nil {
			socket.Close()
			break
		}
	}
	return port
}

// router is the subnet's first address, which stands for the machine that rackhand runs on.
func (n *network) router() string { return n.host(0, 1) }

func (n *network) address(index int) string {
	return n.host(index/nodesPerBlock, firstHost+index%nodesPerBlock)
}

func (n *network) host(block, host int) string {
	first := n.subnet.Addr().As4()
	return netip.AddrFrom4([4]byte{first[0], first[1], first[2] + byte(block), byte(host)}).String()
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
