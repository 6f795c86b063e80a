package script

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/remote"
)

func unanswered(view fleet.ClusterView) error {
	switch {
	case view.Answered:
		return nil
	case view.Problem.Lasting:
		return errors.New(view.Problem.Reason)
	}
	return fault.Errorf(fault.Passing, "%s", view.Problem.Reason)
}

// healthyVoters lists their addresses, less that of one member.
func healthyVoters(view fleet.ClusterView, but *fleet.Member) (addresses []string) {
	for _, m := range view.Members {
		if m.Healthy && m.Votes() && (but == nil || m.ID != but.ID) {
			addresses = append(addresses, m.Address)
		}
	}
	return addresses
}

// Found runs the join command with no peers, unless the node is a cluster of one already.
func (d *Driver) Found(ctx context.Context, _ string, node cluster.Node) (view fleet.ClusterView, err error) {
	alone := cluster.Known{Addresses: []string{node.Address}}
	if view = d.Look(ctx, alone); view.Answered && len(view.Members) == 1 {
		return view, nil
	}
	if err := run(ctx, "join", d.config.Join, node, nil); err != nil {
		return view, err
	}
	err = await(ctx, node.Say, func() error {
		view = d.Look(ctx, alone)
		return unanswered(view)
	})
	return view, err
}

// Join runs the join command, unless the node is listed already, and waits until the others see it up.
func (d *Driver) Join(ctx context.Context, known cluster.Known, node cluster.Node) error {
	var (
		self  *fleet.Member
		peers []string
	)
	look := func() error {
		view := d.Look(ctx, known)
		self = find(view.Members, node.Name, node.Address)
		peers = healthyVoters(view, self)
		return unanswered(view)
	}
	err := await(ctx, node.Say, func() error {
		if err := look(); err != nil || self != nil || len(peers) > 0 {
			return err
		}
		// With no peers, the command would found a second cluster (R7).
		return fault.Errorf(fault.Passing, "cluster %s has no healthy voter to join", d.config.Name)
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
	return await(ctx, node.Say, func() error {
		switch err := look(); {
		case err != nil:
			return err
		case self == nil:
			return fault.Errorf(fault.Passing, "join has run, but members doesn't list %s at %s", node.Name, node.Address)
		case !self.Healthy:
			return fault.Errorf(fault.Passing, "%s", self.Reason)
		}
		return nil
	})
}

// Remove runs the leave command, and waits until those who stay no longer list the member.
func (d *Driver) Remove(ctx context.Context, known cluster.Known, memberID string, say func(string)) error {
	var (
		view   fleet.ClusterView
		member *fleet.Member
	)
	nodes := d.candidates(ctx, known)
	look := func() error {
		view, member = d.look(ctx, known, nodes), nil
		if i := slices.IndexFunc(view.Members, func(m fleet.Member) bool { return m.ID == memberID }); i >= 0 {
			member = &view.Members[i]
		}
		return unanswered(view)
	}
	if err := await(ctx, say, look); err != nil || member == nil {
		return err
	}
	own := d.nodeOf(member.Peer)
	if nodes = slices.DeleteFunc(nodes, func(n *inventory.Node) bool { return n == own }); len(nodes) == 0 {
		return errors.New("no member would be left that rackhand can log in to, to confirm that this one has gone")
	}
	var on *inventory.Node
	err := await(ctx, say, func() error {
		if on = own; own != nil && member.Healthy && d.host(own).Connect(ctx) == nil {
			return nil
		}
		good, _ := d.canvass(ctx, nodes)
		if good = believed(good, known); len(good) == 0 {
			return fault.Errorf(fault.Passing, "no other member of %s answers, to run leave on", d.config.Name)
		}
		on = good[0].node
		return nil
	})
	if err != nil {
		return err
	}
	vars := on.Env()
	maps.Copy(vars, env(member.Name, member.Address, member.Worker, healthyVoters(view, member)))
	if vars["RACKHAND_LOCAL"] = ""; on == own {
		vars["RACKHAND_LOCAL"] = "1"
	}
	if err := known.Guard(ctx); err != nil {
		return err
	}
	say("running leave on " + on.Name)
	err = d.host(on).RunOnce(ctx, rand.Text(), remote.Command{Script: d.config.Leave, Env: vars, Output: func(line string, _ bool) { say(line) }})
	if err != nil {
		return failed(ctx, "leave", err)
	}
	return await(ctx, say, func() error {
		if err := look(); err != nil || member == nil {
			return err
		}
		return fault.Errorf(fault.Passing, "leave has run, but members still lists %s", memberID)
	})
}
