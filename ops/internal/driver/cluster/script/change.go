package script

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func unanswered(view fleet.ClusterView) error {
	switch {
	case view.Answered:
		return nil
	case view.Problem.Lasting:
		return errors.New(view.Problem.Reason)
	}
	return fault.Errorf(fault.Transient, "%s", view.Problem.Reason)
}

// healthyVoters lists the addresses of the healthy voters other than except, which may be nil.
func healthyVoters(view fleet.ClusterView, except *fleet.Member) (addresses []string) {
	for _, m := range view.Members {
		if m.Healthy && m.Votes() && (except == nil || m.ID != except.ID) {
			addresses = append(addresses, m.Address)
		}
	}
	return addresses
}

// Create runs the join command with no peers, unless the node is a cluster of one already.
func (d *Driver) Create(ctx context.Context, _ string, node cluster.Node) (view fleet.ClusterView, err error) {
	created := false
	if !node.Left {
		created, err = d.alreadyCreated(ctx, node)
	}
	if err == nil && !created {
		err = run(ctx, "join", d.config.Join, node, nil)
	}
	if err != nil {
		return view, err
	}
	alone := cluster.Known{Addresses: []string{node.Address}}
	err = retry(ctx, node.Progress, func() error {
		view = d.Observe(ctx, alone)
		return unanswered(view)
	})
	return view, err
}

// alreadyCreated is true for a cluster of one, and false for a node that is in no cluster. Anything else is an error,
// because the join command would set the node's data aside and start a second cluster.
func (d *Driver) alreadyCreated(ctx context.Context, node cluster.Node) (bool, error) {
	n, err := d.nodeAt(node.Address)
	if err != nil {
		return false, err
	}
	var members []fleet.Member
	giveUp := time.Now().Add(d.startupTimeout)
	err = retry(ctx, node.Progress, func() (err error) {
		members, err = d.listMembers(ctx, n)
		switch {
		case !ranAndFailed(err):
			return err
		case time.Now().Before(giveUp):
			return fault.As(fault.Transient, err)
		}
		return fmt.Errorf("it may hold a cluster's data (%w); if that is wanted, start its service by hand, "+
			"and otherwise move the data away, so that members prints nothing", err)
	})
	if err != nil || len(members) == 0 {
		return false, err
	}
	if len(members) > 1 || node.Key().Find(members) == nil {
		return false, fmt.Errorf("it is in a cluster with other members, %s; if that is wanted: rackhand adopt. "+
			"Otherwise stop its service and move its data away", nameOf(members))
	}
	return true, nil
}

// Join runs the join command, unless the node is listed already, and waits until the others see it up.
func (d *Driver) Join(ctx context.Context, known cluster.Known, node cluster.Node) error {
	var (
		self  *fleet.Member
		peers []string
	)
	refresh := func() error {
		view := d.Observe(ctx, known)
		self = node.Key().Find(view.Members)
		peers = healthyVoters(view, self)
		return unanswered(view)
	}
	err := retry(ctx, node.Progress, func() error {
		if err := refresh(); err != nil || self != nil || len(peers) > 0 {
			return err
		}
		// With no peers, the command would create a second cluster.
		return fault.Errorf(fault.Transient, "cluster %s has no healthy voter to join", d.config.Name)
	})
	switch {
	case err != nil:
	case self == nil:
		err = run(ctx, "join", d.config.Join, node, peers)
	case !self.Healthy:
		err = d.Start(ctx, known, node)
	}
	if err != nil {
		return err
	}
	return retry(ctx, node.Progress, func() error {
		switch err := refresh(); {
		case err != nil:
			return err
		case self == nil:
			return fault.Errorf(fault.Transient, "join has run, but members doesn't list %s at %s",
				node.Name, node.Address)
		case !self.Healthy:
			return fault.Errorf(fault.Transient, "%s", self.Reason)
		}
		return nil
	})
}

// Remove runs the leave command, and waits until those who stay no longer list the member.
func (d *Driver) Remove(ctx context.Context, known cluster.Known, memberID string, progress func(string)) error {
	var (
		view   fleet.ClusterView
		member *fleet.Member
	)
	nodes := d.candidates(ctx, known)
	refresh := func() error {
		view, member = d.observe(ctx, known, nodes), nil
		if i := slices.IndexFunc(view.Members, func(m fleet.Member) bool { return m.ID == memberID }); i >= 0 {
			member = &view.Members[i]
		}
		return unanswered(view)
	}
	if err := retry(ctx, progress, refresh); err != nil || member == nil {
		return err
	}
	own := d.nodeOf(member.Peer)
	nodes = slices.DeleteFunc(nodes, func(n *inventory.Node) bool { return n == own })
	if len(nodes) == 0 {
		return errors.New("no member would be left that rackhand can log in to, to confirm that this one has gone")
	}
	var on *inventory.Node
	err := retry(ctx, progress, func() error {
		on = own
		if own != nil && member.Healthy && d.host(own).Connect(ctx) == nil {
			return nil
		}
		good, _ := d.collectAnswers(ctx, nodes)
		good = currentAnswers(good, known)
		if len(good) == 0 {
			return fault.Errorf(fault.Transient, "no other member of %s answers, to run leave on", d.config.Name)
		}
		on = good[0].node
		return nil
	})
	if err != nil {
		return err
	}
	vars := on.Env()
	maps.Copy(vars, env(member.Name, member.Address, member.Worker, healthyVoters(view, member)))
	vars["RACKHAND_LOCAL"] = ""
	if on == own {
		vars["RACKHAND_LOCAL"] = "1"
	}
	if err := known.Guard(ctx); err != nil {
		return err
	}
	progress("running leave on " + on.Name)
	err = d.host(on).RunOnce(ctx, rand.Text(), ssh.Command{
		Script: d.config.Leave, Env: vars, Output: func(line string, _ bool) { progress(line) },
	})
	if err != nil {
		return failed(ctx, "leave", err)
	}
	return retry(ctx, progress, func() error {
		if err := refresh(); err != nil || member == nil {
			return err
		}
		return fault.Errorf(fault.Transient, "leave has run, but members still lists %s", memberID)
	})
}
