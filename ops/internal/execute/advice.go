package execute

import (
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// unfinishedNodes sorts the nodes that a run left undone by what goes on with them.
type unfinishedNodes struct {
	failed, notBegun, interrupted, rolling, unmanaged []string
}

// advise lists the commands that go on from a run. None reaches further than the run did, or goes faster.
func advise(p *plan.Plan, left unfinishedNodes, running []string) []fleet.Advice {
	next, req := []fleet.Advice{}, p.Request
	add := func(to string, req plan.Request) { next = append(next, fleet.Advice{To: to, Command: req.Command()}) }
	addFor := func(to string, req plan.Request, names []string) {
		if len(names) > 0 {
			add(to, naming(req, names))
		}
	}
	onRecord := func(s plan.Step) bool { return s.Binding.Doing != "" && !s.Binding.Stranger }
	if slices.ContainsFunc(p.Steps, onRecord) || len(p.Stopped) > 0 {
		addFor("go on from where it stopped", plan.Request{Verb: plan.Retry}, left.failed)
		addFor("go on with the others", req, left.notBegun)
		if req.Verb == plan.Apply && !req.Select.Live() && len(left.interrupted) > 0 {
			add("finish the job", req)
		} else {
			addFor("finish the job", plan.Request{Verb: plan.Apply}, left.interrupted)
		}
	}
	if len(left.rolling) > 0 {
		resume := req
		resume.Resume, resume.Select.All = true, false
		if req.Select.Live() {
			resume = naming(resume, left.rolling) // the run has changed the states that chose them
		}
		add("go on with the waves", resume)
	}
	addFor("take over nodes that are not this store's", plan.Request{Verb: plan.Adopt}, left.unmanaged)
	addFor("tear down what is running", plan.Request{Verb: plan.Teardown}, running)
	return next
}

func naming(req plan.Request, names []string) plan.Request {
	req.Select = inventory.Selector{Names: []string{fleet.Fold(names)}}
	return req
}
