package ops

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/plan"
)

// noteAgent warns of a run that would outlast the operator's connection, but lose its logins with it.
func (e *Engine) noteAgent(p *plan.Plan) {
	if !ssh.AgentIsForwarded() {
		return
	}
	var names []string
	var spare string
	sure := map[inventory.SSH]bool{}
	for _, n := range e.loggedInTo(p) {
		if _, known := sure[n.SSH]; !known {
			ok, key := ssh.WithoutAgent(n.SSH)
			sure[n.SSH], spare = ok, cmp.Or(spare, key)
		}
		if !sure[n.SSH] {
			names = append(names, n.Name)
		}
	}
	if len(names) == 0 {
		return
	}
	if spare != "" {
		spare = ", unless " + spare + " is accepted there"
	}
	p.NeedsAgent = true
	p.Notes = slices.Insert(p.Notes, 0,
		fmt.Sprintf("logging in to %s depends on your forwarded SSH agent%s: if your connection drops, "+
			"the run goes on but new logins fail. Set ssh.key to a key on this machine, or start an agent here",
			fleet.Fold(names), spare))
}

// loggedInTo lists the nodes that the plan's steps reach over SSH.
func (e *Engine) loggedInTo(p *plan.Plan) []*inventory.Node {
	reached := map[string]bool{}
	for _, s := range p.Steps {
		reached[s.Binding.LogsInTo] = true
	}
	return slices.DeleteFunc(slices.Clone(e.inv.Nodes), func(n *inventory.Node) bool {
		return !reached[n.Name] || n.Address == ""
	})
}
