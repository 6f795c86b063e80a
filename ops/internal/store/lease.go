package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Lease is a set of locks, and the right to save the records that they cover.
type Lease struct {
	store        *Store
	id           string
	ownerContext context.Context
	keys         map[Key]bool // used only within batches
}

// Lost says why the lease's locks may have passed to others, or is nil. Once lost, it stays lost.
func (l *Lease) Lost() error {
	if l.ownerContext.Err() == nil {
		return nil
	}
	return l.store.failed("write",
		fmt.Errorf("the connection was lost, and this run's locks with it (%w)", context.Cause(l.ownerContext)))
}

// OnLoss calls lost as soon as the lease is, unless stop has been called.
func (l *Lease) OnLoss(lost func(error)) (stop func() bool) {
	return context.AfterFunc(l.ownerContext, func() { lost(l.Lost()) })
}

// commit fences a write: a lease that was lost writes nothing, even once the store is back.
func (l *Lease) commit(ctx context.Context, apply func(*batch) (refusal, err error)) error {
	if err := l.Lost(); err != nil {
		return err
	}
	return l.store.commit(ctx, func(b *batch) (refusal, err error) {
		if err := l.Lost(); err != nil {
			return err, nil
		}
		return apply(b)
	})
}

// Lock takes a further lease for the same work, which it can't once this one is lost.
func (l *Lease) Lock(ctx context.Context, holder fleet.Holder, keys []Key) (*Lease, error) {
	return l.store.lock(ctx, l.commit, holder, keys)
}

// Release gives up the keys named, or all if none is. Keys that the lease doesn't hold are ignored.
// If it fails, the locks go with this process's next write, or its end.
func (l *Lease) Release(keys ...Key) error {
	keys = slices.Clone(keys)
	release := func(b *batch) error {
		if len(keys) == 0 {
			clear(l.keys)
			return b.changeLocks(`DELETE FROM locks WHERE lease = $1`, l.id)
		}
		for _, key := range keys {
			delete(l.keys, key)
			if err := b.changeLocks(`DELETE FROM locks WHERE kind = $1 AND name = $2 AND lease = $3`,
				key.Kind, key.Name, l.id); err != nil {
				return err
			}
		}
		return nil
	}
	err := l.commit(context.Background(), func(b *batch) (_, err error) { return nil, release(b) })
	if err == nil || l.Lost() != nil || errors.Is(err, errClosed) {
		return nil //nolint:nilerr // a lease that has ended holds nothing
	}
	l.store.writes.applyLater(release)
	return err
}
