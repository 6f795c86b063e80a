// Package redfish drives BMCs over Redfish.
//
// It uses net/http and the few fields that it needs, so that it alone decides what is sent twice.
package redfish

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

// closeTimeout allows for a new TLS handshake with a slow BMC.
const closeTimeout = 2 * time.Second

const maxProbes = 64

var errClosed = errors.New("rackhand is closing its BMC sessions")

// Network holds the sessions to a set of BMCs.
type Network struct {
	dialer  dial.Dialer
	open    context.Context // ends when Close begins
	close   func()
	limiter *connLimiter
	probes  chan struct{}
	newGate func(*inventory.Node) bmc.Gate
	pins    Pins

	mu          sync.Mutex
	controllers map[nodeKey]*controller
	services    map[serviceKey]*service
}

// nodeKey is the same for a node and a copy of it.
type nodeKey struct {
	name string
	bmc  *inventory.BMC
}

// serviceKey is the same for the nodes that can share a session.
type serviceKey struct {
	scheme, host, user string
	trust              certPolicy
}

// NewNetwork returns a network that connects through d when it first needs to.
func NewNetwork(d dial.Dialer) *Network {
	open, cancel := context.WithCancel(context.Background())
	n := &Network{
		dialer: d, open: open, limiter: newConnLimiter(maxConnections), probes: make(chan struct{}, maxProbes),
		controllers: map[nodeKey]*controller{}, services: map[serviceKey]*service{},
	}
	n.close = sync.OnceFunc(func() {
		cancel()
		n.logOut()
	})
	return n
}

// Speaks reports whether a BMC's address is one for this driver.
func Speaks(b *inventory.BMC) bool { return strings.HasPrefix(b.Address, "redfish") }

// UseGates has each login pass the gate that newGate makes for its node. Call it before Controller.
func (n *Network) UseGates(newGate func(*inventory.Node) bmc.Gate) { n.newGate = newGate }

// Controller returns the controller of a node, which must have a Redfish BMC. It sends nothing.
func (n *Network) Controller(node *inventory.Node) bmc.Controller {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c, ok := n.controllers[nodeKey{node.Name, node.BMC}]; ok {
		return c
	}
	address, err := url.Parse(node.BMC.Address)
	if err != nil {
		address = &url.URL{} // the inventory lets none such through, and a request to no host fails
	}
	key := serviceKey{
		"https", address.Host, node.BMC.User, certPolicy{node.BMC.CA, node.BMC.Fingerprint, node.BMC.Insecure},
	}
	if address.Scheme == "redfish+http" {
		key.scheme, key.trust = "http", certPolicy{}
	}
	if n.services[key] == nil {
		n.services[key] = newService(n.open, n.dialer, n.limiter, key)
		if n.newGate != nil {
			n.services[key].gate = n.newGate(node)
		}
		n.services[key].pin = storedPin{n.pins, node.Name, address.Host}
	}
	c := newController(n.services[key], node, address.EscapedPath())
	n.controllers[nodeKey{node.Name, node.BMC}] = c
	return c
}

// Close ends the calls under way and deletes every session. A BMC that doesn't answer in time is no
// error: its session lapses by itself.
func (n *Network) Close() error {
	n.close()
	return nil
}

func (n *Network) logOut() {
	var group sync.WaitGroup
	n.mu.Lock()
	rounds := min(1+len(n.services)/maxConnections, 10)
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(rounds)*closeTimeout)
	defer cancel()
	for _, s := range n.services {
		group.Go(func() { s.logOut(ctx) })
	}
	n.mu.Unlock()
	group.Wait()
}
