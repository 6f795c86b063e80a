package execute

import (
	"context"
	"errors"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// poolLocks let a step read and change a pool with nobody in between, in this process or another.
// A run doesn't hold them throughout, so that runs on other nodes of the same pool can go on beside it.
type poolLocks struct {
	lease  *store.Lease
	holder fleet.Holder
	local  map[string]chan struct{}
}

func newPoolLocks(cfg Config) *poolLocks {
	l := &poolLocks{lease: cfg.Lease, holder: cfg.Holder, local: map[string]chan struct{}{}}
	for name := range cfg.Inventory.Pools {
		l.local[name] = make(chan struct{}, 1)
	}
	return l
}

// with calls change under the pool's lock. The limit bounds both the wait and the change.
func (l *poolLocks) with(
	ctx context.Context, name string, limit time.Duration, change func(context.Context) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	release, err := acquire(ctx, l.local[name])
	if err != nil {
		return transientf("pool %s was busy with other nodes for %s (timeouts.drain)", name, limit)
	}
	defer release()
	var (
		lease *store.Lease
		busy  error
	)
	err = poll(ctx, limit, func() (_ bool, err error) {
		lease, err = l.lease.Lock(ctx, l.holder, []store.Key{store.PoolKey(name)})
		if _, locked := errors.AsType[*store.LockedError](err); locked {
			busy = err
			return false, nil
		}
		return true, err
	})
	if err != nil && busy != nil && (errors.Is(err, errTimedOut) || ctx.Err() != nil) {
		return transientf("pool %s was busy for %s (timeouts.drain): %w", name, limit, busy)
	}
	if err != nil {
		return err
	}
	defer func() { _ = lease.Release() }() // a row left behind dies with the process
	return change(ctx)
}
