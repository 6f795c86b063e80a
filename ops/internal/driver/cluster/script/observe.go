package script

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	// hedgeDelay is how long to wait for an answer before doubling the number of nodes asked.
	hedgeDelay = 500 * time.Millisecond
	// secondAnswerWait is how long one answer waits for a second. A member that was removed by hand may not know it.
	secondAnswerWait = 2 * time.Second
)

// An answer is what one node said of the cluster.
type answer struct {
	node    *inventory.Node
	members []fleet.Member
	err     error
}

func (a answer) entry(n *inventory.Node) *fleet.Member {
	return keyOf(n).Find(a.members)
}

// listMembers runs the members command on one node.
func (d *Driver) listMembers(ctx context.Context, n *inventory.Node) (members []fleet.Member, err error) {
	bounded, cancel := context.WithTimeout(ctx, n.Timeouts.SSH)
	defer cancel()
	vars := n.Env()
	maps.Copy(vars, env(n.Member.Name, n.Member.Address, n.Member.Role == inventory.Worker, nil))
	out, err := d.host(n).Output(bounded, d.config.Members, vars)
	if err == nil {
		members, err = d.parse(out)
	} else if bounded.Err() != nil {
		err = fault.Errorf(fault.Transient, "no answer within %s (timeouts.ssh)", n.Timeouts.SSH)
	}
	if err != nil {
		return nil, fmt.Errorf("members on %s: %w", n.Name, err)
	}
	return members, nil
}

// askHealthyMember is like listMembers, but fails unless the node says that it is a healthy member.
func (d *Driver) askHealthyMember(ctx context.Context, n *inventory.Node) answer {
	a := answer{node: n}
	a.members, a.err = d.listMembers(ctx, n)
	switch self := a.entry(n); {
	case a.err != nil:
	case self == nil:
		a.err = fmt.Errorf("members on %s doesn't list %s at %s", n.Name, n.Member.Name, n.Member.Address)
	case !self.Healthy:
		a.err = fmt.Errorf("members on %s lists it as down", n.Name)
	}
	return a
}

// CheckSelf asks the node itself.
func (d *Driver) CheckSelf(ctx context.Context, node cluster.Node) error {
	n, err := d.nodeAt(node.Address)
	if err != nil {
		return err
	}
	return d.askHealthyMember(ctx, n).err
}

// candidates lists whom to ask: the last known members or, with none on record, all who may be members.
func (d *Driver) candidates(ctx context.Context, known cluster.Known) []*inventory.Node {
	peers := known.Members
	if len(peers) == 0 {
		for _, address := range known.Addresses {
			peers = append(peers, fleet.Peer{Address: address})
		}
	}
	records := d.records(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	var nodes []*inventory.Node
	rank := map[*inventory.Node]int{}
	for _, p := range peers {
		n := d.nodeOf(p)
		if n == nil || rank[n] != 0 {
			continue
		}
		switch membership := records[n.Name].Seat; {
		case membership != nil && membership.Cluster == d.config.Name && membership.Left:
			continue
		case slices.Contains(d.lastAnswered, n):
			rank[n] = 1
		case n.Member.Role != inventory.Worker:
			rank[n] = 2
		default:
			rank[n] = 3
		}
		nodes = append(nodes, n)
	}
	slices.SortStableFunc(nodes, func(a, b *inventory.Node) int { return rank[a] - rank[b] })
	return nodes
}

// collectAnswers asks nodes until two members list each other, or no second answer can be had.
func (d *Driver) collectAnswers(ctx context.Context, nodes []*inventory.Node) (good, bad []answer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers, asked := make(chan answer, len(nodes)), 0
	askMore := func(more int) {
		for end := min(asked+more, len(nodes)); asked < end; asked++ {
			go func(n *inventory.Node) { answers <- d.askHealthyMember(ctx, n) }(nodes[asked])
		}
	}
	askMore(2)
	slow := time.NewTicker(hedgeDelay)
	defer slow.Stop()
	var enough <-chan time.Time
	for len(good)+len(bad) < len(nodes) {
		select {
		case <-enough:
			return good, bad
		case <-slow.C:
			askMore(asked)
		case a := <-answers:
			if a.err != nil {
				bad = append(bad, a)
				askMore(1)
				continue
			}
			if i := slices.IndexFunc(good, func(b answer) bool {
				return a.entry(b.node) != nil && b.entry(a.node) != nil
			}); i >= 0 {
				return []answer{good[i], a}, bad
			}
			good = append(good, a)
			if len(good) == 1 {
				enough = time.After(secondAnswerWait)
			} else {
				askMore(1)
			}
		}
	}
	return good, bad
}

// currentAnswers drops the answers of nodes that the others no longer list. If neither of two nodes lists the
// other, the one that still lists more of the known members is believed.
func currentAnswers(good []answer, known cluster.Known) []answer {
	kept := func(a answer) (n int) {
		for _, p := range known.Members {
			key := fleet.MemberKey{Name: p.Name, Address: p.Address}
			if key.Find(a.members) != nil {
				n++
			}
		}
		return n
	}
	return slices.DeleteFunc(slices.Clone(good), func(a answer) bool {
		return slices.ContainsFunc(good, func(b answer) bool {
			droppedByB, listsB := b.entry(a.node) == nil, a.entry(b.node) != nil
			return droppedByB && (listsB || kept(b) >= kept(a))
		})
	})
}

// merged is the first list, with what a second has noticed sooner: a member that has come, or has gone down.
func merged(answers []answer) []fleet.Member {
	members := slices.Clone(answers[0].members)
	for _, a := range answers[1:] {
		for _, m := range a.members {
			if i := slices.IndexFunc(members, func(have fleet.Member) bool { return have.ID == m.ID }); i < 0 {
				members = append(members, m)
			} else if !m.Healthy {
				members[i] = m
			}
		}
	}
	return members
}

// Observe asks healthy members for the list.
func (d *Driver) Observe(ctx context.Context, known cluster.Known) fleet.ClusterView {
	return d.observe(ctx, known, d.candidates(ctx, known))
}

func (d *Driver) observe(ctx context.Context, known cluster.Known, nodes []*inventory.Node) fleet.ClusterView {
	good, bad := d.collectAnswers(ctx, nodes)
	inOrder := func(a, b answer) int { return slices.Index(nodes, a.node) - slices.Index(nodes, b.node) }
	slices.SortFunc(good, inOrder)
	slices.SortFunc(bad, inOrder)
	if answers := currentAnswers(good, known); len(answers) > 0 {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.lastAnswered = nil
		for _, a := range answers {
			d.lastAnswered = append(d.lastAnswered, a.node)
		}
		return fleet.ClusterView{Answered: true, ID: d.config.Name, Members: merged(answers)}
	}
	view := fleet.ClusterView{Problem: d.whyUnanswered(good, bad)}
	for _, p := range known.Members {
		view.Members = append(view.Members, fleet.Member{Peer: p, Reason: view.Problem.Reason})
	}
	return view
}

func (d *Driver) whyUnanswered(split, bad []answer) *fleet.Problem {
	name := "cluster " + d.config.Name
	switch garbled := slices.IndexFunc(bad, func(a answer) bool { return errors.Is(a.err, errFormat) }); {
	case len(split) > 1:
		return &fleet.Problem{Lasting: true,
			Reason: fmt.Sprintf("%s is split: %s and %s don't list each other; stop the one that is not in it",
				name, split[0].node.Name, split[1].node.Name)}
	case garbled >= 0:
		return &fleet.Problem{Lasting: true, Reason: name + ": " + bad[garbled].err.Error()}
	case len(bad) > 0:
		return &fleet.Problem{Reason: name + " doesn't answer: " + bad[0].err.Error()}
	}
	return &fleet.Problem{Reason: name + " has no member that rackhand can log in to"}
}
