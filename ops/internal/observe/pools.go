package observe

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/roster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const poolTimeout = 5 * time.Second

// Pool reads one pool now.
func (o *serviceReader) Pool(ctx context.Context, name string) ([]fleet.PoolEntry, error) {
	bounded, cancel := context.WithTimeout(ctx, poolTimeout)
	defer cancel()
	entries, err := o.drivers.Pools[name].List(bounded)
	if err != nil && bounded.Err() != nil {
		err = fault.Errorf(fault.Transient, "pool %s did not answer within %s", name, poolTimeout)
	}
	for i := range entries {
		entries[i].Name, entries[i].Address = o.entryText(entries[i].Name), o.entryText(entries[i].Address)
	}
	return entries, err
}

// entryText makes an entry's name or address fit to show. A node's own is kept whole, even if a secret
// happens to be part of it: it is on show anyway, and the entry is matched by it.
func (o *serviceReader) entryText(text string) string {
	sanitize := o.text.Sanitize(text)
	if sanitize != text && roster.Roster(o.inv.Nodes).Has(text) {
		return text
	}
	return sanitize
}

// poolID digests the keys that say where a pool lives. A script pool has none: its commands are told
// the pool's name, so two with the same commands may be different pools.
func poolID(p *inventory.Pool) string {
	if p.Driver == "script" {
		return ""
	}
	name := strings.ToLower(strings.TrimSuffix(p.DNSName, "."))
	digest := sha256.Sum256(fmt.Appendf(nil, "%q",
		[]string{p.Driver, p.On, p.Socket, p.Backend, p.File, p.Server, name}))
	return hex.EncodeToString(digest[:8])
}

func (o *serviceReader) pools(svc services) []*fleet.Pool {
	var pools []*fleet.Pool
	for _, name := range slices.Sorted(maps.Keys(o.inv.Pools)) {
		p := svc.pools[name]
		p.Name, p.ID, p.Entries = name, poolID(o.inv.Pools[name]), slices.Clone(p.Entries)
		pools = append(pools, &p)
	}
	return pools
}
