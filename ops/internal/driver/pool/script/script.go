// Package script drives a pool through three commands of the operator's own.
package script

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/expiry"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/machine"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/roster"
)

// Driver implements pool.Driver.
type Driver struct {
	pool    *inventory.Pool
	machine machine.Machine
	nodes   roster.Roster
	redact  func(string) string
	expiry  expiry.Table
}

// New returns a driver whose commands run on m.
func New(p *inventory.Pool, m machine.Machine, nodes roster.Roster, redact func(string) string) *Driver {
	return &Driver{pool: p, machine: m, nodes: nodes, redact: redact}
}

// A listing is an entry as the list command printed it, which is how the remove command needs it.
type listing struct {
	fleet.PoolEntry
	line string
}

// List runs the list command.
func (d *Driver) List(ctx context.Context) ([]fleet.PoolEntry, error) {
	listings, err := d.list(ctx)
	var entries []fleet.PoolEntry
	for _, l := range listings {
		entries = append(entries, d.conceal(l))
	}
	return entries, err
}

func (d *Driver) list(ctx context.Context) ([]listing, error) {
	out, err := d.machine.Output(ctx, d.pool.List, map[string]string{"RACKHAND_POOL": d.pool.Name})
	if err != nil {
		return nil, fmt.Errorf("list: %w", err)
	}
	var listings []listing
	listed := map[fleet.PoolEntry]bool{}
	for line := range strings.Lines(out) {
		text, _, _ := strings.Cut(line, "#")
		words := strings.Fields(text)
		if len(words) == 0 {
			continue
		}
		e, ok := d.entry(words)
		if !ok {
			shown := strings.TrimSpace(d.redact(line))
			return nil, fmt.Errorf("list printed %.80q; each line must be a name, an address, or both", shown)
		}
		if !listed[e] {
			listed[e] = true
			listings = append(listings, listing{e, line})
		}
	}
	return listings, nil
}

// conceal hides what is left of a secret that has a space or a # in it. Parsing has cut such a secret
// into parts, which no later redaction would recognise.
func (d *Driver) conceal(l listing) fleet.PoolEntry {
	redacted := d.redact(l.line)
	if redacted == l.line {
		return l.PoolEntry
	}
	e, intact := l.PoolEntry, strings.Fields(redacted)
	for _, word := range []*string{&e.Name, &e.Address} {
		switch {
		case *word == "", isIP(*word), d.nodes.Has(*word):
		case slices.Contains(intact, d.redact(*word)):
			*word = d.redact(*word)
		default:
			*word = "[secret]"
		}
	}
	return e
}

// entry takes a name and an address in either order.
func (d *Driver) entry(words []string) (e fleet.PoolEntry, ok bool) {
	var names []string
	for _, word := range words {
		if withPort, err := netip.ParseAddrPort(word); err == nil {
			word = withPort.Addr().String()
		}
		switch {
		case !isIP(word):
			names = append(names, word)
		case e.Address != "":
			return e, false
		default:
			e.Address = word
		}
	}
	if e.Address == "" { // the address may be a host name
		if i := slices.IndexFunc(names, func(name string) bool { return d.nodes.Holder(name) != "" }); i >= 0 {
			e.Address = names[i]
			names = slices.Delete(names, i, i+1)
		} else if len(names) == 2 {
			e.Address, names = names[1], names[:1]
		}
	}
	e.Name, e.In = strings.Join(names, " "), true
	return e, len(names) <= 1
}

func isIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

func (d *Driver) own(ctx context.Context, s pool.Server) ([]listing, error) {
	listings, err := d.list(ctx)
	return slices.DeleteFunc(listings, func(l listing) bool { return !d.nodes.Owns(s, l.PoolEntry) }), err
}

// reaches reports whether traffic gets to the server. An entry with its name and an old address sends it none.
func (d *Driver) reaches(ctx context.Context, s pool.Server) (bool, error) {
	own, err := d.own(ctx, s)
	return slices.ContainsFunc(own, func(e listing) bool {
		return !isIP(e.Address) || !isIP(s.Address) || fleet.SameHost(e.Address, s.Address)
	}), err
}

// Add runs the add command, unless the server is listed.
func (d *Driver) Add(ctx context.Context, s pool.Server) error {
	if in, err := d.reaches(ctx, s); in || err != nil {
		return err
	}
	if err := d.run(ctx, "add", d.pool.Add, s); err != nil {
		return err
	}
	if in, err := d.reaches(ctx, s); in || err != nil {
		return err
	}
	return fmt.Errorf("add succeeded, but list does not print %s at %s", s.Name, s.Address)
}

// Withdraw runs the remove command for each of the server's entries, as list gave it.
func (d *Driver) Withdraw(ctx context.Context, s pool.Server) error {
	own, err := d.own(ctx, s)
	for tried := map[fleet.PoolEntry]bool{}; err == nil && len(own) > 0; own, err = d.own(ctx, s) {
		e := own[0].PoolEntry
		listed := pool.Server{Name: cmp.Or(e.Name, s.Name), Address: cmp.Or(e.Address, s.Address)}
		if tried[e] {
			shown := d.conceal(own[0])
			return fmt.Errorf("remove succeeded, but list still prints %s",
				strings.TrimSpace(shown.Name+" "+shown.Address))
		}
		tried[e] = true
		if err := d.run(ctx, "remove", d.pool.Remove, listed); err != nil {
			return err
		}
	}
	if err == nil {
		d.expiry.Start(s, d.pool.TTL)
	}
	return err
}

// Settle waits the TTL.
func (d *Driver) Settle(ctx context.Context, s pool.Server, say func(string)) error {
	return d.expiry.Wait(ctx, s, d.pool.TTL, say, func() (bool, error) {
		own, err := d.own(ctx, s)
		return len(own) > 0, err
	})
}

func (d *Driver) run(ctx context.Context, key, script string, s pool.Server) error {
	env := map[string]string{"RACKHAND_POOL": d.pool.Name, "RACKHAND_NODE": s.Name, "RACKHAND_ADDRESS": s.Address}
	if _, err := d.machine.Output(ctx, script, env); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}
