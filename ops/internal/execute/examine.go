package execute

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

// An examiner finds out how the members of one cluster stand, and notes that in a snapshot. It changes nothing.
type examiner struct {
	*env
	cluster string
	snap    *fleet.Snapshot
}

// Examine looks at the members for the plan of a backup or a recovery. It reads their disks only once the cluster
// is seen to have no quorum, since a database that takes writes can't be copied.
func Examine(ctx context.Context, cfg Config, req plan.Request, nodes []*inventory.Node) {
	cfg.Plan = &plan.Plan{Request: req}
	x := examiner{newEnv(ctx, ctx, cfg), req.Operand, cfg.Snapshot}
	x.each(ctx, nodes, x.probe)
	lost := plan.CheckQuorumLost(x.inv, x.snap, x.cluster, forcesQuorum(req)) == nil
	restoring := x.snap.Cluster(x.cluster).Restoring()
	if lost && !restoring {
		x.each(ctx, nodes, x.readDisk)
	}
	if req.Verb == plan.Recover && (lost || restoring) {
		x.each(ctx, nodes, x.findTool)
	}
}

func forcesQuorum(req plan.Request) bool { return slices.Contains(req.Force, plan.GuardQuorum) }

func (x examiner) each(
	ctx context.Context, nodes []*inventory.Node, look func(context.Context, cluster.Node, *fleet.Node) error,
) {
	var wg sync.WaitGroup
	for _, n := range nodes {
		wg.Go(func() {
			seen := x.snap.Node(n.Name)
			err := look(ctx, recoverable(x.env, n, x.cluster), seen)
			if err != nil && seen.Seen.Standing.Problem == "" {
				seen.Seen.Standing.Problem = x.text.Sanitize(err.Error())
			}
		})
	}
	wg.Wait()
}

func (x examiner) driver() cluster.Recoverer {
	return x.drivers.Clusters[x.cluster].(cluster.Recoverable).Recoverer()
}

func (x examiner) probe(ctx context.Context, node cluster.Node, n *fleet.Node) error {
	n.Seen.Standing = x.driver().Probe(ctx, x.observer.Known(x.cluster, x.snap.Cluster(x.cluster).Record), node)
	if !n.Seen.SSH.OK || n.Seen.Standing.Serves != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, x.inv.Node(n.Name).Timeouts.Health)
	defer cancel()
	runs, err := x.driver().Runs(ctx, node)
	n.Seen.Standing.Stopped = err == nil && !runs
	return err
}

func (x examiner) readDisk(ctx context.Context, node cluster.Node, n *fleet.Node) error {
	standing := &n.Seen.Standing
	if !n.Seen.SSH.OK || standing.Serves != "" || n.OldData != "" {
		return nil
	}
	data, err := x.driver().ReadData(ctx, node)
	if errors.Is(err, cluster.ErrDamaged) {
		standing.Damage = x.text.Sanitize(err.Error())
		return nil
	}
	standing.Data, standing.OnDisk = data, data != nil
	return err
}

func (x examiner) findTool(ctx context.Context, node cluster.Node, n *fleet.Node) (err error) {
	if !n.Seen.SSH.OK {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, x.inv.Node(n.Name).Timeouts.Health)
	defer cancel()
	n.Seen.Standing.Tool, n.Seen.Standing.Bumps, err = x.driver().Tool(ctx, node)
	return err
}

// recoverable is the node as a Recoverer takes it, able to be asked but not changed.
func recoverable(e *env, n *inventory.Node, clusterName string) cluster.Node {
	node := e.observer.Member(n)
	if n.Cluster != nil && n.Cluster.Etcd == clusterName {
		node.KubeDir = n.Cluster.DataDir
	}
	node.Fetch = func(ctx context.Context, path string, w io.Writer) error {
		host, ok := e.drivers.SSH.Host(n).(*ssh.Host)
		if !ok {
			return errors.New("files are fetched only over SSH")
		}
		_, err := ssh.Download(ctx, host, path, w)
		return err
	}
	return node
}

// recoveryState is what the steps of one run pass on to each other.
type recoveryState struct {
	// path, source and backup are set by the backup, which all steps that read them come after.
	path, source string
	backup       *fleet.Backup
	// waking is held while a member that has old data is powered on.
	waking chan struct{}
}

// A recovery is a step that is part of one, or of what it has left to do.
type recovery struct{ membership }

func inRecovery(s *step) recovery { return recovery{inCluster(s)} }

func (r recovery) recoverer() cluster.Recoverer {
	return r.driver().(cluster.Recoverable).Recoverer()
}

// target is the step's node as a Recoverer takes it.
func (r recovery) target() cluster.Node {
	node := recoverable(r.env, r.node, r.cluster)
	node.Progress, node.Run = r.progress, r.asMember().Run
	node.Send = func(ctx context.Context, path string, from io.Reader) error {
		return r.host().Upload(ctx, path, 0o600, from)
	}
	return node
}

func (r recovery) isStacked() bool { return r.node.Cluster != nil && r.node.Cluster.Etcd == r.cluster }

// onRecord is the cluster's latest recovery, or one that is empty.
func (r recovery) onRecord() fleet.Recovery {
	if record := r.clusters.get(r.cluster); record != nil && record.Recovery != nil {
		return *record.Recovery
	}
	return fleet.Recovery{}
}

// examine looks at those nodes now.
func (r recovery) examine(ctx context.Context, nodes []*inventory.Node) (examiner, error) {
	snap, err := r.observer.Observe(ctx, nodes, observe.BMC|observe.Host|observe.Services)
	if err != nil {
		return examiner{}, err
	}
	x := examiner{r.env, r.cluster, snap}
	x.each(ctx, nodes, x.probe)
	return x, ctx.Err()
}

// examineAll looks at every node that the request is about.
func (r recovery) examineAll(ctx context.Context) (examiner, []*inventory.Node, error) {
	nodes, err := plan.Scope(r.inv, r.plan.Request)
	if err != nil {
		return examiner{}, nil, err
	}
	x, err := r.examine(ctx, nodes)
	return x, nodes, err
}

// checkStillLost fails if the cluster may have quorum again, or if a member has come back that has a later revision.
// A revision of zero is not compared. reread names nodes whose disks may have changed since the plan.
func (r recovery) checkStillLost(ctx context.Context, revision int64, reread ...string) (examiner, error) {
	x, nodes, err := r.examineAll(ctx)
	if err != nil {
		return x, err
	}
	if err := plan.CheckQuorumLost(r.inv, x.snap, r.cluster, forcesQuorum(r.plan.Request)); err != nil {
		return x, transientf("nothing is restored: %w", err)
	}
	if revision == 0 || r.plan.Request.From != "" {
		return x, nil
	}
	// The plan has read the other disks, moments ago.
	x.each(ctx, slices.DeleteFunc(slices.Clone(nodes), func(n *inventory.Node) bool {
		return r.snapshot.Node(n.Name).Seen.SSH.OK && !slices.Contains(reread, n.Name)
	}), x.readDisk)
	for _, n := range nodes {
		now := x.snap.Node(n.Name)
		if standing := now.Seen.Standing; standing.Problem != "" {
			return x, fmt.Errorf("nothing is restored, since %s may have fresher data: %s", n.Name, standing.Problem)
		} else if standing.Data != nil && standing.Data.Revision > revision && now.OldData == "" {
			return x, transientf("nothing is restored, since %s has fresher data (revision %d, not %d); plan again",
				n.Name, standing.Data.Revision, revision)
		}
	}
	return x, nil
}
