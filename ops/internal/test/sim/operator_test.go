package sim_test

import (
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/test/sim"
	"github.com/rackhand/rackhand/ops/plan"
)

// named is a request for some nodes.
func named(verb plan.Verb, lines ...*line) plan.Request {
	req := plan.Request{Verb: verb}
	for _, l := range lines {
		if !slices.Contains(req.Select.Names, l.name) {
			req.Select.Names = append(req.Select.Names, l.name)
		}
	}
	return req
}

func forAll(verb plan.Verb) plan.Request {
	return plan.Request{Verb: verb, Select: inventory.Selector{All: true}}
}

// notSimulated are the verbs that change nothing that the world judges, or need what it lacks.
var notSimulated = []plan.Verb{
	plan.BMCReset, plan.Events, plan.Identify, plan.Trust, plan.Boot, plan.Discover, plan.Forget,
}

// anyRequest is any verb for any nodes. A new verb joins the histories by itself.
func (s *site) anyRequest() plan.Request {
	verbs := slices.DeleteFunc(plan.Verbs(), func(v plan.Verb) bool { return slices.Contains(notSimulated, v) })
	verb := pick(s.random, append(verbs, plan.Apply, plan.Apply, plan.Retry, plan.Reboot, plan.Join)...)
	req := named(verb, s.anyLine())
	switch {
	case verb.Rolls() && s.oneIn(4):
		req = plan.Request{Verb: verb, Resume: true}
	case s.oneIn(4) || verb == plan.Apply:
		req = forAll(verb)
	case s.oneIn(3):
		req = named(verb, s.anyLine(), s.anyLine())
	}
	req.SkipFailed = s.oneIn(3)
	if verb == plan.Rescue && s.oneIn(2) {
		req.Argument = "end"
	}
	if verb == plan.Reboot && s.oneIn(3) {
		req.Via = "ssh"
	}
	if verb.Rolls() {
		req.MaxUnavailable, req.MaxFailures = 1+s.random.IntN(2), s.random.IntN(2)
		if s.oneIn(3) {
			req.Canary, req.Pause = new(1+s.random.IntN(2)), new(time.Duration(s.random.IntN(3))*time.Second)
		}
	}
	return req
}

// run is an operator who confirms whatever the plan shows.
func (s *site) run(p *sim.Process, req plan.Request) {
	req.Operand = map[plan.Verb]string{plan.Run: "patch", plan.Note: "a note"}[req.Verb]
	if req.Verb.TakesCluster() {
		req.Operand, req.Select, req.SkipFailed = "main", inventory.Selector{}, false
	}
	s.Note("$ %s", command.Line(req))
	approved, err := p.Plan(req)
	if err != nil {
		s.Note("%v", err)
		return
	}
	p.Run(approved)
}

// calmly runs a request with nothing going wrong meanwhile.
func (s *site) calmly(req plan.Request) {
	p := s.Start("alice")
	defer p.Exit()
	s.run(p, req)
}

// unluckily runs a request, and may have up to two things go wrong in the middle of it.
func (s *site) unluckily(req plan.Request) {
	p := s.Start("alice")
	defer p.Exit()
	for range s.random.IntN(3) {
		p.At(s.anyMoment(), s.anyMishap(p))
	}
	s.run(p, req)
	if req.Verb == plan.Apply && s.oneIn(8) {
		p.Watch(40 * time.Second)
	}
}

// anyMoment favours the start of a run, since most runs are short.
func (s *site) anyMoment() int { return s.random.IntN(pick(s.random, 2, 6, 16, 80)) }

// anyMishap draws at once all that is random about it, since it happens in another goroutine.
func (s *site) anyMishap(p *sim.Process) func() {
	switch s.random.IntN(5) {
	case 0:
		return p.Kill
	case 1:
		return pick[func()](s.random, p.Kill, p.Interrupt)
	}
	return s.anyAccident()
}

// together has two operators work at the same time.
func (s *site) together(alice, bob *sim.Process, first, second plan.Request) {
	defer alice.Exit()
	defer bob.Exit()
	delay := time.Duration(s.random.IntN(pick(s.random, 50, 3000))) * time.Millisecond
	var wg sync.WaitGroup
	wg.Go(func() { s.run(alice, first) })
	time.Sleep(delay)
	s.run(bob, second)
	wg.Wait()
}

func (s *site) anyAccident() func() {
	l := s.anyLine()
	m := l.machine
	accidents := []struct {
		what   string
		happen func()
	}{
		{"loses power", m.PowerOff},
		{"loses power", m.PowerOff},
		{"is switched on", m.PowerOn},
		{"loses its BMC", func() { m.DeadBMC = true }},
		{"loses its sshd", func() { m.DeadSSH = true }},
		{"falls sick", func() { m.Sick = true }},
		{"will ignore a shutdown", func() { m.IgnoresShutdown = true }},
		{"can't start its service", func() { m.StartFails = true }},
		{"has its service stopped", m.StopService},
		{"is removed by hand", m.RemoveMember},
		{"is repaired", func() { m.Faults = sim.Faults{} }},
		{"sees the pool fall silent", func() { s.SilencePool(true) }},
		{"sees the pool reload", s.ReloadPool},
	}
	a := pick(s.random, accidents...)
	return func() { s.Accident(l.name+" "+a.what, a.happen) }
}

// repairAll ends every fault, and presses the buttons of machines that have no BMC.
func (s *site) repairAll() {
	s.Accident("all is repaired", func() {
		s.SilencePool(false)
		for _, l := range s.lines {
			l.machine.Faults = sim.Faults{}
			if l.bmc == "" {
				l.machine.PowerOn()
			}
		}
	})
	time.Sleep(3 * time.Second)
}
