package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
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
	names := map[group][]string{}
	for _, key := range slices.SortedFunc(maps.Keys(e.Held), Key.compare) {
		h := e.Held[key]
		g := group{key.Kind, fmt.Sprintf("%s since %s (pid %d: %s)",
			h.Who, h.Since.Local().Format("2006-01-02 15:04:05 MST"), h.PID, h.Command)}
		if names[g] == nil {
			groups = append(groups, g)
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
	return fleet.Clean(strings.Join(parts, "; ")) + ". A lock ends when its work or its process does"
}

// Lease is a set of locks, and the right to save the records that they cover.
type Lease struct {
	store *Store
	id    string
}

// Lock takes all of the keys or, with a *LockedError, none. It never waits for a holder.
// A holder with no PID or Since gets this process's and the present time.
func (s *Store) Lock(ctx context.Context, holder fleet.Holder, keys []Key) (*Lease, error) {
	holder.PID = cmp.Or(holder.PID, os.Getpid())
	if holder.Since.IsZero() {
		holder.Since = time.Now()
	}
	keys = slices.Compact(slices.SortedFunc(slices.Values(keys), Key.compare))
	lease := &Lease{s, randomID()}
	err := s.commit(ctx, func(b *batch) (refusal, err error) {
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
		for _, key := range keys {
			err := b.changeLocks(`INSERT INTO locks (kind, name, owner, lease, who, pid, command, since, run, cancelled_by)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
				key.Kind, key.Name, s.db.self(), lease.id, holder.Who, holder.PID, holder.Command, holder.Since.UTC().Format(time.RFC3339Nano),
				holder.Run, holder.CancelledBy)
			if err != nil {
				return nil, err
			}
		}
		return nil, nil
	})
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// conflicts finds which of keys the living hold, and which owners have died.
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

// Release gives up the keys named, or all if none is. Keys that the lease doesn't hold are ignored.
// If it fails, the locks go with this process's next write, or its end.
func (l *Lease) Release(keys ...Key) error {
	keys = slices.Clone(keys)
	release := func(b *batch) error {
		if len(keys) == 0 {
			return b.changeLocks(`DELETE FROM locks WHERE lease = $1`, l.id)
		}
		for _, key := range keys {
			if err := b.changeLocks(`DELETE FROM locks WHERE kind = $1 AND name = $2 AND lease = $3`, key.Kind, key.Name, l.id); err != nil {
				return err
			}
		}
		return nil
	}
	err := l.store.commit(context.Background(), func(b *batch) (_, err error) { return nil, release(b) })
	if err == nil || errors.Is(err, errClosed) {
		return nil
	}
	l.store.writes.owe(release)
	return err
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
		if err := rows.Scan(&key.Kind, &key.Name, &owner, &holder.Who, &holder.PID, &holder.Command, &since, &holder.Run, &holder.CancelledBy); err != nil {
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
