package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// A pass is one node's way through its configure steps or through a task, or what is left of that.
// It is closed only once the node is healthy and back in service.
type pass struct {
	// With neither task nor configures, it is only for the BIOS.
	task       *inventory.Task
	configures bool
	all, left  []inventory.Step
	// begins says that it starts from the first step. unclosed says that the node's last such pass was not closed.
	begins, unclosed bool
	// bios says that it changes the BIOS settings too. closesBIOS is also set where only the way back from that is left.
	bios, closesBIOS bool
}

// goal is the part of a goal that follows from the pass, which may be nil.
func (p *pass) goal() goal {
	if p == nil {
		return goal{}
	}
	return goal{pass: p, rolls: len(p.left) > 0 || p.bios, resumes: p.unclosed}
}

func (p *pass) has(kinds ...inventory.StepKind) bool {
	return slices.ContainsFunc(p.left, func(s inventory.Step) bool { return slices.Contains(kinds, s.Kind) })
}

func configureChanged(np *nodePlan) bool {
	want := np.seen.Want.Configure
	return want != nil && want.Sum != np.seen.Record.Configure.Sum
}

// configurePass goes on from where the last pass stopped, unless anything in the steps has changed since.
func configurePass(np *nodePlan, afresh bool) *pass {
	last := np.seen.Record.Configure
	p := &pass{configures: true, unclosed: last.Unclosed()}
	if np.node.Workflow != nil {
		p.all = np.node.Workflow.Configure
	}
	p.begins = afresh || !p.unclosed || configureChanged(np)
	p.left = p.all
	if !p.begins {
		p.left = remaining(p.all, last)
	}
	return p
}

func taskPass(np *nodePlan, task *inventory.Task, afresh bool) *pass {
	last := np.seen.Record.Task
	p := &pass{task: task, all: task.Steps, left: task.Steps, unclosed: last.Unclosed() && last.Name == task.Name}
	p.begins = afresh || !p.unclosed
	switch {
	case p.begins:
	case last.Ran:
		p.left = nil
	default:
		p.left = stepsLeft(np, p.all, last)
	}
	for _, s := range last.Steps {
		if !p.begins && s.Outcome == fleet.Done && fileChanged(np, s) && indexOfKey(p.left, s.Key) < 0 {
			np.note("the file or a variable of its finished step %q has changed, and it is not run again. "+
				"To start over: rackhand run %s %s", s.Title, task.Name, theseNodes)
		}
	}
	return p
}

// owedPass is the pass that comes before a built node's return to service, if any. Only apply begins one for drift.
// allowed is false if the node must be left as it is.
func owedPass(np *nodePlan) (p *pass, allowed bool) {
	record, req := np.seen.Record, np.b.req
	task := np.b.inv.Tasks[record.Task.Name]
	switch {
	case req.Verb == Join:
		giveUp(np)
	case record.Task.Unclosed() && task != nil && !record.Task.Ran && erases(task):
		np.leaveUndone("task " + task.Name + " is unfinished, and now erases a disk. To go on: rackhand run " + task.Name +
			" " + np.name + " --resume")
		return nil, false
	case record.Task.Unclosed() && task != nil:
		p = taskPass(np, task, false)
	case record.Task.Unclosed() && !record.Task.Ran:
		np.note("task %s is unfinished, and no longer in the inventory. To give it up: rackhand join %s",
			record.Task.Name, theseNodes)
		return nil, false
	case record.Configure.Unclosed():
		p = configurePass(np, false)
		if p.begins && req.Unattended != nil {
			np.note("needs an operator to run its changed configure steps")
			return nil, false
		}
	case np.seen.Drifts(fleet.DriftConfigure) && mayBeginChange(np, workflowPace(np.node)):
		p = configurePass(np, true)
	}
	if (p == nil || p.task != nil) && np.seen.Drifts(fleet.DriftConfigure) && !np.stalled {
		np.note("configure has changed (%s). To roll that out: rackhand apply", np.seen.DriftText(fleet.DriftConfigure))
	}
	return withBIOS(np, p)
}

// planPass takes the node out of service as far as the pass asks, and adds its steps. p may be nil.
func planPass(np *nodePlan, p *pass) {
	if p == nil {
		return
	}
	np.doing = fleet.Updating
	np.closesConfigure, np.closesTask, np.closesBIOS = p.configures, p.task != nil, p.closesBIOS
	if len(p.left) == 0 && !p.bios {
		return
	}
	w := &workflowPlan{nodePlan: np, all: p.all, configure: p.configures, begins: p.begins, inService: true}
	np.mayStop = p.bios || p.has(inventory.StepReboot, inventory.StepNetboot, inventory.StepBoot)
	drains := np.mayStop // traffic leaves before a machine stops, whatever drain says
	if p.task != nil {
		w.task, w.mayErase, drains = p.task.Name, erases(p.task), drains || p.task.Drain
	} else if len(p.left) > 0 {
		drains = drains || np.node.Workflow.Rollout.Drain
	}
	notePass(np, p)
	// Staged settings would outlast a step that fails, so they wait for the steps, if there are any.
	biosFirst := p.bios && len(p.left) == 0 || biosComesFirst(np, p)
	if biosFirst {
		planStageBIOS(np, Disruptive)
	}
	if np.goal.leaves == "" {
		if drains {
			planLeavePools(np)
		}
		if biosComesFirst(np, p) {
			planDrainIfPossible(np)
		} else if drains {
			planDrain(np, false)
		}
		guardUnknownVote(np)
		for _, place := range np.places() {
			if place.Member.Votes() {
				np.disturbs = append(np.disturbs, place.Cluster.Name)
			}
		}
	}
	if biosFirst {
		planBIOSRestart(np)
	}
	if needsOwnSystem(p.all, p.left) {
		np.needSSH()
	}
	planWorkflow(w, p.left)
	if p.bios && !biosFirst {
		planStageBIOS(np, Disruptive)
		planBIOSRestart(np)
	}
}

func erases(task *inventory.Task) bool { return slices.ContainsFunc(task.Steps, inventory.Step.Erases) }

func notePass(np *nodePlan, p *pass) {
	last := np.seen.Record.Task
	switch {
	case p.configures && p.begins && np.seen.Drifts(fleet.DriftConfigure):
		np.note("configure runs again, whole, for: %s", np.seen.DriftText(fleet.DriftConfigure))
	case p.task != nil && p.begins && last.Unclosed() && !last.Ran && last.Name == p.task.Name:
		np.note("its unfinished task %s starts over; --resume would go on from where it stopped", last.Name)
	case p.task != nil && p.begins && last.Unclosed() && !last.Ran:
		np.note("the rest of task %s is given up", last.Name)
	}
	if turn := np.seen.Record.Turn; turn != nil && np.b.rollingName != "" && turn.Verb != np.b.rollingName {
		np.note("a rolling %s that stopped has not finished it, and its --resume will now pass it over", turn.Verb)
	}
}

func configureGoal(np *nodePlan) goal {
	switch {
	case np.node.Workflow == nil || len(np.node.Workflow.Configure) == 0:
		leaveOut(np, "its workflow has no configure steps")
		return goal{}
	case !np.seen.Record.Configure.Unclosed() && awaitsStalled(np, workflowPace(np.node)):
		return goal{}
	}
	return passGoal(np, configurePass(np, !np.b.req.Resume))
}

func runGoal(np *nodePlan) goal {
	return taskGoal(np, np.b.inv.Tasks[np.b.req.Operand], !np.b.req.Resume)
}

func taskGoal(np *nodePlan, task *inventory.Task, afresh bool) goal {
	g := passGoal(np, taskPass(np, task, afresh))
	if g.plan == nil || !erases(task) {
		return g
	}
	if begun := np.b.req.Resume && erasedByTask(np); np.b.req.Bulk() && !installedHere(np) && !begun {
		leaveOut(np, "rackhand installed nothing on it, so a task erases its disks only if it is named")
		return goal{}
	}
	// What it was built as is gone afterwards, so it leaves its cluster first, and stays out.
	return goal{leaves: fleet.HoldLeave, pass: g.pass, plan: func(np *nodePlan) {
		planRemoval(np)
		np.note("it stays held, since the task erases a disk. To build it again: rackhand provision %s", theseNodes)
		planPass(np, np.goal.pass)
	}}
}

// passGoal runs the steps, and brings the node back. One that is held stays out.
func passGoal(np *nodePlan, p *pass) goal {
	why := whyNotInService(np, "rackhand apply "+theseNodes+" builds it", p.unclosed && !p.begins)
	if erasesAsItIs(np, p) {
		why = ""
	}
	if why == "" && np.node.Address == "" {
		why = "it has no address"
	}
	if why != "" {
		leaveOut(np, why)
		return goal{}
	}
	g := p.goal()
	g.plan = func(np *nodePlan) {
		np.doing = fleet.Updating
		switch problem := np.seen.Seen.SSH.Problem; {
		case len(p.left) > 0 && !needsOwnSystem(p.all, p.left), biosComesFirst(np, p):
		case !p.begins:
			planPowerAndLogin(np, !np.reachable())
		case problem != nil:
			np.refuse("%s", problem.Reason)
		}
		planPass(np, p)
		planAfterRestart(np)
	}
	return g
}

// checkOperand refuses a request whose task or text is missing.
func checkOperand(inv *inventory.Inventory, req Request) error {
	names := strings.Join(slices.Sorted(maps.Keys(inv.Tasks)), ", ")
	switch {
	case req.Verb == Note && req.Argument == "" && strings.TrimSpace(req.Operand) == "":
		return errors.New("the note is empty; to remove one, use --clear")
	case req.Verb == Note && len(req.Operand) > maxNote:
		return fmt.Errorf("the note is longer than %d bytes", maxNote)
	case req.Verb != Run || inv.Tasks[req.Operand] != nil:
		return nil
	case names == "":
		return fmt.Errorf("unknown task %q; define it under tasks in the inventory", req.Operand)
	}
	return fmt.Errorf("unknown task %q; the inventory has %s", req.Operand, names)
}
