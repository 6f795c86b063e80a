package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/process"
)

// grantCache keeps the cost of a packet low while hundreds of machines boot. Which grants there are is always read
// from the database.
type grantCache struct {
	// decoded has the rows of the last read by their text, so that only those that changed are parsed.
	decoded  atomic.Pointer[map[string]*fleet.Grant]
	lastRead struct {
		sync.Mutex
		begun     atomic.Int64 // counts reads
		host      string
		grants    []fleet.Grant
		err       error
		shareable bool // it was not cut short by its caller
	}
}

func netbootKey(host string) Key { return Key{"netboot", host} }

// LockNetboot makes this process the one that answers for a host's grants. If another is, release is nil.
func (s *Store) LockNetboot(ctx context.Context, host string) (release func() error, err error) {
	lease, err := s.Lock(ctx, fleet.Holder{}, []Key{netbootKey(host)})
	if _, held := errors.AsType[*LockedError](err); held {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return func() error { return lease.Release() }, nil
}

// NetbootLocked reports whether a living process answers for a host's grants. The host must be this one.
// If that process is suspended, nobody answers and nobody can take over, which is a *process.SuspendedError.
func (s *Store) NetbootLocked(ctx context.Context, host string) (bool, error) {
	state, err := s.Load(ctx)
	if err != nil {
		return false, err
	}
	holder, held := state.Locks[netbootKey(host)]
	if err := process.Check(holder.PID); err != nil {
		return true, fmt.Errorf("another rackhand answers network boots on this machine, and its %w", err)
	}
	return held, nil
}

// Grants returns a host's grants, less those whose process has died. They are shared, so nothing in them may be
// changed. Callers that wait together share a read, but only one that began after they asked: a grant that any process
// withdrew before the call is never returned.
func (s *Store) Grants(ctx context.Context, host string) ([]fleet.Grant, error) {
	last := &s.grants.lastRead
	before := last.begun.Load()
	last.Lock()
	defer last.Unlock()
	if last.begun.Load() == before || !last.shareable || last.host != host {
		last.begun.Add(1)
		last.host, last.grants = host, nil
		last.err = s.view(ctx, func(tx *sql.Tx, _ head) (err error) {
			last.grants, _, err = s.readGrants(tx, host)
			return err
		})
		last.shareable = ctx.Err() == nil
	}
	return last.grants, s.failed("read", last.err)
}

// AddGrant adds a grant that ends with this process, unless admit objects to one that its host has already.
func (s *Store) AddGrant(ctx context.Context, g fleet.Grant, admit func(other fleet.Grant) error) error {
	body, err := json.Marshal(g)
	if err != nil {
		return s.failed("write", err)
	}
	return s.commit(ctx, func(b *batch) (refusal, err error) {
		others, dead, err := s.readGrants(b.Tx, g.Host)
		if err != nil {
			return nil, err
		}
		for _, other := range others {
			if refusal := admit(other); refusal != nil {
				return refusal, nil
			}
		}
		for _, owner := range dead {
			if _, err := b.Exec(`DELETE FROM grants WHERE owner = $1`, owner); err != nil {
				return nil, err
			}
		}
		_, err = b.Exec(`INSERT INTO grants (id, host, owner, body) VALUES ($1, $2, $3, $4)`,
			g.ID, g.Host, s.db.self(), string(body))
		return nil, err
	})
}

// ChangeGrants shows change each of a host's grants, in one transaction, and saves those for which it returns true.
func (s *Store) ChangeGrants(ctx context.Context, host string, change func(*fleet.Grant) bool) error {
	return s.commit(ctx, func(b *batch) (_, err error) {
		grants, _, err := s.readGrants(b.Tx, host)
		if err != nil {
			return nil, err
		}
		for _, g := range grants {
			if err := b.changeGrant(g, change); err != nil {
				return nil, err
			}
		}
		return nil, nil
	})
}

// ChangeGrant is ChangeGrants for one grant. If that is gone, change isn't called.
func (s *Store) ChangeGrant(ctx context.Context, id string, change func(*fleet.Grant) bool) error {
	return s.commit(ctx, func(b *batch) (_, err error) {
		var owner, body string
		err = b.QueryRow(`SELECT owner, body FROM grants WHERE id = $1`, id).Scan(&owner, &body)
		if errors.Is(err, sql.ErrNoRows) || err == nil && !s.db.alive(owner) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		g, err := s.grants.decode(body)
		if err != nil {
			return nil, err
		}
		return nil, b.changeGrant(*g, change)
	})
}

func (b *batch) changeGrant(g fleet.Grant, change func(*fleet.Grant) bool) error {
	// Readers share the original.
	g.MACs, g.Except, g.Strangers = slices.Clone(g.MACs), slices.Clone(g.Except), slices.Clone(g.Strangers)
	if !change(&g) {
		return nil
	}
	body, err := json.Marshal(g)
	if err != nil {
		return err
	}
	_, err = b.Exec(`UPDATE grants SET body = $1 WHERE id = $2`, string(body), g.ID)
	return err
}

// DropGrant withdraws a grant. If it fails, the grant goes with this process's next write, or its end.
func (s *Store) DropGrant(id string) error {
	drop := func(b *batch) error {
		_, err := b.Exec(`DELETE FROM grants WHERE id = $1`, id)
		return err
	}
	err := s.commit(context.Background(), func(b *batch) (_, err error) { return nil, drop(b) })
	if err == nil || errors.Is(err, errClosed) {
		return nil
	}
	s.writes.applyLater(drop)
	return err
}

func (s *Store) readGrants(tx *sql.Tx, host string) (live []fleet.Grant, dead []string, err error) {
	alive, decoded := map[string]bool{}, map[string]*fleet.Grant{}
	err = each(tx, func(rows *sql.Rows) error {
		var owner, body string
		if err := rows.Scan(&owner, &body); err != nil {
			return err
		}
		if _, probed := alive[owner]; !probed {
			alive[owner] = s.db.alive(owner)
			if !alive[owner] {
				dead = append(dead, owner)
			}
		}
		if !alive[owner] {
			return nil
		}
		g, err := s.grants.decode(body)
		if err != nil {
			return err
		}
		live, decoded[body] = append(live, *g), g
		return nil
	}, `SELECT owner, body FROM grants WHERE host = $1 ORDER BY id`, host)
	if err != nil {
		return nil, nil, err
	}
	s.grants.decoded.Store(&decoded)
	return live, dead, nil
}

func (c *grantCache) decode(body string) (*fleet.Grant, error) {
	if known := c.decoded.Load(); known != nil && (*known)[body] != nil {
		return (*known)[body], nil
	}
	var g fleet.Grant
	if err := json.Unmarshal([]byte(body), &g); err != nil {
		return nil, damaged(fmt.Errorf("a boot grant: %w", err))
	}
	return &g, nil
}
