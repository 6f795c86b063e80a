package sim_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/test/sim"
	"github.com/rackhand/rackhand/ops/plan"
)

// editSetting changes the configure steps, and returns the command that is new.
func (s *site) editSetting(suffix string) string {
	setting := fmt.Sprint("v", s.random.Uint32(), suffix)
	s.edit("the setting becomes "+setting, func() { s.setting = setting })
	s.ConfigureChanged()
	return "configure-last " + setting
}

// allInService reports whether no node has work to finish, which would take a change along.
func (s *site) allInService() bool {
	p := s.Start("alice")
	defer p.Exit()
	return !slices.ContainsFunc(p.Status().Nodes, func(n *fleet.Node) bool {
		return n.State != fleet.Retired && (n.State != fleet.Ready || n.Record.Configure.Unclosed() ||
			n.Record.BIOS.Unclosed() || len(n.Drift) > 0)
	})
}

func changeConfigure(s *site) {
	s.editSetting("")
	s.unluckily(forAll(plan.Apply))
	s.unluckily(forAll(pick(s.random, plan.Apply, plan.Retry)))
}

// badChange is applied again and again, as by a job that runs every hour.
func badChange(s *site) {
	wasWell := s.allInService()
	command := s.editSetting(sim.Typo)
	for range 3 {
		req := forAll(pick(s.random, plan.Apply, plan.Apply, plan.Retry, plan.Configure))
		req.MaxUnavailable, req.MaxFailures = 1+s.random.IntN(3), s.random.IntN(3)
		p := s.Start("alice")
		if s.oneIn(2) {
			p.At(s.anyMoment(), p.Kill)
		}
		s.run(p, req)
		p.Exit()
	}
	if wasWell {
		s.RequireAtMost(1, command, "it fails on the canary")
	}
	changeConfigure(s)
}

func unconfirmedChange(s *site) {
	wasWell := s.allInService()
	command := s.editSetting("")
	p := s.Start("alice")
	defer p.Exit()
	s.anyAccident()()
	p.Watch(30 * time.Second)
	if wasWell {
		s.RequireAtMost(0, command, "nobody has confirmed it")
	}
}

func patchAndResume(s *site) {
	p := s.Start("alice")
	p.At(s.random.IntN(60), pick[func()](s.random, p.Kill, p.Kill, p.Interrupt))
	s.run(p, forAll(plan.Run))
	p.Exit()
	time.Sleep(time.Duration(s.random.IntN(4000)) * time.Millisecond)
	if s.oneIn(3) {
		s.unluckily(forAll(plan.Apply))
	}
	s.unluckily(plan.Request{Verb: plan.Run, Resume: true})
}

func rescueNode(s *site) {
	l := s.anyPermanent()
	deadSSH := s.oneIn(2)
	s.Accident(l.name+" needs a rescue", func() { l.machine.DeadSSH = deadSSH })
	p := s.Start("alice")
	// The in-memory system has an sshd of its own.
	p.OnEvent = func(e fleet.Event) {
		if e.Action == string(plan.ActRescue) && e.Type == fleet.StepStarted {
			time.AfterFunc(2*time.Second, func() { s.Accident("its sshd is back", func() { l.machine.DeadSSH = false }) })
		}
	}
	s.run(p, named(plan.Rescue, l))
	p.Exit()
	time.Sleep(3 * time.Second)
	anyCommand(s)
	end := named(plan.Rescue, l)
	end.Argument = "end"
	s.unluckily(end)
}

func (s *site) editBIOS() {
	mode := fmt.Sprint("m", s.random.Uint32())
	s.edit("the BIOS mode becomes "+mode, func() { s.biosMode = mode })
}

func changeBIOS(s *site) {
	s.editBIOS()
	if s.oneIn(2) {
		s.editSetting("")
	}
	if l := s.anyLine(); s.oneIn(3) {
		s.Accident("somebody stages a change on "+l.name, func() { l.machine.StageBIOS("Other", s.biosMode) })
	}
	s.unluckily(forAll(plan.Apply))
	s.unluckily(forAll(pick(s.random, plan.Apply, plan.Retry)))
}

func droppedBIOSChange(s *site) {
	wasWell := s.allInService()
	s.editBIOS()
	s.Accident("all BMCs drop changes", func() {
		for _, l := range s.lines {
			l.machine.DropsBIOSChanges = true
		}
	})
	for range 3 {
		s.calmly(forAll(pick(s.random, plan.Apply, plan.Apply, plan.Retry)))
	}
	if wasWell {
		s.RequireAtMost(1, "BIOS "+s.biosMode, "it fails on the canary")
	}
	repairAndRetry(s)
}
