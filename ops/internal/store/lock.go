package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Key names something that can be locked.
type Key struct{ Kind, Name string }

const (
	kindNode    = "node"
	kindCluster = "cluster"
	kindPool    = "pool"
)

// NodeKey is the lock on a node and its record.
func NodeKey(name string) Key { return Key{kindNode, name} }

// ClusterKey is the lock on a cluster and its record.
func ClusterKey(name string) Key { return Key{kindCluster, name} }

// PoolKey is the lock on a pool.
func PoolKey(name string) Key { return Key{kindPool, name} }

func (k Key) String() string { return k.Kind + " " + k.Name }

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Name, other.Name))
}

// LockedError lists the keys that were asked for and are held by others.
type LockedError struct{ Held map[Key]fleet.Holder }

func (e *LockedError) Error() string {
	type group struct{ kind, holder string }
	var groups []group
	var suspended error
	names := map[group][]string{}
	for _, key := range slices.SortedFunc(maps.Keys(e.Held), Key.compare) {
		h := e.Held[key]
		g := group{key.Kind, fmt.Sprintf("%s since %s (pid %d: %s)",
			h.Who, h.Since.Local().Format("2006-01-02 15:04:05 MST"), h.PID, h.Command)}
		if names[g] == nil {
			groups = append(groups, g)
			suspended = cmp.Or(suspended, CheckHolder(h))
		}
		names[g] = append(names[g], key.Name)
	}
	var parts []string
	for _, g := range groups {
		form := "%s %s is locked by %s"
		if len(names[g]) > 1 {
			form = "%ss %s are locked by %s"
		}
		parts = append(parts, fmt.Sprintf(form, g.kind, fleet.Fold(names[g]), g.holder))
	}
	advice := "A lock ends when its work or its process does"
	if suspended != nil {
		advice = "The holder's " + suspended.Error()
	}
	return fleet.Clean(strings.Join(parts, "; ")) + ". " + advice
}

// Lock takes all of the keys or, with a *LockedError, none. It never waits for a holder.
// A holder with no PID or Since gets this process's and the present time.
func (s *Store) Lock(ctx context.Context, holder fleet.Holder, keys []Key) (*Lease, error) {
	return s.lock(ctx, s.commit, holder, keys)
}

type commitFunc func(context.Context, func(*batch) (refusal, err error)) error

func (s *Store) lock(ctx context.Context, commit commitFunc, holder fleet.Holder, keys []Key) (*Lease, error) {
	holder.PID = cmp.Or(holder.PID, os.Getpid())
	if holder.Since.IsZero() {
		holder.Since = time.Now()
	}
	keys = slices.Compact(slices.SortedFunc(slices.Values(keys), Key.compare))
	lease := &Lease{store: s, id: randomID(), keys: map[Key]bool{}}
	err := commit(ctx, func(b *batch) (refusal, err error) {
		held, dead, err := s.conflicts(b.Tx, keys)
		if err != nil {
			return nil, err
		}
		if len(held) > 0 {
			return &LockedError{held}, nil
		}
		for _, owner := range dead {
			if err := b.changeLocks(`DELETE FROM locks WHERE owner = $1`, owner); err != nil {
				return nil, err
			}
		}
		lease.ownerContext = s.db.ownerContext()
		rows := make([][]any, len(keys))
		for i, key := range keys {
			lease.keys[key] = true
			rows[i] = []any{key.Kind, key.Name, s.db.self(), lease.id, storable(holder.Who),
				holder.PID, storable(holder.Command),
				holder.Since.UTC().Format(time.RFC3339Nano), holder.Run, storable(holder.CancelledBy)}
		}
		b.locksChanged = b.locksChanged || len(rows) > 0
		return nil, s.insert(b.Tx,
			`INSERT INTO locks (kind, name, owner, lease, who, pid, command, since, run, cancelled_by) VALUES %s`, rows)
	})
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// conflicts finds which of keys are held by running processes, and which owners have died.
func (s *Store) conflicts(tx *sql.Tx, keys []Key) (held map[Key]fleet.Holder, dead []string, err error) {
	table, err := readLocks(tx)
	if err != nil {
		return nil, nil, err
	}
	held = map[Key]fleet.Holder{}
	for owner, locks := range table {
		if !s.db.alive(owner) {
			dead = append(dead, owner)
			continue
		}
		for _, key := range keys {
			if holder, ok := locks[key]; ok {
				held[key] = holder
			}
		}
	}
	return held, dead, nil
}

func (b *batch) changeLocks(statement string, args ...any) error {
	result, err := b.Exec(statement, args...)
	if err != nil {
		return err
	}
	n, err := result.RowsAffected()
	b.locksChanged = b.locksChanged || n > 0
	return err
}

// lockTable holds locks by their owner, a process.
type lockTable map[string]map[Key]fleet.Holder

func readLocks(tx *sql.Tx) (lockTable, error) {
	table := lockTable{}
	return table, each(tx, func(rows *sql.Rows) (err error) {
		var key Key
		var holder fleet.Holder
		var owner, since string
		if err := rows.Scan(&key.Kind, &key.Name, &owner, &holder.Who, &holder.PID,
			&holder.Command, &since, &holder.Run, &holder.CancelledBy); err != nil {
			return err
		}
		if holder.Since, err = time.Parse(time.RFC3339Nano, since); err != nil {
			return damaged(fmt.Errorf("the lock on %s: %w", key, err))
		}
		if table[owner] == nil {
			table[owner] = map[Key]fleet.Holder{}
		}
		table[owner][key] = holder
		return nil
	}, `SELECT kind, name, owner, who, pid, command, since, run, cancelled_by FROM locks`)
}
