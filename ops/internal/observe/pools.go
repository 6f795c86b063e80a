package observe

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const poolTimeout = 5 * time.Second

// Pool reads one pool now.
func (o *Observer) Pool(ctx context.Context, name string) ([]fleet.PoolEntry, error) {
	bounded, cancel := context.WithTimeout(ctx, poolTimeout)
	defer cancel()
	entries, err := o.drivers.Pools[name].List(bounded)
	if err != nil && bounded.Err() != nil {
		err = fault.Errorf(fault.Passing, "pool %s did not answer within %s", name, poolTimeout)
	}
	for i := range entries {
		entries[i].Name, entries[i].Address = fleet.Clean(entries[i].Name), fleet.Clean(entries[i].Address)
	}
	return entries, err
}

func (o *Observer) pools(svc services) []*fleet.Pool {
	var pools []*fleet.Pool
	for _, name := range slices.Sorted(maps.Keys(o.inv.Pools)) {
		p := svc.pools[name]
		p.Name, p.Entries = name, slices.Clone(p.Entries)
		pools = append(pools, &p)
	}
	return pools
}
