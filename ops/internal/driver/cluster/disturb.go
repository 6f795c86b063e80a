package cluster

import (
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

// OpenStep is the step of configure or of a task whose end is not known, or nil.
// Such a command outlives the rackhand that started it.
func OpenStep(r fleet.Record) *fleet.StepRun {
	for _, pass := range []fleet.Run{r.Task, r.Configure} {
		if n := len(pass.Steps); pass.Unclosed() && n > 0 && pass.Steps[n-1].Outcome == fleet.Open {
			return &pass.Steps[n-1]
		}
	}
	return nil
}

// GoingDown reports an open intent to stop the machine, or a step that may yet stop its member.
// Either counts as carried out. n may be nil.
func GoingDown(n *fleet.Node, offline bool) bool {
	if n == nil {
		return false
	}
	off := n.Record.Hold(fleet.HoldOff)
	stopping := n.Record.Work != nil && n.Record.Work.Down || off != nil && (off.Pending || offline)
	return stopping || OpenStep(n.Record) != nil
}

// MayDisturb reports whether steps that might restart a voter need no quorum guard: it is known to be down already,
// or all other voters are well. Without the latter, a cluster of one or two could never be configured.
// goingDown says which members count as down though they are healthy.
func MayDisturb(view fleet.ClusterView, voter fleet.Member, goingDown func(fleet.Member) bool) bool {
	unwell := func(m fleet.Member) bool { return m.Votes() && m.ID != voter.ID && (!m.Healthy || goingDown(m)) }
	return voter.Stopped || view.Answered && (!voter.Healthy || !slices.ContainsFunc(view.Members, unwell))
}
