package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// Claims lists the runs under way in every process that shares the store. It asks no node.
func (e *Engine) Claims(ctx context.Context) ([]fleet.Claim, error) {
	snap, err := e.observer.Observe(ctx, nil, 0)
	if err != nil {
		return nil, err
	}
	claims := snap.Claims()
	for i, c := range claims {
		if err := store.CheckHolder(c.Holder); err != nil {
			claims[i].Suspended = err.Error()
		}
	}
	return claims, nil
}

// Cancel asks the run with that ID to stop as on Ctrl-C, whichever process has it, and doesn't wait
// for that. It reports false if the run has ended already. If its process is suspended, the request
// stands, and the result is true with an error that says so.
func (e *Engine) Cancel(ctx context.Context, run string) (bool, error) {
	if e.opts.ReadOnly {
		return false, errReadOnly
	}
	claims, err := e.Claims(ctx)
	i := slices.IndexFunc(claims, func(c fleet.Claim) bool { return c.Run == run })
	if i < 0 {
		return false, err
	}
	claim, entry := claims[i], e.loop.Stamp(run, "cancel")
	entry.Time, entry.Action, entry.Outcome, entry.Text = time.Now(), "cancel", "cancelled", claim.String()
	by := entry.Who + "@" + entry.Where
	if found, err := e.store.Cancel(ctx, run, by); !found {
		return false, err
	}
	entries := make([]fleet.Entry, len(claim.Nodes))
	for i, name := range claim.Nodes {
		entry.Node = name
		entries[i] = entry
		e.store.Log(name, "cancelled by "+by)
	}
	if err := e.store.Note(context.WithoutCancel(ctx), entries...); err != nil {
		return true, fmt.Errorf("the run is cancelled, but history doesn't say so: %w", err)
	}
	if claim.Suspended != "" {
		return true, fmt.Errorf("%s is cancelled, but can't stop while %s", fleet.Clean(claim.String()),
			claim.Suspended)
	}
	return true, nil
}
