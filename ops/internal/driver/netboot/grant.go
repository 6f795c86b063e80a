package netboot

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Request asks for one boot of one node.
type Request struct {
	Node           *inventory.Node
	Profile        *inventory.Profile
	AuthorizedKeys []string
	// Discover answers the first MAC to boot that is no other node's.
	Discover bool
	// Say is told each stage once, from any goroutine, and never after Close. It may be nil.
	Progress func(string)
	// Ticket is from Admit. A boot that has none still counts against those that wait.
	Ticket *Ticket
}

// Grant is permission for a node to boot from the network once.
type Grant struct {
	service  *Service
	site     listenConfig
	node     *inventory.Node
	discover bool
	config   *bootConfig
	hostKey  string
	// The id is broadcast in DHCP replies, so it is public. The token appears only in the iPXE script, and every other
	// file is served under it.
	id, token string
	url       string // of the HTTP server
	relayKey  string
	cd        *sharedISO // for an HTTP boot
	ticket    *Ticket
	opened    time.Time

	booted, installed, closed chan struct{}
	closing                   sync.Once

	saying sync.Mutex
	say    func(string)
	said   map[string]bool

	mu      sync.Mutex
	heard   fleet.Heard
	heardAt time.Time
	progress
}

// progress is how far a node has come over HTTP.
type progress struct {
	mac          string
	from         netip.Addr // fetched the script
	fetched      int        // how many of the boot files
	overlay      []byte     // until it is served
	spent        bool
	answered     netip.Addr // first fetched the answer file
	installedKey string
	trouble      string
}

// Grant lets a node boot. It returns once somebody is answering.
func (s *Service) Grant(ctx context.Context, r Request) (*Grant, error) {
	c, err := s.prepare(r)
	if err != nil {
		return nil, err
	}
	g := &Grant{
		service: s, node: r.Node, discover: r.Discover, config: c, say: r.Progress, said: map[string]bool{},
		id: strings.ToLower(rand.Text()), token: strings.ToLower(rand.Text()), relayKey: rand.Text(),
		booted: make(chan struct{}), installed: make(chan struct{}), closed: make(chan struct{}),
		ticket: cmp.Or(r.Ticket, &Ticket{queue: s.queue}), opened: time.Now(),
	}
	if !c.installs() {
		if g.overlay, g.hostKey, err = newOverlay(r.AuthorizedKeys, r.Node.SSH.Port); err != nil {
			return nil, fmt.Errorf("making a host key: %w", err)
		}
	}
	if bootsByHTTP(r.Node) {
		if g.cd, err = openSharedISO(c); err != nil {
			return nil, err
		}
	}
	sh, err := s.acquire(ctx)
	if err != nil {
		g.releaseCD()
		return nil, err
	}
	g.site, g.url = sh.site, sh.web.url
	s.mu.Lock()
	s.grants[g.id], s.tokens[g.token] = g, g
	s.mu.Unlock()
	g.ticket.Touch()
	stored := g.stored()
	err = s.board.AddGrant(ctx, stored, func(other fleet.Grant) error { return checkConflict(stored, other) })
	if err == nil && s.ctx.Err() != nil {
		_ = s.board.DropGrant(g.id) // the service's Close may have come too early to do it
		err = errClosed
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Grant) releaseCD() {
	if g.cd != nil {
		g.cd.release()
	}
}

func (g *Grant) stored() fleet.Grant {
	stored := fleet.Grant{
		ID: g.id, Host: g.site.host, Node: g.node.Name, MACs: g.node.MAC, Discover: g.discover, URL: g.url,
	}
	if usesGRUB(g.node.Boot) {
		stored.RelayKey, stored.HTTP = g.relayKey, bootsByHTTP(g.node)
	}
	if g.site.Mode == inventory.NetbootDHCP {
		stored.Lease = leaseFor(g.site.Netboot, g.node)
	}
	if g.discover {
		for _, n := range g.service.inv.Nodes {
			if n.Name != g.node.Name {
				stored.Except = append(stored.Except, n.MAC...)
			}
		}
	}
	return stored
}

// checkConflict refuses a second grant that the same machine could use.
func checkConflict(g, other fleet.Grant) error {
	if other.Spent {
		return nil
	}
	if g.Discover && other.Discover {
		return fmt.Errorf(
			"%s is being discovered, and two unknown machines can't be told apart; try again when it has booted",
			other.Node)
	}
	for _, mac := range g.MACs {
		if slices.Contains(other.MACs, mac) || other.MAC == mac {
			return fmt.Errorf("%s is already waiting for a network boot, as %s", mac, other.Node)
		}
	}
	return nil
}

// Booted waits until the node has fetched all its boot files. From then on the grant boots nothing.
// A distribution's installer has no HostKey.
func (g *Grant) Booted(ctx context.Context) (fleet.Installer, error) {
	if err := g.wait(ctx, g.booted); err != nil {
		return fleet.Installer{}, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return fleet.Installer{Address: g.from.String(), MAC: g.mac, HostKey: g.hostKey}, nil
}

// Installed waits until a distribution's installer reports the public host key of the system that it made.
func (g *Grant) Installed(ctx context.Context) (hostKey string, err error) {
	if !g.config.installs() {
		return "", fmt.Errorf("profile %s has no answer file, so it installs nothing by itself", g.config.profile.Name)
	}
	if err := g.wait(ctx, g.installed); err != nil {
		return "", err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.installedKey, nil
}

func (g *Grant) wait(ctx context.Context, done chan struct{}) (err error) {
	select {
	case <-done:
	case <-g.closed:
		err = errClosed
	case <-ctx.Done():
		err = ctx.Err()
	}
	select {
	case <-done:
		return nil
	default:
		return err
	}
}

// Close withdraws the grant. Closing the last grant also closes the listeners.
func (g *Grant) Close() {
	g.closing.Do(func() {
		s := g.service
		_, _ = s.refresh(s.ctx, g.site.host, g) // for a later Diagnosis
		s.mu.Lock()
		delete(s.grants, g.id)
		delete(s.tokens, g.token)
		s.mu.Unlock()
		g.saying.Lock()
		g.say = nil
		g.saying.Unlock()
		close(g.closed)
		g.ticket.Release()
		_ = s.board.DropGrant(g.id) // if it lingers, it leads to a script that is no longer served
		s.release()
		g.releaseCD()
	})
}

// applyStored updates the grant from a copy that was read from the store, which may be out of date.
// It reports whether there is news.
func (g *Grant) applyStored(h fleet.Heard, asOf time.Time) (news bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !asOf.After(g.heardAt) {
		return false
	}
	news = !reflect.DeepEqual(h, g.heard)
	g.heard, g.heardAt = h, asOf
	return news
}

func (g *Grant) reportHeard(h fleet.Heard) {
	if h.Firmware != "" {
		g.reportStage(fmt.Sprintf("DHCP from %s (%s)", h.MAC, h.Firmware))
	}
	switch {
	case h.Fetched && usesGRUB(g.node.Boot):
		g.reportStage("fetched shim")
	case h.Fetched:
		g.reportStage("fetched iPXE")
	}
	if h.Running && usesGRUB(g.node.Boot) && g.site.Mode == inventory.NetbootProxy {
		g.reportStage(fmt.Sprintf("fetched GRUB, which goes on only if the site's DHCP server gives %s as next-server",
			g.site.addr))
	}
}

func (g *Grant) reportStage(stage string) {
	g.saying.Lock()
	defer g.saying.Unlock()
	if g.said[stage] {
		return
	}
	g.said[stage] = true
	g.noteActivity() // only news counts, so a machine that asks for the same thing for ever loses its place
	if g.say != nil {
		g.say(stage)
	}
}

// noteActivity keeps the boot's place among those under way, until it has all its files.
func (g *Grant) noteActivity() {
	select {
	case <-g.booted:
	case <-g.closed:
	default:
		g.ticket.Touch()
	}
}
