// Package builtin chooses the driver for a pool, and the machine that it works on.
package builtin

import (
	"context"
	"fmt"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/haproxy"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/hosts"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/machine"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/rfc2136"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/script"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// New returns the driver for one of the inventory's pools. It does no I/O.
func New(inv *inventory.Inventory, p *inventory.Pool, dialer dial.Dialer, sshPool *ssh.Pool) pool.Driver {
	var m machine.Machine = machine.Local{Dir: p.Dir, Dialer: dialer, Redact: inv.Redact}
	title := "pool " + p.Name
	if p.On != "" {
		m, title = machine.Node{SSH: sshPool, Node: inv.Node(p.On)}, title+" on "+p.On
	}
	switch p.Driver {
	case "haproxy":
		return titled{title, haproxy.New(p, m, inv.Nodes, inv.Redact)}
	case "hosts":
		return titled{title, hosts.New(p, m, inv.Nodes)}
	case "rfc2136":
		return titled{title, rfc2136.New(p, m, inv.Nodes)}
	case "script":
		return titled{title, script.New(p, m, inv.Nodes, inv.Redact)}
	}
	panic("the inventory let through pool driver " + p.Driver)
}

// titled names the pool in every error.
type titled struct {
	title  string
	driver pool.Driver
}

func (t titled) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", t.title, err)
}

func (t titled) List(ctx context.Context) ([]fleet.PoolEntry, error) {
	entries, err := t.driver.List(ctx)
	return entries, t.wrap(err)
}

func (t titled) Add(ctx context.Context, s pool.Server) error { return t.wrap(t.driver.Add(ctx, s)) }

func (t titled) Withdraw(ctx context.Context, s pool.Server) error {
	return t.wrap(t.driver.Withdraw(ctx, s))
}

func (t titled) Settle(ctx context.Context, s pool.Server, say func(string)) error {
	return t.wrap(t.driver.Settle(ctx, s, say))
}
