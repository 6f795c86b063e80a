package sim_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/test/sim"
	"github.com/rackhand/rackhand/ops/plan"
)

var (
	histories = flag.Int("histories", 150, "how many random histories to play")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history; the others count up from it")
)

// TestNoHistoryBreaksAPromise prints a failed history whole. To play it again: -seed N -histories 1
func TestNoHistoryBreaksAPromise(t *testing.T) {
	workers := uint64(runtime.GOMAXPROCS(0))
	for worker := range workers {
		t.Run(fmt.Sprint("worker ", worker), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + worker; seed < *firstSeed+uint64(*histories); seed += workers {
				dir := fastTempDir(t)
				synctest.Test(t, func(t *testing.T) {
					defer os.RemoveAll(dir)
					play(t, dir, seed)
				})
				if seed%1000 == 0 {
					t.Log("seed", seed)
				}
			}
		})
	}
}

// fastTempDir is in memory where that is possible, since the store syncs every commit.
func fastTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "rackhand-sim-")
	if err != nil {
		return t.TempDir()
	}
	return dir
}

func play(t *testing.T, dir string, seed uint64, drivers ...string) {
	s := newSite(t, dir, rand.New(rand.NewPCG(seed, 0)), drivers...)
	time.Sleep(3 * time.Second)
	opening := pick(s.random, openings...)
	if s.lines[0].name == "boot" && s.oneIn(3) {
		opening = bootstrapTwice
	}
	opening(s)
	for range 5 {
		if len(s.Violations()) == 0 {
			time.Sleep(time.Duration(s.random.IntN(4000)) * time.Millisecond)
			pick(s.random, episodes...)(s)
		}
	}
	if violations := s.Violations(); len(violations) > 0 {
		t.Errorf("seed %d: %s\n%s", seed, violations[0], s.Story())
	}
}

// An episode is a few things that belong together. Each draws its own nodes, verbs and moments.
type episode func(*site)

var openings = []episode{
	build, build, build, build,
	func(s *site) { s.unluckily(forAll(plan.Apply)) },
	func(s *site) { s.unluckily(forAll(plan.Apply)) },
	twoStoresBuild, finishedByHand, diskReused, keepsCrashing,
}

var episodes = []episode{
	anyCommand, anyCommand, anyCommand, anyCommand, twoOperators, twoOperators,
	func(s *site) { s.anyAccident()() },
	func(s *site) {
		s.anyAccident()()
		anyCommand(s)
	},
	repairAndRetry, repairAndRetry, fixTypo, renameNode, renamePool, swapAddresses, aliasBMC,
	markAbsent, loseStore, forgetNode, slowShutdown,
	sshDiesBeforeShutdown, drainLastServer,
	changeConfigure, changeConfigure, badChange, unconfirmedChange, patchAndResume, patchAndResume, rescueNode,
	changeBIOS, changeBIOS, droppedBIOSChange,
	loseQuorum, loseQuorum,
}

func build(s *site) {
	s.calmly(forAll(plan.Apply))
	if s.oneIn(2) {
		fixTypo(s)
	}
}

func anyCommand(s *site) { s.unluckily(s.anyRequest()) }

func twoOperators(s *site) {
	s.together(s.Start("alice"), s.Start("bob"), s.anyRequest(), s.anyRequest())
}

func twoStoresBuild(s *site) {
	req := named(plan.Apply, s.lines[len(s.lines)-1])
	alice := s.Start("alice")
	alice.At(s.random.IntN(4), func() { time.Sleep(4 * time.Second) }) // she stalls between a check and a change
	s.together(alice, s.StartWithOwnStore("bob"), req, req)
}

// bootstrapTwice leaves no trace of the cluster but on its members' disks.
func bootstrapTwice(s *site) {
	build(s)
	s.Accident("the site loses power, and the bootstrap node is reinstalled", func() {
		for _, l := range s.lines {
			l.machine.PowerOff()
		}
		s.lines[0].machine.SetDisk(sim.Installed)
	})
	s.LoseStore()
	time.Sleep(time.Second)
	req := forAll(plan.Apply)
	req.SkipFailed = true
	s.calmly(req)
}

func repairAndRetry(s *site) {
	s.repairAll()
	for _, verb := range []plan.Verb{plan.Retry, plan.Apply} {
		req := forAll(verb)
		req.SkipFailed = true
		s.unluckily(req)
	}
}

// finishedByHand has the cluster fail to start, and the operator start it on the other nodes.
func finishedByHand(s *site) {
	first := s.lines[0].machine
	s.Accident("the first node can't start its service", func() { first.StartFails = true })
	build(s)
	members := map[string]*sim.Machine{}
	for _, l := range s.lines[:len(s.lines)-2] {
		members[l.name] = l.machine
	}
	if !s.isKubernetes() {
		s.Accident("the cluster is started by hand", func() { s.CreateCluster("main", members) })
	}
	repairAndRetry(s)
}

// diskReused kills a build, and has somebody put other data on any disk that was being written.
func diskReused(s *site) {
	p := s.Start("alice")
	p.At(s.random.IntN(50), p.Kill)
	s.run(p, forAll(plan.Apply))
	p.Exit()
	s.Accident("half-written disks get other data", func() {
		for _, l := range s.lines {
			if l.machine.HasUnfinishedInstall() {
				l.machine.SetDisk(sim.OtherData)
			}
		}
	})
	repairAndRetry(s)
}

func keepsCrashing(s *site) {
	l := s.lines[len(s.lines)-1]
	s.Accident(l.name+" crashes in its steps", func() { l.machine.CrashesInSteps = true })
	p := s.Start("alice")
	defer p.Exit()
	s.run(p, named(plan.Apply, l))
	p.Watch(70 * time.Second)
}

// fixTypo also moves, drops and adds steps.
func fixTypo(s *site) {
	i := slices.IndexFunc(s.steps, func(step string) bool { return strings.HasSuffix(step, sim.Typo) })
	if i < 0 {
		return
	}
	s.steps[i] = strings.TrimSuffix(s.steps[i], sim.Typo)
	switch s.random.IntN(3) {
	case 0:
		s.random.Shuffle(len(s.steps), func(a, b int) { s.steps[a], s.steps[b] = s.steps[b], s.steps[a] })
	case 1:
		s.steps = append(s.steps[i:], "four")
	}
	s.edit(fmt.Sprint("the steps become ", s.steps), func() {})
	s.unluckily(forAll(plan.Retry))
}

func renameNode(s *site) {
	l := s.anyPermanent()
	if s.oneIn(2) {
		s.calmly(named(plan.Drain, l))
	}
	s.edit(l.name+" is renamed", func() { l.name += "x" })
	if s.oneIn(3) {
		anyCommand(s)
	}
	s.calmly(named(plan.Adopt, l))
	s.unluckily(forAll(plan.Apply))
}

func renamePool(s *site) {
	s.edit("the pool is renamed", func() { s.pool += "x" })
	anyCommand(s)
}

// whenMarked runs the episode only if rackhand has met those machines, and so can know them apart.
func (s *site) whenMarked(lines []*line, do func()) {
	p := s.Start("alice")
	snap := p.Status()
	p.Exit()
	known := func(l *line) bool { return snap.Node(l.name).Record.Phase == fleet.PhaseProvisioned }
	if !slices.ContainsFunc(lines, func(l *line) bool { return !known(l) }) {
		do()
	}
}

func swapAddresses(s *site) {
	a, b := s.anyLine(), s.anyLine()
	swap := func() { a.address, b.address = b.address, a.address }
	if s.oneIn(3) && a.bmc != "" && b.bmc != "" {
		swap = func() { a.bmc, b.bmc = b.bmc, a.bmc }
	}
	s.whenMarked([]*line{a, b}, func() {
		s.edit(a.name+" and "+b.name+" swap addresses", swap)
		s.calmly(named(s.anyRequest().Verb, a))
		s.edit("that is undone", swap)
	})
}

// aliasBMC adds a node whose BMC is another's, under a host name.
func aliasBMC(s *site) {
	other := s.anyMember()
	s.whenMarked([]*line{other}, func() {
		before := s.lines
		m := s.AddMachine(sim.Installed)
		alias := &line{name: "new", machine: m, address: m.Address, bmc: other.machine.BMCName, keys: "pools: []", workflow: "base"}
		s.edit("a new node has the BMC of "+other.name, func() { s.lines = append(slices.Clone(before), alias) })
		s.calmly(named(pick(s.random, plan.PowerOff, plan.PowerCycle, plan.Apply, plan.Teardown), alias))
		s.calmly(named(plan.Forget, alias))
		s.edit("that is undone", func() { s.lines = before })
	})
}

func markAbsent(s *site) {
	l := s.anyPermanent()
	s.edit(l.name+" changes whether it is absent", func() { l.absent = !l.absent })
	s.unluckily(forAll(plan.Apply))
}

func loseStore(s *site) {
	if s.oneIn(2) {
		s.Accident("the site loses power", func() {
			for _, l := range s.lines {
				l.machine.PowerOff()
			}
		})
	}
	s.LoseStore()
	time.Sleep(time.Second)
	if s.oneIn(2) {
		req := forAll(plan.Apply)
		req.SkipFailed = true
		s.unluckily(req)
	}
	s.unluckily(forAll(plan.Adopt))
}

func forgetNode(s *site) {
	s.calmly(named(plan.Forget, s.anyLine()))
	anyCommand(s)
}

// slowShutdown stops a node that takes its time, so that much can happen between the guard and the power cut.
func slowShutdown(s *site) {
	l, other := s.anyPermanent(), s.anyMember()
	s.Accident(l.name+" will ignore a shutdown", func() { l.machine.IgnoresShutdown = true })
	p := s.Start("alice")
	defer p.Exit()
	p.At(s.random.IntN(4), pick(s.random,
		func() { s.Accident(other.name+" loses power", other.machine.PowerOff) },
		func() { s.Accident(l.name+" loses its sshd", func() { l.machine.DeadSSH = true }) },
		func() {
			s.Accident("the pool reloads, and falls silent", func() {
				s.ReloadPool()
				s.SilencePool(true)
			})
		},
	))
	s.run(p, named(pick(s.random, plan.PowerSoft, plan.Reboot), l))
}

// sshDiesBeforeShutdown takes the node that may have no BMC.
func sshDiesBeforeShutdown(s *site) {
	l := s.lines[len(s.lines)-1]
	p := s.Start("alice")
	defer p.Exit()
	p.At(s.random.IntN(2), func() { s.Accident(l.name+" loses its sshd", func() { l.machine.DeadSSH = true }) })
	s.run(p, named(pick(s.random, plan.PowerOff, plan.PowerSoft, plan.Teardown), l))
}

func drainLastServer(s *site) {
	last := pick(s.random, s.lines[len(s.lines)-2:]...)
	s.Accident("all but "+last.name+" lose power", func() {
		for _, l := range s.lines {
			if l != last {
				l.machine.PowerOff()
			}
		}
	})
	time.Sleep(time.Second)
	s.calmly(named(pick(s.random, plan.Drain, plan.Leave, plan.Reboot), last))
}
