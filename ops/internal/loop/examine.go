package loop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/execute"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/store"
	"github.com/rackhand/rackhand/ops/plan"
)

// settleClusterRequest spells out the cluster and the paths, so that a saved plan means the same from any folder.
func settleClusterRequest(inv *inventory.Inventory, req plan.Request) (_ plan.Request, err error) {
	if !req.Verb.TakesCluster() {
		return req, nil
	}
	if req.Operand, err = req.Cluster(inv); err != nil {
		return req, err
	}
	req.Select = inventory.Selector{}
	if err := checkDestination(req); err != nil {
		return req, err
	}
	for _, path := range []*string{&req.From, &req.To} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return req, err
}

func checkDestination(req plan.Request) error {
	if req.To == "" {
		return nil
	}
	folder := req.To
	if info, err := os.Stat(req.To); req.Verb == plan.Backup && (err != nil || !info.IsDir()) {
		if _, err := os.Lstat(req.To); err == nil {
			return fmt.Errorf("%s exists, and a backup never replaces a file; choose another name, or a folder", req.To)
		}
		folder = filepath.Dir(req.To)
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no folder %s for the backup", folder)
	}
	return nil
}

// examineCluster adds to the snapshot what backup and recover go by: the file, and how each member stands.
func (l *Loop) examineCluster(
	ctx context.Context, cfg execute.Config, req plan.Request, scope []*inventory.Node, held []store.Key,
) (_ *fleet.Snapshot, err error) {
	c := cfg.Snapshot.Cluster(req.Operand)
	if req.Verb == plan.Backup {
		if slices.ContainsFunc(c.Members, func(m fleet.Member) bool { return m.Leader || m.Healthy }) {
			return cfg.Snapshot, nil
		}
		depth := observe.Services | observe.BMC | observe.Host
		if cfg.Snapshot, err = l.Observer.Observe(ctx, scope, depth, held...); err != nil {
			return nil, err
		}
	}
	switch driver := l.Drivers.Clusters[req.Operand].(cluster.Recoverable).Recoverer(); {
	case req.From != "":
		file, err := driver.Verify(req.From)
		if problem, ok := errors.AsType[*fs.PathError](err); ok {
			err = problem.Err
		}
		if err != nil {
			return nil, &BadRequest{fmt.Errorf("--from %s: %w", req.From, err)}
		}
		c.File = &file
	case c.Restoring():
		// It is needed only if another member is to be restored, and the plan says so then.
		if file, err := driver.Verify(c.Recovery().File); err == nil && file.Sum == c.Recovery().Sum {
			c.File = &file
		}
	}
	execute.Examine(ctx, cfg, req, scope)
	return cfg.Snapshot, ctx.Err()
}
