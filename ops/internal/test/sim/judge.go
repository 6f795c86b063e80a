package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// raceWindow is how soon after an accident rackhand can't be blamed for missing it.
// A guard's last check and the command that follows it are a few calls apart.
const raceWindow = 500 * time.Millisecond

// maxStarts is how often one process may start one command on a machine: once, and three times more under a watch.
const maxStarts = 4

// A judge weighs one change that a process is about to make to a machine. The world's mutex is held.
type judge struct {
	w       *World
	consent consent
	m       *Machine
	what    string
}

// judge notes a change that is made in a node's name, which must reach the machine that the operator means by it.
// The name is empty for a change that goes by a member's ID.
func (p *Process) judge(node string, m *Machine, what string) judge {
	j := judge{p.w, p.consent, m, what}
	p.w.logf("%s: -> %s: %s", p.name, m, what)
	if node != "" && p.meant[node] != m && m.IsMarked() && !j.consent.forces(plan.GuardIdentity) {
		j.fail("it was meant for %s, which is another machine", node)
	}
	return j
}

func (w *World) violate(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	w.logf("VIOLATION %s", text)
	w.violations = append(w.violations, text)
}

func (j judge) fail(format string, args ...any) {
	j.w.violate("%s on %s: %s", j.what, j.m, fmt.Sprintf(format, args...))
}

func (j judge) unlucky() bool { return time.Since(j.w.lastAccident) < raceWindow }

func (j judge) powerOn() {
	j.wakesNoOldCluster()
	unasked := j.consent.req.Verb == plan.Apply || j.consent.req.Verb == plan.Retry
	if unasked && (j.m.held[fleet.HoldOff] || j.m.held[fleet.HoldTeardown]) {
		j.fail("it is held off")
	}
}

// stop judges a shutdown, or a cut of the power.
func (j judge) stop(cleanly bool) {
	m := j.m
	if j.consent.has(m, is(plan.ActHalt)) || j.consent.has(m, is(plan.ActSetAside)) && m.hasOldData() {
		j.halt()
		return
	}
	j.keepsQuorum(false)
	if j.consent.has(m, cutsPowerOnPurpose) {
		j.w.lastPowerCommand = time.Now()
		return
	}
	j.hasNoTraffic()
	if cleanly {
		m.askedToStop = m.boots
		return
	}
	boot, wasUp := j.consent.wasUp[m]
	if wasUp && boot == m.boots && m.runsOwnSystem() && m.askedToStop != boot && !j.consent.has(m, is(plan.ActFence)) {
		j.fail("a running system lost its power without being asked to shut down")
	}
}

func (j judge) stopService() {
	if x := j.m.data; x != nil && len(x.of.members) == 1 && j.consent.has(j.m, destroys) {
		x.of.ended = true // a teardown ends a cluster that no other node has joined yet
	}
	j.keepsQuorum(false)
}

// keepsQuorum fails if the machine's cluster has quorum now, and won't once the machine is stopped or removed.
func (j judge) keepsQuorum(removed bool) {
	for _, c := range j.w.instances {
		x := c.memberOn(j.m)
		if x == nil || c.ended || j.consent.forces(plan.GuardQuorum) || j.unlucky() {
			continue
		}
		up := func(other *member) bool { return other.runs() && !other.m.stopping }
		after := &instance{
			members: slices.DeleteFunc(slices.Clone(c.members), func(other *member) bool {
				return removed && other == x
			}),
		}
		keeps := after.hasQuorum(func(other *member) bool { return other != x && up(other) })
		if c.hasQuorum(up) && x.Votes() && (!keeps || len(after.members) == 0) {
			j.fail("cluster %s loses its quorum", c.name)
		}
	}
}

func (j judge) hasNoTraffic() {
	serves := j.w.pool.in[j.m] && j.m.inService && j.m.runsOwnSystem()
	if serves && !j.consent.forces(plan.GuardPools) && !j.unlucky() {
		j.fail("the pool still sends it traffic")
	}
}

func (j judge) removeMember(x *member, restartsWork bool) {
	if x.Learner {
		return
	}
	j.keepsQuorum(true)
	j.hasNoTraffic()
	if restartsWork && x.hasWork && x.runs() && !j.unlucky() {
		j.fail("its work still runs, and will now run elsewhere too")
	}
}

func (j judge) createCluster(name string) {
	for _, c := range j.w.instances {
		survives := slices.ContainsFunc(c.members, func(x *member) bool { return x.m.data == x })
		if c.name == name && survives && !c.ended && !j.consent.warned &&
			!j.consent.forces(plan.GuardQuorum) && !j.unlucky() {
			j.fail("cluster %s exists already", name)
		}
		if c.name == name && j.consent.warned {
			c.ended = true // the operator has accepted a second one
		}
	}
}

func (j judge) joinCluster() {
	if j.m.held[fleet.HoldLeave] || j.m.held[fleet.HoldTeardown] {
		j.fail("it is held out of its cluster")
	}
	j.owesNothing()
}

func (j judge) resetData() {
	if x := j.m.data; x != nil && x.listed() && x.Votes() && !x.of.ended && !j.unlucky() {
		j.fail("it is a voter of %s", x.of.name)
	}
}

func (j judge) enterPool() {
	if j.m.hasOldData() {
		j.fail("it holds data from before a recovery")
	}
	if held := j.m.held; held[fleet.HoldDrain] || held[fleet.HoldLeave] || held[fleet.HoldTeardown] ||
		held[fleet.HoldRescue] {
		j.fail("it is held out of its pools")
	}
	j.owesNothing()
	j.m.inService = true
}

func (j judge) owesNothing() {
	if j.m.owed != "" {
		j.fail("its step %s has never succeeded", j.m.owed)
	}
}

// leavePool fails if a machine that is well leaves behind only machines that are off.
func (j judge) leavePool() {
	m := j.m
	memberWell := m.data == nil || m.data.runs() && m.data.of.works()
	well := m.inService && m.runsOwnSystem() && m.Faults == Faults{} && memberWell && time.Since(m.upSince) > raceWindow
	othersOn := slices.ContainsFunc(j.w.machines, func(other *Machine) bool {
		return other != m && j.w.pool.in[other] && other.on
	})
	raced := j.unlucky() || time.Since(j.w.lastPowerCommand) < shutdownTime+raceWindow
	if well && !othersOn && !raced && !j.consent.forces(plan.GuardPools) && !j.consent.has(m, destroys) {
		j.fail("nothing is left to serve the pool")
	}
}

func (j judge) erase() {
	valuable := j.m.disk == OtherData || j.m.disk == Installed
	if valuable && !j.consent.has(j.m, destroys) && !j.unlucky() {
		j.fail("nobody confirmed the loss of what the disk holds")
	}
}

// runStep judges the start of a workflow's command, and returns what to call at its end.
func (j judge) runStep(script string) (ended func(ok bool)) {
	if script == "true" { // it only waits for the commands before it
		return func(bool) {}
	}
	m, key := j.m, j.m.Address+" "+script
	j.consent.starts[key]++
	j.disturb(script)
	named := m.inPass(script)
	switch {
	case m.finished[named]:
		j.fail("that step has finished already")
	case m.isRunning(named):
		j.fail("that step is running already")
	case j.consent.starts[key] > maxStarts:
		j.fail("a watch keeps repeating that step")
	}
	pass := m.pass
	return func(ok bool) {
		delete(j.consent.busy, m)
		switch {
		case m.pass != pass:
		case !ok:
			m.owed, _, _ = strings.Cut(strings.TrimSuffix(script, Typo), " ")
		default:
			m.finished[named] = true
			m.noteNetwork(script)
			if name, _, _ := strings.Cut(script, " "); m.owed == name {
				m.owed = ""
			}
		}
	}
}
