// Package hosts keeps a pool as one name's lines in a file of the hosts format.
package hosts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/expiry"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/machine"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/roster"
)

const undoTimeout = 5 * time.Second

// Driver implements pool.Driver.
type Driver struct {
	pool   *inventory.Pool
	file   file
	nodes  roster.Roster
	expiry expiry.Table
}

// New returns a driver for a file on m.
func New(p *inventory.Pool, m machine.Machine, nodes roster.Roster) *Driver {
	return &Driver{pool: p, file: file{m, p.File}, nodes: nodes}
}

// List gives the name's addresses.
func (d *Driver) List(ctx context.Context) ([]fleet.PoolEntry, error) {
	text, err := d.file.read(ctx)
	if err != nil {
		return nil, err
	}
	var entries []fleet.PoolEntry
	for _, ip := range addresses(text, d.pool.DNSName) {
		entries = append(entries, fleet.PoolEntry{Address: ip.String(), In: true})
	}
	return entries, nil
}

// Add gives the server a line, and reloads.
func (d *Driver) Add(ctx context.Context, s pool.Server) error {
	ip, err := roster.IP(s)
	if err != nil {
		return err
	}
	wrote, err := d.file.edit(ctx, func(text string) string { return with(text, d.pool.DNSName, ip) })
	if err != nil {
		return err
	}
	err = d.reload(ctx, s)
	if err != nil && wrote {
		// With the line left in, the node would look added, and no later plan would reload.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		defer cancel()
		if _, stuck := d.file.edit(ctx, func(text string) string {
			return without(text, d.pool.DNSName, ip)
		}); stuck != nil {
			return fmt.Errorf("%w; the file has the address, so reload by hand", err)
		}
	}
	return err
}

// Withdraw takes the name off the server's lines, and reloads.
func (d *Driver) Withdraw(ctx context.Context, s pool.Server) error {
	ip, err := roster.IP(s)
	if err != nil {
		return err
	}
	if _, err := d.file.edit(ctx, func(text string) string { return without(text, d.pool.DNSName, ip) }); err != nil {
		return err
	}
	if err := d.reload(ctx, s); err != nil {
		return err
	}
	d.expiry.Start(s, d.pool.TTL)
	return nil
}

// reload runs even if the file was right, since a crash may have fallen between the two.
func (d *Driver) reload(ctx context.Context, s pool.Server) error {
	if d.pool.Reload == "" {
		return nil
	}
	env := map[string]string{"RACKHAND_POOL": d.pool.Name, "RACKHAND_NODE": s.Name, "RACKHAND_ADDRESS": s.Address}
	if _, err := d.file.machine.Output(ctx, d.pool.Reload, env); err != nil {
		return fmt.Errorf("reload: %w", err)
	}
	return nil
}

// Settle waits the TTL.
func (d *Driver) Settle(ctx context.Context, s pool.Server, say func(string)) error {
	return d.expiry.Wait(ctx, s, d.pool.TTL, say, func() (bool, error) {
		entries, err := d.List(ctx)
		return slices.ContainsFunc(entries, func(e fleet.PoolEntry) bool { return d.nodes.Owns(s, e) }), err
	})
}
