package sim_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/test/sim"
	"github.com/rackhand/rackhand/ops/plan"
)

// recoverUntilRestored leaves the first voter restored, and the others off with their old data.
func (s *site) recoverUntilRestored(req plan.Request) {
	p := s.Start("alice")
	defer p.Exit()
	p.OnEvent = func(e fleet.Event) {
		if e.Type == fleet.StepDone && e.Action == string(plan.ActRestore) {
			p.Kill()
		}
	}
	s.run(p, req)
}

func (s *site) planOf(t *testing.T, req plan.Request) *plan.Plan {
	t.Helper()
	p := s.Start("alice")
	defer p.Exit()
	planned, err := p.Plan(req)
	require.NoError(t, err)
	return planned
}

func (s *site) requireRefusal(t *testing.T, req plan.Request, text string) {
	t.Helper()
	require.Contains(t, fmt.Sprint(s.planOf(t, req).Refusals), text, s.Story())
}

func (s *site) status() *fleet.Snapshot {
	p := s.Start("alice")
	defer p.Exit()
	return p.Status()
}

func recoverMain() plan.Request { return plan.Request{Verb: plan.Recover, Operand: "main"} }

func TestARestoredClusterDoesNotIgnoreAnotherFile(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		s, first, other := withoutQuorum(t, dir), recoverMain(), recoverMain()
		first.From, other.From = filepath.Join(dir, "first.db"), filepath.Join(dir, "other.db")
		s.calmly(plan.Request{Verb: plan.Backup, To: first.From})
		s.writeInBriefQuorum()
		s.calmly(plan.Request{Verb: plan.Backup, To: other.From})
		s.recoverUntilRestored(first)
		s.requireRefusal(t, other, "restored from "+first.From)
		s.calmly(first)
		s.requireRecovered(t, 1)
	})
}

// writeInBriefQuorum has a lost member run for just one write, and returns what the survivor then holds.
func (s *site) writeInBriefQuorum() (writes int64) {
	survivor, lost := s.lines[0].machine, s.lines[1].machine
	s.Accident("a lost member runs for a moment", func() {
		lost.StartService()
		survivor.Write()
		lost.StopService()
		writes = survivor.Revision()
	})
	return writes
}

func TestAWriteBetweenTheBackupAndTheStopIsKept(t *testing.T) {
	t.Parallel()
	for moment := 0; ; moment++ {
		var writes int64
		inBubble(t, func(t *testing.T, dir string) {
			s := withoutQuorum(t, dir)
			p := s.Start("alice")
			p.At(moment, func() { writes = s.writeInBriefQuorum() })
			s.run(p, recoverMain())
			p.Exit()
			s.calmly(recoverMain())
			s.requireRecovered(t, writes)
		})
		if writes == 1 { // the survivor had been stopped
			require.Greater(t, moment, 1)
			return
		}
	}
}

func TestARestoredMemberThatServesIsNotGivenUpByForce(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		s, req := withoutQuorum(t, dir), recoverMain()
		req.Force = []plan.Guard{plan.GuardQuorum}
		restored := s.lines[0].machine
		s.Accident("its start fails", func() { restored.StartFails = true })
		s.calmly(req)
		s.Accident("it starts after all, takes a write, and loses SSH", func() {
			restored.Faults = sim.Faults{DeadSSH: true}
			restored.StartService()
			restored.Write()
			s.lines[1].machine.PowerOn()
		})
		time.Sleep(10 * time.Second)
		s.requireRefusal(t, req, "serves the restored cluster")
		s.Accident("SSH is back", func() { restored.DeadSSH = false })
		s.calmly(req)
		s.requireRecovered(t, 2)
	})
}

func TestMembersThatOnlyTheDiskListsMayBeServing(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		s := withoutQuorum(t, dir)
		s.calmly(forAll(plan.Apply))
		for _, name := range []string{"x4", "x5"} {
			m := s.AddMachine(sim.Installed)
			s.Accident(name+" is added by hand", func() { m.JoinClusterOf(s.lines[0].machine, name) })
		}
		s.Accident("three of five serve, unseen", func() {
			s.lines[0].machine.StopService()
			s.lines[1].machine.PowerOff()
			s.lines[2].machine.HidesService = true
		})
		time.Sleep(10 * time.Second)
		s.requireRefusal(t, recoverMain(), "its member x4")
	})
}

func TestAnAbsentOldMemberThatRunsKeepsTheOtherOff(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		s := withoutQuorum(t, dir)
		s.recoverUntilRestored(recoverMain())
		s.edit("cp2 is absent", func() { s.lines[1].absent = true })
		s.Accident("it gets power", s.lines[1].machine.PowerOn)
		time.Sleep(time.Minute)
		s.calmly(named(plan.PowerOn, s.lines[2]))
		require.Empty(t, s.Violations(), s.Story())
		require.Equal(t, fleet.PowerOff, s.status().Node("cp3").Seen.Power, s.Story())
	})
}

func TestOldMembersWithNoBMCAreAskedForOneAtATime(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		s := withoutQuorum(t, dir)
		s.recoverUntilRestored(recoverMain())
		s.edit("they have no BMC", func() { s.lines[1].bmc, s.lines[2].bmc = "", "" })
		var steps []string
		for _, step := range s.planOf(t, named(plan.PowerOn, s.lines[1:]...)).Steps {
			steps = append(steps, fmt.Sprint(step.ID, " ", step.Action, " ", step.After))
		}
		require.Equal(t, []string{
			"cp2/1 power-on []", "cp2/2 set-aside [cp2/1]", "cp3/1 power-on [cp2/2]", "cp3/2 set-aside [cp3/1]",
		}, steps)
	})
}

func TestAHalfRecoveredClusterCanBeTornDown(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		s := withoutQuorum(t, dir)
		s.recoverUntilRestored(recoverMain())
		s.calmly(named(plan.Teardown, s.lines...))
		require.Empty(t, s.Violations(), s.Story())
		snap := s.status()
		for _, n := range snap.Nodes {
			require.Equal(t, fleet.Retired, n.State, s.Story())
		}
		require.Nil(t, snap.Cluster("main").Record, s.Story())
	})
}

func TestARenamedClusterRemembersItsOldMembers(t *testing.T) {
	inBubble(t, func(t *testing.T, dir string) {
		s := withoutQuorum(t, dir)
		s.recoverUntilRestored(recoverMain())
		s.edit("the cluster is renamed", func() { s.cluster = "prod" })
		s.Accident("it is the same one", func() { s.RenameCluster("main", "prod") })
		s.requireRefusal(t, named(plan.PowerOn, s.lines[1]), "no longer in the inventory")
		s.calmly(named(plan.Adopt, s.lines[0]))
		require.Equal(t, "prod", s.status().Node("cp2").OldData, s.Story())
	})
}
