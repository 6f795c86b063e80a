package sim_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rackhand/rackhand/ops/internal/test/sim"
)

// A line is one node of the inventory.
type line struct {
	name string
	// machine is the one that the operator means. address and bmc are what the file says.
	machine      *sim.Machine
	address, bmc string
	keys         string
	absent       bool
	workflow     string
}

// A site is a world and its inventory, which the operator edits.
type site struct {
	*sim.World
	random *rand.Rand
	lines  []*line
	driver string
	steps  []string
	pool   string
	// setting is the part of the configure steps that the operator edits.
	setting string
	drains  bool
	// biosMode is wanted of the machines that have a BMC, unless it is empty.
	biosMode string
	// cluster is the name that the operator has given to main, if any.
	cluster string
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (s *site) oneIn(n int) bool { return s.random.IntN(n) == 0 }

// newSite has three members of a cluster, and two nodes that are only in the pool. The rest is chance.
func newSite(t *testing.T, dir string, r *rand.Rand, drivers ...string) *site {
	if len(drivers) == 0 {
		drivers = []string{"etcd", "etcd", "script", "kubernetes"}
	}
	s := &site{
		random: r, driver: pick(r, drivers...), pool: "api", steps: []string{"one", "two", "three"},
	}
	s.setting, s.drains, s.biosMode = "v0", s.oneIn(2), pick(r, "", "", "", "second")
	s.World = sim.New(t, dir, sim.Options{
		StartsAtBoot: s.isKubernetes() || s.oneIn(2), HidesIdentity: s.oneIn(2), PoolChecks: s.oneIn(2),
	})
	if s.oneIn(4) {
		s.steps[1] += sim.Typo
	}
	member := "cluster: main"
	if s.driver == "kubeadm" {
		member += ", member: {role: control-plane}"
	}
	if s.oneIn(2) {
		member += ", pools: [POOL]"
	}
	if s.driver != "kubernetes" && s.oneIn(4) {
		s.add("boot", member+", bootstrap: true", false, true)
		member += ", needs: [boot]"
	}
	installs := s.oneIn(4)
	for _, name := range []string{"cp1", "cp2", "cp3"} {
		s.add(name, member, installs, true)
	}
	s.add("w1", "pools: [POOL]", s.oneIn(2), true)
	s.add("w2", "pools: [POOL]", false, s.oneIn(2))
	s.save()
	return s
}

func (s *site) isKubernetes() bool { return s.driver == "kubernetes" || s.driver == "kubeadm" }

func (s *site) add(name, keys string, installs, hasBMC bool) {
	disk, workflow := sim.Installed, "base"
	switch {
	case installs:
		disk, workflow = sim.Blank, "install"
	case hasBMC && !strings.Contains(keys, "cluster") && s.oneIn(3):
		workflow = "restarts"
	}
	m := s.AddMachine(disk)
	l := &line{name: name, machine: m, address: m.Address, bmc: m.BMC, keys: keys, workflow: workflow}
	if !hasBMC {
		l.bmc = ""
	}
	if !hasBMC || workflow == "restarts" {
		s.Accident(name+" is switched on by hand", m.PowerOn)
	}
	s.lines = append(s.lines, l)
}

var clusterKeys = map[string]string{
	"etcd":       "driver: etcd",
	"script":     "driver: script, members: m, join: j, leave: l, drain: d, undrain: u, start: s, stop: t",
	"kubernetes": "driver: kubernetes, kubeconfig: admin.conf",
	"kubeadm": "driver: kubernetes, kubeconfig: admin.conf, create: {endpoint: api.example, " +
		"then: [{run: then-first}, {local: then-local}, {run: " + sim.Network + "}]}",
}

const sections = `
name: dc1
defaults:
  bmc: {user: admin, password: rotated-secret, previous_password: factory-secret}
  timeouts: {bmc: 1s, ssh: 2s, power: 5s, boot: 8s, health: 12s, drain: 10s, step: 30s}
netboot: {interface: eth1, profiles: {installer: {kernel: k}}}
workflows:
  base:
    provision: [STEPS]
    configure: [{run: configure-first}, {run: configure-last SETTING}]
    rollout: {drain: DRAINS}
    health: [{run: well}]
    teardown: [{run: undo}]
  restarts:
    provision: [{boot: disk}, STEPS]
    health: [{run: well}]
  install:
    provision: [{netboot: installer}, {write_image: os.raw}, {boot: disk}, STEPS]
    health: [{run: well}]
    configure: [{use: base}]
    teardown: [{netboot: installer}, {wipe: os}, {wipe: {disks: os, method: secure}}]
tasks:
  patch:
    steps: [{run: task-first}, {reboot: true, when: "true"}, {local: task-local}, {run: task-last}]
clusters:
  main: {CLUSTER}
pools:
  POOL: {driver: hosts, file: api.hosts, name: api.example}
nodes:
`

func (s *site) save() {
	text, meant := sections, map[string]*sim.Machine{}
	for i, l := range s.lines {
		text += fmt.Sprintf("  - {name: %s, address: %s, workflow: %s, absent: %t, %s",
			l.name, l.address, l.workflow, l.absent, l.keys)
		if l.bmc != "" {
			text += ", bmc: " + l.bmc
		}
		if l.bmc != "" && s.drains == (i%2 == 0) { // every other machine, and not always the same ones
			text += ", boot: {via: media}"
		}
		if l.bmc != "" && s.biosMode != "" {
			text += ", hardware: {bios: {Mode: " + s.biosMode + "}}"
		}
		text += "}\n"
		meant[l.name] = l.machine
	}
	text = strings.ReplaceAll(text, " main", " "+cmp.Or(s.cluster, "main"))
	steps := "{run: " + strings.Join(s.steps, "}, {run: ") + "}"
	s.SetInventory(strings.NewReplacer("STEPS", steps, "CLUSTER", clusterKeys[s.driver], "POOL", s.pool,
		"SETTING", s.setting, "DRAINS", fmt.Sprint(s.drains)).Replace(text), meant)
}

// edit changes the inventory.
func (s *site) edit(what string, change func()) {
	s.Note("EDIT %s", what)
	change()
	s.save()
}

func (s *site) anyLine() *line { return pick(s.random, s.lines...) }

// anyPermanent is any node but the bootstrap node, which the others name in their needs.
func (s *site) anyPermanent() *line { return pick(s.random, s.lines[len(s.lines)-5:]...) }

func (s *site) anyMember() *line { return pick(s.random, s.lines[len(s.lines)-5:len(s.lines)-2]...) }
