package lab

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

const (
	firstHost = 11
	maxNodes  = 254 - firstHost + 1
	// claimPort, on a subnet's first address, tells other labs that the subnet is taken.
	claimPort = 6229
)

// A network is a /24 of loopback that this lab alone uses, and the ports that its nodes share.
type network struct {
	prefix                                  string // such as "127.31.7."
	claim                                   net.Listener
	bmc, redfish, ssh, etcdClient, etcdPeer int
	dhcp, proxy, tftp, http                 int // the netboot service's, on the router's address
}

func claimNetwork(subnet netip.Prefix) (*network, error) {
	if subnet.IsValid() && (subnet.Bits() != 24 || !subnet.Addr().Is4() || !subnet.Addr().IsLoopback()) {
		return nil, fmt.Errorf("the lab's subnet must be a /24 of 127.0.0.0/8, not %s", subnet)
	}
	var err error
	for range 32 {
		n := &network{prefix: fmt.Sprintf("127.%d.%d.", 1+rand.IntN(254), rand.IntN(256))}
		if subnet.IsValid() {
			n.prefix = strings.TrimSuffix(subnet.Masked().Addr().String(), "0")
		}
		if n.claim, err = net.Listen("tcp", hostPort(n.router(), claimPort)); err != nil {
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
func (n *network) router() string { return n.prefix + "1" }

func (n *network) address(index int) string { return n.prefix + strconv.Itoa(firstHost+index) }

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
