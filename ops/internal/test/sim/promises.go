package sim

import (
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/plan"
)

// promises are what the operator has been promised about one machine.
type promises struct {
	// finished are the workflow's commands that have succeeded since the operator last asked for a rebuild.
	finished map[string]bool
	// pass counts those rebuilds, so that a command of an earlier one can be told apart.
	pass int
	// passes counts, for configure and for tasks, how often the operator has asked for them again.
	passes map[string]int
	// reboots has the boot in which each pass of a task told it to restart.
	reboots map[string]int
	// owed is a command that failed through a typo. It must succeed before the machine serves.
	owed string
	// held are the kinds of hold that were reported as done.
	held map[fleet.HoldKind]bool
	// mayRebuild says that rackhand has been told to forget it.
	mayRebuild bool
	// inService says that rackhand has put it in the pool since it last began to build it.
	inService bool
	// askedToStop is the boot in which it was last asked to shut down.
	askedToStop int
}

func (p *promises) forgetSteps() {
	p.finished, p.inService = map[string]bool{}, false
	p.pass++
}

func (p *promises) forgetPromises() {
	p.forgetSteps()
	p.owed, p.held, p.mayRebuild = "", nil, true
}

// consent is what the operator saw, and confirmed.
type consent struct {
	req    plan.Request
	warned bool
	// steps has each machine's steps.
	steps map[*Machine][]plan.Step
	// wasUp has the boot in which each machine answered SSH when the run began.
	wasUp map[*Machine]int
	// voted says which machines were healthy voters then. busy has the boot in which each is running a step, if it is.
	voted map[*Machine]bool
	busy  map[*Machine]int
	// starts counts each command's starts on each machine.
	starts map[string]int
}

func (c consent) has(m *Machine, match func(plan.Step) bool) bool {
	return slices.ContainsFunc(c.steps[m], match)
}

func (c consent) forces(g plan.Guard) bool { return slices.Contains(c.req.Force, g) }

func is(action plan.Action) func(plan.Step) bool {
	return func(s plan.Step) bool { return s.Action == action }
}

func destroys(s plan.Step) bool { return s.Risk == plan.Destructive }

// cutsPowerOnPurpose is true of the power commands, which are documented to withdraw nothing first.
func cutsPowerOnPurpose(s plan.Step) bool {
	return s.Binding.Hold == fleet.HoldOff || s.Action == plan.ActPowerCycle
}

// confirmed notes what a plan allows, once it has its locks. Some of that releases rackhand from earlier promises.
func (w *World) confirmed(p *Process, approved *plan.Plan) {
	w.mu.Lock()
	defer w.mu.Unlock()
	req := approved.Request
	c := consent{
		req: req, warned: len(approved.Warnings) > 0, steps: map[*Machine][]plan.Step{},
		wasUp: map[*Machine]int{}, starts: map[string]int{}, voted: map[*Machine]bool{}, busy: map[*Machine]int{},
	}
	for _, s := range approved.Steps {
		m := p.meant[s.Node]
		c.steps[m] = append(c.steps[m], s)
	}
	delete(c.steps, nil)
	for m := range c.steps {
		if m.runsOwnSystem() && !m.DeadSSH && time.Since(m.upSince) > raceWindow {
			c.wasUp[m] = m.boots
		}
		if x := m.data; x != nil && x.Votes() && x.runs() && x.of.works() && time.Since(w.lastAccident) > raceWindow {
			c.voted[m] = c.wasUp[m] > 0 && !c.has(m, is(plan.ActPrepare))
		}
		c.notePasses(m)
		if req.Verb == plan.Rescue && req.Argument == "end" {
			delete(m.held, fleet.HoldRescue)
		}
		asked := req.Verb == plan.Provision || req.Verb == plan.Join
		switch {
		case req.Verb == plan.Forget:
			m.forgetPromises()
		case c.has(m, is(plan.ActPrepare)) && (asked || m.mayRebuild):
			m.forgetSteps()
			m.mayRebuild = false
		}
		if asked && !req.Bulk() {
			m.held = nil
		}
		if req.Verb == plan.PowerOn || c.has(m, is(plan.ActRescue)) && req.Verb == plan.Rescue || req.Verb == plan.Teardown || c.has(m, destroys) {
			delete(m.held, fleet.HoldOff)
			delete(m.held, fleet.HoldTeardown)
		}
		if c.warned && c.has(m, is(plan.ActEnd)) && m.data != nil {
			m.data.of.ended = true
		}
	}
	p.consent = c
}

// judgeSummary checks that what a run reports as done is so, and notes the holds that it promises.
func (w *World) judgeSummary(p *Process, summary *fleet.Summary) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.judgeMedia(p, summary)
	for _, name := range summary.Done {
		m := p.meant[name]
		if m == nil || p.killed {
			continue
		}
		w.judgeBIOS(p, name, m)
		for _, s := range p.consent.steps[m] {
			if s.Action == plan.ActPassword && m.password != bmc.NewPassword {
				w.violate("%s is reported to have its new BMC password, and has the previous one", name)
			}
			kind := s.Binding.Settles
			if kind == "" {
				continue
			}
			if m.held == nil {
				m.held = map[fleet.HoldKind]bool{}
			}
			m.held[kind] = true
			switchedOff := kind == fleet.HoldOff && s.Action != plan.ActSettle
			if switchedOff && m.on && !m.stopping && p.consent.wasUp[m] == m.boots {
				w.violate("%s is reported as off, and is still running", name)
			}
		}
	}
}
