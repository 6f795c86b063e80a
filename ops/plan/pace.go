package plan

import (
	"time"

	"github.com/rackhand/rackhand/inventory"
)

// A pace is how fast a rolling run goes through some of its nodes. Each workflow's configure steps have their own,
// and so their own canary.
type pace struct {
	width, canary int
	pause         time.Duration

	canaries, others []*nodePlan
}

// biosPace is the name of the pace of BIOS changes. No workflow can have it.
const biosPace = "(BIOS)"

// paceName is the workflow whose rollout key applies to the node, or biosPace, or "".
func paceName(np *nodePlan) string {
	switch p := np.goal.pass; {
	case p != nil && p.closesBIOS:
		return biosPace
	case p != nil && p.configures:
		return workflowPace(np.node)
	}
	return ""
}

// paces lays the request's flags over the rollout keys, by paceName.
func (b *builder) paces(rolling []*nodePlan) map[string]*pace {
	sizes := map[string]int{}
	for _, np := range rolling {
		sizes[paceName(np)]++
	}
	paces, req := map[string]*pace{}, b.req
	for name, size := range sizes {
		var r inventory.Rollout
		if name == biosPace {
			r = biosRollout(rolling)
		} else if name != "" {
			r = b.inv.Workflows[name].Rollout
		}
		if req.MaxUnavailable > 0 {
			r.MaxUnavailable = inventory.Share{N: req.MaxUnavailable, Percent: req.Percent}
		}
		if req.Pause != nil {
			r.Pause = *req.Pause
		}
		if req.Canary != nil {
			r.Canary = *req.Canary
		} else if r.Pause > 0 {
			r.Canary = max(r.Canary, 1) // a pause is asked for in order to watch one
		}
		width := r.MaxUnavailable.N
		if r.MaxUnavailable.Percent {
			width = size * width / 100
		}
		paces[name] = &pace{width: max(width, 1), canary: r.Canary, pause: r.Pause}
	}
	return paces
}

// biosRollout is one node at a time after a canary. Where configure steps run too, their canary and pause still hold.
func biosRollout(rolling []*nodePlan) inventory.Rollout {
	r := inventory.Rollout{Canary: 1}
	for _, np := range rolling {
		if p := np.goal.pass; p != nil && p.closesBIOS && p.configures && np.node.Workflow != nil {
			own := np.node.Workflow.Rollout
			r.Canary, r.Pause = max(r.Canary, own.Canary), max(r.Pause, own.Pause)
		}
	}
	return r
}

// planPause has all the canaries wait together once the last is back, and the others wait for that.
func (p *pace) planPause() {
	if p.pause == 0 || len(p.canaries) == 0 || len(p.others) == 0 {
		return
	}
	var back []*Step
	for _, np := range p.canaries {
		back = append(back, np.last())
	}
	for _, np := range p.canaries {
		s := np.add(ActPause, Safe, "wait "+p.pause.String()+", and check that it is still healthy", Binding{Pause: p.pause})
		for _, last := range back {
			s.after(last)
		}
		for _, other := range p.others {
			if other.wave == p.others[0].wave {
				other.steps[0].after(s)
			}
		}
	}
}
