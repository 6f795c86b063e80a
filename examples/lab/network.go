package lab

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	firstHost = 11
	maxNodes  = 254 - firstHost + 1
	// claimPort, on a subnet's first address, tells other labs that the subnet is taken.
	claimPort = 6229
)

// A network is a /24 of loopback that this lab alone uses, and the ports that its nodes share.
type network struct {
	prefix                         string // such as "127.31.7."
	claim                          net.Listener
	bmc, ssh, etcdClient, etcdPeer int
}

func claimNetwork() (*network, error) {
	var err error
	for range 32 {
		n := &network{prefix: fmt.Sprintf("127.%d.%d.", 1+rand.IntN(254), rand.IntN(256))}
		if n.claim, err = net.Listen("tcp", hostPort(n.prefix+"1", claimPort)); err != nil {
			continue
		}
		n.bmc, n.ssh, n.etcdClient = n.freePort("udp", 6230), n.freePort("tcp", 2222), n.freePort("tcp", 2379)
		n.etcdPeer = n.freePort("tcp", n.etcdClient+1)
		return n, nil
	}
	return nil, fmt.Errorf("no free subnet of 127.0.0.0/8 (the lab needs Linux's loopback): %w", err)
}

// freePort steps round a program that listens on every address, which would answer in a node's place.
func (n *network) freePort(protocol string, port int) int {
	for last := port + 100; port < last; port++ {
		var socket io.Closer
		var err error
		if address := hostPort(n.prefix+"1", port); protocol == "udp" {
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

func (n *network) address(index int) string { return n.prefix + strconv.Itoa(firstHost+index) }

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
