package jump

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// Proxies has a link for each ProxyJump that OpenSSH's configuration gives a node. Only SSH goes through those.
// The zero value is ready for use.
type Proxies struct {
	mu    sync.Mutex
	links map[string]*Proxy
}

// A Proxy is the link of one ProxyJump.
type Proxy struct {
	*Link // nil if the hops end at this machine
	err   error
}

// For returns the link that all nodes with those hops share. It touches no network.
func (p *Proxies) For(hops string) ssh.Proxy {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links[hops] == nil {
		if p.links == nil {
			p.links = map[string]*Proxy{}
		}
		written, err := parseProxyJump(hops)
		p.links[hops] = &Proxy{New(written), err}
	}
	return p.links[hops]
}

// Close ends every link.
func (p *Proxies) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, l := range p.links {
		errs = append(errs, l.Close())
	}
	return errors.Join(errs...)
}

// Ready implements ssh.Proxy.
func (p *Proxy) Ready(ctx context.Context) error {
	if p.err != nil {
		return p.err
	}
	_, err := p.Await(ctx, ShortPatience)
	return err
}

// DialContext implements ssh.Proxy.
func (p *Proxy) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if p.Link == nil {
		return new(dial.Direct).DialContext(ctx, network, address)
	}
	return p.Link.DialContext(ctx, network, address)
}
