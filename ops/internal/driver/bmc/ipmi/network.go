// Package ipmi drives BMCs over IPMI 2.0 (RMCP+).
//
// It has its own session layer, so that thousands of BMCs can share a few sockets, and so that it
// alone decides what is sent twice. It takes only framing from go-ipmi, whose other packages link in
// a table printer.
package ipmi

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

const (
	// bmcsPerSocket keeps a reply from each, all at once, within Linux's default receive buffer.
	bmcsPerSocket = 128
	maxSockets    = 128
	closeTimeout  = time.Second
)

var errClosed = errors.New("rackhand is closing its BMC sessions")

// Network holds the sessions to a set of BMCs, and the sockets that they share.
type Network struct {
	dialer  dial.Dialer
	open    context.Context // ends when Close begins
	close   func()
	probe   RedfishProbe
	newGate func(*inventory.Node) bmc.Gate

	mu          sync.Mutex
	controllers map[nodeKey]*controller
	ports       []*port
}

// nodeKey is the same for a node and a copy of it.
type nodeKey struct {
	name string
	bmc  *inventory.BMC
}

// NewNetwork returns a network that opens its sockets through d when they are first needed.
func NewNetwork(d dial.Dialer) *Network {
	open, cancel := context.WithCancel(context.Background())
	n := &Network{dialer: d, open: open, controllers: map[nodeKey]*controller{}}
	n.close = sync.OnceFunc(func() {
		cancel()
		n.logOut()
	})
	return n
}

// UseGates has each login pass the gate that newGate makes for its node. Call it before Controller.
func (n *Network) UseGates(newGate func(*inventory.Node) bmc.Gate) { n.newGate = newGate }

// Controller returns the controller of a node, which must have a BMC. It sends nothing.
func (n *Network) Controller(node *inventory.Node) bmc.Controller {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := nodeKey{node.Name, node.BMC}
	if c, ok := n.controllers[key]; ok {
		return c
	}
	i := len(n.controllers) / bmcsPerSocket % maxSockets
	if i == len(n.ports) {
		n.ports = append(n.ports, newPort(n.dialer))
	}
	c := newController(n.open, n.ports[i], node)
	c.hint.probe = n.probe
	if n.newGate != nil {
		c.gate = n.newGate(node)
	}
	n.controllers[key] = c
	return c
}

// Close ends the calls under way and closes every session, taking a second at most. A BMC that
// doesn't answer is no error: its session lapses by itself.
func (n *Network) Close() error {
	n.close()
	return nil
}

func (n *Network) logOut() {
	n.mu.Lock()
	defer n.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	var group sync.WaitGroup
	for _, c := range n.controllers {
		group.Go(func() { c.logOut(ctx) })
	}
	group.Wait()
	for _, p := range n.ports {
		p.close()
	}
}
