package sim_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/test/sim"
	"github.com/rackhand/rackhand/ops/plan"
)

func TestNoHistoryOfACreatedKubernetesBreaksAPromise(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+max(1, uint64(*histories)/8); seed++ {
		inBubble(t, func(t *testing.T, dir string) { play(t, dir, seed, "kubeadm") })
	}
}

// newKubeadmSite has two control-plane nodes behind the pool and a worker, and nothing by chance.
func newKubeadmSite(t *testing.T, dir string) *site {
	s := &site{
		World: sim.New(t, dir, sim.Options{StartsAtBoot: true, PoolChecks: true}), random: rand.New(rand.NewPCG(1, 0)),
		driver: "kubeadm", pool: "api", steps: []string{"one"}, setting: "v0",
	}
	s.add("w1", "cluster: main", false, true) // first in the file, and yet the last to join
	for _, name := range []string{"cp1", "cp2"} {
		s.add(name, "cluster: main, member: {role: control-plane}, pools: [POOL]", false, true)
	}
	s.save()
	return s
}

func (s *site) requireOneCluster(t *testing.T) {
	p := s.Start("alice")
	defer p.Exit()
	for _, n := range p.Status().Nodes {
		require.Equal(t, fleet.Ready, n.State, "%s: %s\n%s", n.Name, n.Reason, s.Story())
	}
	require.Empty(t, s.Violations(), s.Story())
	require.Equal(t, []string{"[cp1 cp2 w1]"}, s.Clusters(), s.Story())
}

func TestCreatingKubernetesIsResumedAfterAKillAtEachChange(t *testing.T) {
	t.Parallel()
	for moment, killed := 0, true; killed && !t.Failed(); moment++ {
		inBubble(t, func(t *testing.T, dir string) {
			s := newKubeadmSite(t, dir)
			p := s.Start("alice")
			killed = false
			p.At(moment, func() {
				killed = true
				p.Kill()
			})
			s.run(p, forAll(plan.Apply))
			p.Exit()
			s.calmly(forAll(plan.Apply))
			s.requireOneCluster(t)
			assert.True(t, killed || moment > 15, "the run made only %d changes", moment)
		})
	}
}

func TestKubernetesIsCreatedAgainAfterItsTeardown(t *testing.T) {
	t.Parallel()
	inBubble(t, func(t *testing.T, dir string) {
		s := newKubeadmSite(t, dir)
		s.calmly(forAll(plan.Apply))
		s.calmly(forAll(plan.Teardown))
		require.Empty(t, s.Clusters(), s.Story())
		s.calmly(named(plan.Provision, s.lines[1], s.lines[2], s.lines[0]))
		s.requireOneCluster(t)
	})
}

func TestTwoOperatorsCreateOneKubernetes(t *testing.T) {
	t.Parallel()
	inBubble(t, func(t *testing.T, dir string) {
		s := newKubeadmSite(t, dir)
		s.together(s.Start("alice"), s.Start("bob"), forAll(plan.Apply), forAll(plan.Apply))
		s.requireOneCluster(t)
	})
}

func TestALostStoreAndKubeconfigLeadToNoSecondKubernetes(t *testing.T) {
	t.Parallel()
	inBubble(t, func(t *testing.T, dir string) {
		s := newKubeadmSite(t, dir)
		s.calmly(forAll(plan.Apply))
		s.Accident("the site loses power, the laptop is lost, and cp1 is reinstalled", func() {
			for _, l := range s.lines {
				l.machine.PowerOff()
			}
			s.LoseKubeconfig()
			s.lines[1].machine.SetDisk(sim.Installed)
		})
		s.LoseStore()
		time.Sleep(time.Minute)
		req := forAll(plan.Apply)
		req.SkipFailed = true
		s.calmly(req)
		assert.Equal(t, 1, strings.Count(s.Story(), ": kubeadm init ends"), s.Story())
		assert.Empty(t, s.Violations())
	})
}
