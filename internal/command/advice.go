package command

import (
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// Advice is a request to consider after a run.
type Advice struct {
	// To completes "to ...".
	To      string
	Request plan.Request
	// Continues says that it goes on with what the run set out to do.
	Continues bool
}

// Advise lists the ways to go on from a run of that request. None reaches further than the run did, or goes faster.
func Advise(req plan.Request, summary *fleet.Summary) []Advice {
	if req.Verb == plan.Recover && !summary.OK() {
		return []Advice{{"go on with the recovery", req, true}}
	}
	var next []Advice
	addFor := func(names []string, to string, req plan.Request, continues bool) {
		if len(names) > 0 {
			req.Select = inventory.Selector{Names: names}
			next = append(next, Advice{to, req, continues})
		}
	}
	left := summary.Left
	// A selector that goes by states can't be repeated, since the run has changed those.
	repeatable := !req.Select.Live()

	addFor(left.Stopped, "go on from where it stopped", plan.Request{Verb: plan.Retry}, true)
	if len(left.Stopped) > 0 && req.Verb == plan.Apply { // a rollout must get past the node at which it stopped
		addFor(left.NotBegun, "go on with the others afterwards", req, true)
	} else {
		addFor(left.NotBegun, "go on with the others", req, true)
	}
	if req.Verb == plan.Apply && repeatable && len(left.Interrupted) > 0 {
		next = append(next, Advice{"finish the job", req, true})
	} else {
		addFor(left.Interrupted, "finish the job", plan.Request{Verb: plan.Apply}, req.Verb == plan.Apply)
	}
	resume := req
	resume.Resume, resume.Select.All = true, false
	if repeatable && len(left.Rolling) > 0 {
		next = append(next, Advice{"go on with the waves", resume, true})
	} else {
		addFor(left.Rolling, "go on with the waves", resume, true)
	}
	addFor(left.Unmanaged, "take over nodes that are not this store's", plan.Request{Verb: plan.Adopt}, false)
	addFor(summary.Running, "tear down what is running", plan.Request{Verb: plan.Teardown}, false)
	return next
}
