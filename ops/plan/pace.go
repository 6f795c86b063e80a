package plan

import (
	"fmt"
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

// paceName tells one change from another, since a canary shows nothing of a change that it doesn't get.
func paceName(np *nodePlan) (name string) {
	p := np.goal.pass
	if p != nil && p.configures {
		name = workflowPace(np.node)
	}
	if p != nil && p.closesBIOS {
		name += biosPace + fmt.Sprint(np.seen.Want.BIOS)
	}
	return name
}

// rolloutOf is the pace that the inventory gives the node's change. One of BIOS settings goes one node at a time.
func rolloutOf(np *nodePlan) (r inventory.Rollout) {
	p := np.goal.pass
	if p != nil && p.configures && np.node.Workflow != nil {
		r = np.node.Workflow.Rollout
	}
	if p != nil && p.closesBIOS {
		r.Canary, r.MaxUnavailable = max(r.Canary, 1), inventory.Share{N: 1}
	}
	return r
}

// paces lays the request's flags over the rollout keys, by paceName.
func (ro *rollout) paces(rolling []*nodePlan) map[string]*pace {
	alike := map[string][]*nodePlan{}
	for _, np := range rolling {
		alike[paceName(np)] = append(alike[paceName(np)], np)
	}
	paces, req := map[string]*pace{}, ro.req
	for name, nodes := range alike {
		r := rolloutOf(nodes[0])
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
			width = len(nodes) * width / 100
		}
		paces[name] = &pace{width: max(width, 1), canary: r.Canary, pause: r.Pause}
	}
	return paces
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
