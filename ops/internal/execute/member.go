package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

func (w *worker) driver() cluster.Driver { return w.Drivers.Clusters[w.step.Binding.Subject] }

func (r *run) clusterRecord(name string) *fleet.ClusterRecord {
	r.clusterMu.Lock()
	defer r.clusterMu.Unlock()
	return r.clusters[name]
}

func (w *worker) known() cluster.Known {
	name := w.step.Binding.Subject
	return w.Observer.Known(name, w.clusterRecord(name))
}

func (w *worker) look(ctx context.Context, name string) fleet.ClusterView {
	return w.Observer.Cluster(ctx, name, w.clusterRecord(name))
}

// saveCluster saves the node's record and the cluster's as one. edit returns nil to drop the latter.
func (w *worker) saveCluster(name string, edit func(fleet.ClusterRecord) *fleet.ClusterRecord) error {
	w.clusterMu.Lock()
	defer w.clusterMu.Unlock()
	record := edit(*cmp.Or(w.clusters[name], &fleet.ClusterRecord{Name: name}))
	change := w.change()
	if record == nil {
		change.DropClusters = []string{name}
	} else {
		change.Clusters = []fleet.ClusterRecord{*record}
	}
	err := w.save(change)
	if err == nil {
		w.clusters[name] = record
	}
	return err
}

func (w *worker) dropCluster(name string) error {
	return w.saveCluster(name, func(fleet.ClusterRecord) *fleet.ClusterRecord { return nil })
}

func (w *worker) saveView(name string, view fleet.ClusterView) error {
	return w.saveCluster(name, func(r fleet.ClusterRecord) *fleet.ClusterRecord {
		r.ID, r.Members = view.ID, observe.Peers(view)
		return &r
	})
}

func (w *worker) member() cluster.Node {
	node := w.Observer.Member(w.node)
	node.Progress = w.say
	if seat := w.record.Seat; seat != nil && w.node.Cluster != nil && seat.Cluster == w.node.Cluster.Name {
		node.ID = seat.MemberID
	}
	node.Run = func(ctx context.Context, script string, env map[string]string) error {
		return w.host().RunOnce(ctx, NewID(), w.command(script, env))
	}
	return node
}

// self is the node's member of the named cluster, or nil.
func (w *worker) self(cluster string, view fleet.ClusterView) *fleet.Member {
	return observe.MemberKey(w.node, w.record, cluster).Find(view.Members)
}

func (w *worker) memberCheck(ctx context.Context, name string) fleet.Check {
	view := w.look(ctx, name)
	switch m := w.self(name, view); {
	case m != nil && m.Healthy:
		if witness, ok := w.Drivers.Clusters[name].(cluster.SelfChecker); ok {
			if err := witness.CheckSelf(ctx, w.member()); err != nil {
				return fleet.Check{Reason: err.Error()}
			}
		}
		return fleet.Check{OK: true}
	case m != nil && m.Reason != "":
		return fleet.Check{Reason: m.Reason, Hopeless: m.Foreign}
	case view.Answered && m == nil:
		return fleet.Check{Reason: "missing from cluster " + name, Hopeless: true}
	}
	return fleet.Check{Reason: "cluster " + name + " doesn't answer"}
}

// seat records the node as a full member.
func (w *worker) seat(view fleet.ClusterView) error {
	name := w.step.Binding.Subject
	m := w.self(name, view)
	if !view.Answered || m == nil || m.Learner {
		return fault.Errorf(fault.Transient, "cluster %s doesn't list it as a full member", name)
	}
	w.record.Seat = &fleet.Seat{Cluster: name, MemberID: m.ID}
	return w.saveView(name, view)
}

// clearData sets aside what an earlier membership left behind. It touches only what is known to be ours.
func (w *worker) clearData(ctx context.Context, clusterID string) error {
	driver, node, seat := w.driver(), w.member(), w.record.Seat
	id, err := driver.Serves(ctx, node.Address)
	if err != nil {
		return err
	}
	// A member of a cluster that we ended may have been started again by its unit.
	ended := seat != nil && seat.Left && !seat.Stopped
	if id != "" && (seat == nil || id != clusterID && !ended) {
		return fmt.Errorf("it runs a member of cluster %s, and a running member is never reset; stop that first", id)
	}
	data, err := driver.HasData(ctx, node)
	switch {
	case err != nil:
		return err
	case data && seat == nil:
		return errors.New(plan.ForeignData(w.node))
	case !data && id == "":
		return nil
	}
	if err := w.stopService(ctx); err != nil {
		return err
	}
	return driver.Reset(ctx, node)
}

func (w *worker) join(ctx context.Context) error {
	name := w.step.Binding.Subject
	ctx, cancel := context.WithTimeout(ctx, w.node.Timeouts.Health)
	defer cancel()
	view, err := w.awaitAnswer(ctx, name)
	if err != nil {
		return err
	}
	if w.self(name, view) == nil {
		if err := w.checkUnstacked(ctx); err != nil {
			return err
		}
		if err := w.clearData(ctx, view.ID); err != nil {
			return err
		}
	}
	w.record.Seat = &fleet.Seat{Cluster: name}
	if err := w.saveRecord(); err != nil {
		return err
	}
	if err := w.driver().Join(ctx, w.known(), w.member()); err != nil {
		return crashMayPass(err)
	}
	// The member that answers may be a moment behind the promotion.
	_, err = poll(ctx, electionGrace, func() (bool, error) {
		view = w.look(ctx, name)
		m := w.self(name, view)
		return view.Answered && m != nil && !m.Learner, nil
	})
	if err != nil {
		return err
	}
	return w.seat(view)
}

func (w *worker) awaitAnswer(ctx context.Context, name string) (view fleet.ClusterView, err error) {
	answered, _ := poll(ctx, w.node.Timeouts.Health, func() (bool, error) {
		view = w.look(ctx, name)
		return view.Answered, nil
	})
	if !answered {
		return view, fault.Errorf(fault.Transient, "cluster %s doesn't answer", name)
	}
	return view, nil
}

func (w *worker) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, w.node.Timeouts.Health)
	defer cancel()
	driver, node := w.driver(), w.member()
	if id, _ := driver.Serves(ctx, node.Address); id == "" && w.node.Cluster.Driver == "etcd" {
		data, err := driver.HasData(ctx, node)
		if err != nil {
			return err
		}
		if !data {
			// A voter that forgets its votes can break consensus.
			return fmt.Errorf("it is a member, but its data is gone. To add it afresh: rackhand leave %[1]s, then rackhand join %[1]s", w.name)
		}
	}
	return crashMayPass(driver.Start(ctx, w.known(), node))
}

func crashMayPass(err error) error {
	if errors.Is(err, cluster.ErrExited) {
		return fault.As(fault.Transient, err)
	}
	return err
}
