package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/rackhand/rackhand/ops/fleet"
)

// State is the store at one instant. It is shared, so nothing in it may be changed.
type State struct {
	ID string // empty until the store is created
	// Revision grows when records change. Locks and history don't move it.
	Revision int64
	Nodes    map[string]fleet.Record
	Clusters map[string]fleet.ClusterRecord
	Locks    map[Key]fleet.Holder // only those whose process is alive
}

func emptyState() *State {
	return &State{
		Nodes: map[string]fleet.Record{}, Clusters: map[string]fleet.ClusterRecord{}, Locks: map[Key]fleet.Holder{},
	}
}

// cache is what Load last read.
type cache struct {
	sync.Mutex
	snapshot
	begun     atomic.Int64 // counts reads
	failure   error        // of the last read
	shareable bool         // the last read was not cut short by its caller
	last      atomic.Pointer[State]
}

type snapshot struct {
	state        *State
	lockRevision int64
	locks        lockTable // state.Locks, by owner
}

var errReplaced = errors.New("it was deleted or replaced while in use. Check it, then start rackhand again")

// Load reads the store. It returns the same pointer for as long as no record or lock changes.
func (s *Store) Load(ctx context.Context) (*State, error) {
	c := &s.cache
	before := c.begun.Load()
	c.Lock()
	defer c.Unlock()
	// Callers that wait together share a read, as long as it began after they asked.
	if c.begun.Load() == before || !c.shareable {
		c.begun.Add(1)
		c.failure = s.refresh(ctx)
		c.shareable = ctx.Err() == nil
	}
	if c.failure != nil {
		return nil, c.failure
	}
	c.last.Store(c.state)
	return c.state, nil
}

// Latest is Load or, if that fails, what Load last returned.
func (s *Store) Latest(ctx context.Context) *State {
	_, _ = s.Load(ctx)
	return cmp.Or(s.cache.last.Load(), emptyState())
}

func (s *Store) refresh(ctx context.Context) error {
	c := &s.cache
	// A lock's owner may have finished its work and exited after the snapshot was taken. Only a later snapshot shows
	// what it left, so each owner that is found dead requires a new one.
	dead := map[string]bool{}
	for {
		next := c.snapshot
		err := s.view(ctx, func(tx *sql.Tx, h head) (err error) {
			next, err = c.advance(tx, h, dead)
			return err
		})
		if err != nil {
			return s.failed("read", err)
		}
		c.snapshot = next
		known := len(dead)
		for owner := range c.locks {
			if !s.db.alive(owner) {
				dead[owner] = true
			}
		}
		if len(dead) == known {
			return nil
		}
	}
}

// advance returns the snapshot that tx sees, without the locks of dead processes. It reuses what it can of old.
func (old snapshot) advance(tx *sql.Tx, h head, dead map[string]bool) (snapshot, error) {
	if old.state.ID != "" && (h.id != old.state.ID || h.revision < old.state.Revision) {
		return old, errReplaced
	}
	fresh := old.state.ID == ""
	newRecords := fresh || h.revision != old.state.Revision
	newLocks := fresh || h.lockRevision != old.lockRevision || len(dead) > 0
	if !newRecords && !newLocks {
		return old, nil
	}
	state := *old.state
	next := snapshot{&state, h.lockRevision, old.locks}
	if newRecords {
		if err := state.readRecords(tx); err != nil {
			return old, err
		}
	}
	state.ID, state.Revision = h.id, h.revision
	if newLocks {
		var err error
		if next.locks, err = readLocks(tx); err != nil {
			return old, err
		}
		state.Locks = map[Key]fleet.Holder{}
		for owner, held := range next.locks {
			if dead[owner] {
				delete(next.locks, owner)
			} else {
				maps.Copy(state.Locks, held)
			}
		}
	}
	return next, nil
}

// readRecords replaces the maps with copies that hold the changes made since s.Revision.
func (s *State) readRecords(tx *sql.Tx) error {
	s.Nodes, s.Clusters = maps.Clone(s.Nodes), maps.Clone(s.Clusters)
	return each(tx, func(rows *sql.Rows) error {
		var key Key
		var body sql.NullString
		if err := rows.Scan(&key.Kind, &key.Name, &body); err != nil {
			return err
		}
		switch key.Kind {
		case kindNode:
			return decode(s.Nodes, key, body)
		case kindCluster:
			return decode(s.Clusters, key, body)
		}
		return damaged(fmt.Errorf("the record of %s is of no known kind", key))
	}, `SELECT kind, name, body FROM records WHERE revision > $1`, s.Revision)
}

func decode[R fleet.Record | fleet.ClusterRecord](into map[string]R, key Key, body sql.NullString) error {
	if !body.Valid {
		delete(into, key.Name)
		return nil
	}
	var record R
	if err := json.Unmarshal([]byte(body.String), &record); err != nil {
		return damaged(fmt.Errorf("the record of %s: %w", key, err))
	}
	into[key.Name] = record
	return nil
}
