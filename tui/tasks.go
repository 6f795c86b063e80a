package tui

import (
	"maps"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// taskPrefix begins the name of each task's action. Typed alone in the palette, it lists the tasks.
const taskPrefix = string(plan.Run) + " "

// chooseTask turns the action of the command run into one that first offers the tasks.
func chooseTask(a action) action {
	otherwise := a.disabled
	a.help = "choose one of the inventory's tasks, to run in waves"
	a.follows = "Enter lists the tasks. Or name one here, as in  :run TASK --all --canary 1"
	a.do = func(m *model) { m.openPalette(taskPrefix) }
	a.disabled = func(m *model) string {
		if len(m.inv.Tasks) == 0 {
			return "the inventory has no tasks"
		}
		return otherwise(m)
	}
	return a
}

// taskActions has an action for each task. They are not in the table, since an edit of the inventory changes them.
func taskActions(inv *inventory.Inventory) (all []action) {
	run := command.All[slices.IndexFunc(command.All, func(c command.Command) bool { return c.Verb == plan.Run })]
	for _, name := range slices.Sorted(maps.Keys(inv.Tasks)) {
		var titles []string
		for _, step := range inv.Tasks[name].Steps {
			titles = append(titles, step.Title)
		}
		a := requestAction(run, name)
		a.help = fleet.Clean(strings.Join(titles, "; "))
		all = append(all, a)
	}
	return all
}
