// Package ssh is the SSH driver: it logs in to nodes, runs commands on them and sends them files.
package ssh

import (
	"container/list"
	"reflect"
	"sync"

	"github.com/rackhand/rackhand/ops/internal/driver/sshconfig"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

// maxIdle leaves most of the usual 1,024 open files to the connections that are in use.
const maxIdle = 256

// Pool keeps one connection per host, and what hosts share: known_hosts and OpenSSH's configuration.
type Pool struct {
	dialer    dial.Dialer
	maxIdle   int
	config    func() (*sshconfig.Config, error)
	proxyJump func(hops string) Proxy
	known     fileCache[*knownHosts]
	pinned    func(node string) string
	redact    func(string) string
	// firstName gives the name that a node had before any rename.
	firstName func(node string) string

	mu     sync.Mutex // also guards each Host's conn, and each conn's users and idle
	hosts  map[string]*Host
	conns  map[*conn]struct{}
	idle   list.List // of *conn, the longest unused first
	closed bool
}

// NewPool returns a pool that reaches hosts through d.
func NewPool(d dial.Dialer) *Pool {
	return &Pool{
		dialer: d, config: sync.OnceValues(sshconfig.Load), maxIdle: maxIdle,
		hosts: map[string]*Host{}, conns: map[*conn]struct{}{},
		redact: func(text string) string { return text }, firstName: func(node string) string { return node },
	}
}

// UseRedactor has secrets taken out of a command's output before any line of it is cut, since nobody can
// recognize half a secret. Call it before any other method.
func (p *Pool) UseRedactor(redact func(string) string) { p.redact = redact }

// UseFirstNames keeps a renamed node's detached commands in the folder that they were started in.
// Call it before any other method.
func (p *Pool) UseFirstNames(firstName func(node string) string) { p.firstName = firstName }

// Host returns the node's handle, which is the same one for as long as its settings are. It does no I/O.
func (p *Pool) Host(n *inventory.Node) *Host { return p.host(n.Name, n, "", nil) }

func (p *Pool) host(name string, n *inventory.Node, onlyKey string, installerOf *Host) *Host {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.hosts[name]
	if h != nil && h.onlyKey == onlyKey && (h.node == n || sameLogin(h.node, n)) {
		return h
	}
	server := &endpoint{pool: p, node: n, onlyKey: onlyKey, installerOf: installerOf}
	h = &Host{
		endpoint:   server,
		keyChecker: &keyChecker{endpoint: server},
		dialing:    make(chan struct{}, 1),
		channels:   make(chan struct{}, 8),
		spare:      make(chan struct{}, 2),
	}
	p.hosts[name] = h
	return h
}

func sameLogin(a, b *inventory.Node) bool {
	return a.Address == b.Address && a.Timeouts.SSH == b.Timeouts.SSH && reflect.DeepEqual(a.SSH, b.SSH)
}

// Close ends every connection. Commands that RunOnce started run on.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for c := range p.conns {
		p.discardLocked(c)
	}
	return nil
}

// borrow returns h's kept connection, if it has one, and whether nobody else is using it.
func (p *Pool) borrow(h *Host) (c *conn, alone bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c = h.conn
	if c == nil {
		return nil, false
	}
	p.wakeLocked(c)
	c.users++
	return c, c.users == 1
}

// keep makes a new connection its host's kept one, already borrowed.
func (p *Pool) keep(c *conn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.Close()
		return errClosed
	}
	c.users, c.host.conn = 1, c
	p.conns[c] = struct{}{}
	return nil
}

func (p *Pool) release(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.users--
	if c.users > 0 || c.host.conn != c {
		return
	}
	c.idle = p.idle.PushBack(c)
	for p.idle.Len() > p.maxIdle {
		p.discardLocked(p.idle.Front().Value.(*conn))
	}
}

func (p *Pool) discard(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.discardLocked(c)
}

func (p *Pool) discardLocked(c *conn) {
	p.wakeLocked(c)
	delete(p.conns, c)
	if c.host.conn == c {
		c.host.conn = nil
	}
	c.Close()
}

func (p *Pool) wakeLocked(c *conn) {
	if c.idle != nil {
		p.idle.Remove(c.idle)
		c.idle = nil
	}
}
