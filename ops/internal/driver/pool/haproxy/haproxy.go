// Package haproxy keeps a pool as the servers of one HAProxy backend, through the runtime API.
package haproxy

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/machine"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/roster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	pollEvery = 200 * time.Millisecond
	sayEvery  = 2 * time.Second
)

// Driver implements pool.Driver.
type Driver struct {
	pool    *inventory.Pool
	machine machine.Machine
	nodes   roster.Roster
	redact  func(string) string
}

// New returns a driver that reaches the socket from m.
func New(p *inventory.Pool, m machine.Machine, nodes roster.Roster, redact func(string) string) *Driver {
	return &Driver{pool: p, machine: m, nodes: nodes, redact: redact}
}

// List gives the backend's servers. One that fails its health check is still in: it gets traffic when it passes.
func (d *Driver) List(ctx context.Context) ([]fleet.PoolEntry, error) {
	if err := d.checkLevel(ctx); err != nil {
		return nil, err
	}
	servers, err := d.servers(ctx)
	if err == nil {
		err = d.readChecks(ctx, servers)
	}
	if err != nil {
		return nil, err
	}
	var entries []fleet.PoolEntry
	for _, s := range servers {
		entries = append(entries, s.PoolEntry)
	}
	return entries, nil
}

func (d *Driver) own(ctx context.Context, s pool.Server) ([]server, error) {
	servers, err := d.servers(ctx)
	return slices.DeleteFunc(servers, func(v server) bool { return !d.nodes.Owns(s, v.PoolEntry) }), err
}

func (d *Driver) path(name string) string { return d.pool.Backend + "/" + name }

func isIn(v server) bool       { return v.In }
func isDraining(v server) bool { return v.Draining }

// move sets the state of each server that needs the change.
func (d *Driver) move(ctx context.Context, servers []server, due func(server) bool, state string) error {
	for _, v := range servers {
		if due(v) {
			if err := d.execute(ctx, "set server", d.path(v.Name), "state", state); err != nil {
				return err
			}
		}
	}
	return nil
}

// Withdraw drains the server. One in maintenance stays there.
func (d *Driver) Withdraw(ctx context.Context, s pool.Server) error {
	own, err := d.own(ctx, s)
	if err == nil {
		err = d.move(ctx, own, isIn, "drain")
	}
	if err == nil {
		_, err = d.withdrawn(ctx, s)
	}
	return err
}

// withdrawn reads the server's entries, and fails if one gets traffic.
func (d *Driver) withdrawn(ctx context.Context, s pool.Server) ([]server, error) {
	own, err := d.own(ctx, s)
	if i := slices.IndexFunc(own, isIn); i >= 0 {
		return nil, fault.Errorf(fault.Transient, "server %s is back in the pool; a reload of HAProxy forgets a drain",
			d.path(own[i].Name))
	}
	return own, err
}

// Settle waits for the server's connections to end, and puts it in maintenance. It counts once more
// after that, since a draining server still takes clients that stick to it.
func (d *Driver) Settle(ctx context.Context, s pool.Server, say func(string)) error {
	var (
		last, said int
		saidAt     time.Time
	)
	for {
		open, done, err := d.settleOnce(ctx, s)
		if err != nil && ctx.Err() != nil && last > 0 {
			return fault.Errorf(fault.Transient, "%s still open: %w", count(last), dial.Stopped(ctx))
		}
		if done || err != nil {
			return err
		}
		last = open
		if open != said && time.Since(saidAt) >= sayEvery {
			say(fmt.Sprintf("waiting for %s to end", count(open)))
			said, saidAt = open, time.Now()
		}
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done(): // the next round fails at once
		}
	}
}

func (d *Driver) settleOnce(ctx context.Context, s pool.Server) (open int, done bool, err error) {
	for moved := false; ; moved = true {
		own, err := d.withdrawn(ctx, s)
		if err != nil || len(own) == 0 {
			return 0, err == nil, err
		}
		open, err = d.connections(ctx, own)
		if err != nil || open > 0 {
			return open, false, err
		}
		if !slices.ContainsFunc(own, isDraining) {
			return 0, true, nil
		}
		if moved {
			return 0, false, fmt.Errorf("HAProxy took the command, but %s is not in maintenance", s.Name)
		}
		if err := d.move(ctx, own, isDraining, "maint"); err != nil {
			return 0, false, err
		}
	}
}

func count(connections int) string {
	if connections == 1 {
		return "1 connection"
	}
	return fmt.Sprintf("%d connections", connections)
}
