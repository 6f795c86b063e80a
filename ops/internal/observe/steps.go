package observe

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
)

// maxStepChecks bounds the nodes whose files are open at once.
const maxStepChecks = 32

// Use is something that a plan will use for a node: a workflow step, a profile to discover it with,
// or a cluster to drain it in.
type Use struct {
	Key      string
	Step     inventory.Step
	Discover bool
	Drain    string
}

// CheckUses looks at the files, images and services that steps need (R1), and notes in the snapshot
// those that won't do. It reports whether all will. Images are large, so only planned steps are checked.
func (o *Observer) CheckUses(ctx context.Context, snap *fleet.Snapshot, uses map[string][]Use) bool {
	var (
		wg     sync.WaitGroup
		failed atomic.Bool
	)
	slots := make(chan struct{}, maxStepChecks)
	for name, list := range uses {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			seen := &snap.Node(name).Seen
			seen.Unusable = map[string]string{}
			if snap.Link != nil && slices.ContainsFunc(list, func(u Use) bool { return u.Step.Kind == inventory.StepNetboot }) {
				return // the plan sends it to the jump host, and what this machine lacks is beside the point
			}
			for _, use := range list {
				if err := o.usable(ctx, o.inv.Node(name), use); err != nil {
					seen.Unusable[use.Key] = o.Sanitize(err.Error())
					failed.Store(true)
				}
			}
		})
	}
	wg.Wait()
	return !failed.Load()
}

func (o *Observer) usable(ctx context.Context, n *inventory.Node, use Use) error {
	if use.Drain != "" {
		return o.drainable(ctx, n, use.Drain)
	}
	switch s := use.Step; s.Kind {
	case inventory.StepUpload:
		r, err := s.Upload.Open(n)
		if err != nil {
			return err
		}
		return r.Close()
	case inventory.StepNetboot:
		if _, err := o.drivers.SSH.Host(n).PublicKeys(ctx); err != nil {
			return err
		}
		return o.drivers.Netboot.Check(n, s.Profile, use.Discover)
	case inventory.StepWriteImage:
		if err := disk.CheckNetwork(n); err != nil {
			return err
		}
		return o.drivers.Images.Check(ctx, s.Image)
	}
	return nil
}

func (o *Observer) drainable(ctx context.Context, n *inventory.Node, name string) error {
	drainer, ok := o.drivers.Clusters[name].(cluster.Drainer)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, n.Timeouts.SSH)
	defer cancel()
	losses, err := drainer.Losses(ctx, o.Member(n))
	if err == nil && len(losses) > 0 {
		return fmt.Errorf("a drain would lose %s; move that, or allow it under the cluster's drain key", strings.Join(losses, ", "))
	}
	return err
}
