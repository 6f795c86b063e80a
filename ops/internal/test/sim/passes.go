package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/plan"
)

// A command whose name starts with one of these is a configure step, a step of a task, or one of create.then.
const (
	Configure = "configure-"
	Task      = "task-"
	Then      = "then-"
)

func listOf(script string) string {
	for _, list := range []string{Configure, Task, Then} {
		if strings.HasPrefix(script, list) {
			return list
		}
	}
	return ""
}

// inPass names a command together with the pass through its list that the operator last asked for.
func (p *promises) inPass(script string) string {
	return fmt.Sprint(script, " #", p.passes[listOf(script)])
}

// allowAgain releases rackhand from its promise not to repeat the steps of that list.
func (p *promises) allowAgain(list string) {
	if p.passes == nil {
		p.passes = map[string]int{}
	}
	p.passes[list]++
}

// ConfigureChanged tells the judge that the operator has edited the configure steps.
func (w *World) ConfigureChanged() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.machines {
		m.allowAgain(Configure)
	}
}

// notePasses notes which steps a confirmed plan may run again on the machine, and which it gives up.
func (c consent) notePasses(m *Machine) {
	switch verb := c.req.Verb; {
	case verb == plan.Configure && !c.req.Resume:
		m.allowAgain(Configure)
	case verb == plan.Run && !c.req.Resume:
		m.allowAgain(Task)
	case verb == plan.Join:
		m.allowAgain(Configure)
		m.allowAgain(Task)
		if listOf(m.owed) != "" {
			m.owed = ""
		}
	}
}

// RequireAtMost fails if more machines than that have started the command.
func (w *World) RequireAtMost(machines int, script, why string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if reached := w.started[script]; len(reached) > machines {
		w.violate("%s has reached %d machines, though %s", script, len(reached), why)
	}
}

func (w *World) noteStart(m *Machine, script string) {
	if !slices.Contains(w.started[script], m) {
		w.started[script] = append(w.started[script], m)
	}
}

// disturb judges a step that may restart any service on a machine that is built.
func (j judge) disturb(script string) {
	j.w.noteStart(j.m, script)
	votes := func(m *Machine) bool { return j.consent.voted[m] && m.data != nil && m.data.listed() }
	if listOf(script) == "" || !votes(j.m) {
		return
	}
	for other := range j.consent.voted {
		if other != j.m && votes(other) && j.consent.busy[other] == other.boots {
			j.fail("%s, another voter, is in the middle of a step", other)
		}
	}
	j.consent.busy[j.m] = j.m.boots
}

// rebootForTask fails if the task's reboot has happened already.
func (j judge) rebootForTask() {
	if !j.consent.has(j.m, is(plan.ActReboot)) {
		return
	}
	if j.m.reboots == nil {
		j.m.reboots = map[string]int{}
	}
	key := j.m.inPass(Task + "reboot")
	if boot, sent := j.m.reboots[key]; sent && boot != j.m.boots {
		j.fail("its task has rebooted it already")
	}
	j.m.reboots[key] = j.m.boots
}

// operatorsMachine runs local steps. Each ends at once.
type operatorsMachine struct{ p *Process }

func (o operatorsMachine) RunOnce(ctx context.Context, node, id string, c ssh.Command) error {
	w := o.p.w
	id = node + " " + id
	return o.p.change(ctx, "local "+node, func() error {
		if !w.ranLocally[id] {
			o.p.judge("", o.p.meant[node], "run locally "+c.Script).runStep(c.Script)(true)
		}
		w.ranLocally[id] = true
		return nil
	})
}
