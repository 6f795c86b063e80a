package plan_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/internal/command"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/test/sim"
	"github.com/rackhand/rackhand/ops/plan"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// A transcript is lines of input, each followed by its indented output:
//
//	node NAME KEYS      adds a node, or changes its keys
//	! ACCIDENT NAME     changes the world
//	? REQUEST           shows a plan
//	$ REQUEST           runs a plan in the simulation, and shows the states that result
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			var got string
			dir := t.TempDir()
			synctest.Test(t, func(t *testing.T) { got = replay(t, dir, string(want)) })
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
			} else {
				require.Equal(t, string(want), got, "review the change with: go test ./ops/plan -update")
			}
		})
	}
}

const sections = `
name: dc1
defaults:
  timeouts: {bmc: 1s, ssh: 2s, power: 5s, boot: 8s, health: 12s, drain: 10s}
workflows:
  base:
    provision: [{run: one}, {run: two}]
    health: [{run: well}]
    teardown: [{run: undo}]
  install:
    provision: [{netboot: installer}, {write_image: os.raw}, {run: chroot}, {boot: disk}, {run: one}]
    teardown: [{netboot: installer}, {wipe: os}]
  preseeded:
    provision: [{netboot: debian}, {boot: disk}]
netboot:
  interface: eth1
  profiles: {installer: {kernel: k}, debian: {kernel: k, answer: preseed.cfg}}
clusters:
  main: {driver: etcd}
  apps:
    driver: kubernetes
    kubeconfig: admin.conf
    create: {endpoint: api.example, then: [{run: then-first}, {run: then-network}]}
pools:
  api: {driver: hosts, file: api.hosts, name: api.example}
groups:
  voter: {workflow: base, cluster: main, pools: [api]}
  worker: {workflow: base}
  control: {workflow: base, cluster: apps, member: {role: control-plane}, pools: [api]}
  kube: {workflow: base, cluster: apps}
nodes:
`

// A site is a simulated world with the transcript's inventory.
type site struct {
	*sim.World
	t        *testing.T
	names    []string
	keys     map[string]string
	machines map[string]*sim.Machine
}

func replay(t *testing.T, dir, transcript string) string {
	s := &site{World: sim.New(t, dir, sim.Options{}), t: t, keys: map[string]string{}, machines: map[string]*sim.Machine{}}
	var out strings.Builder
	for line := range strings.Lines(transcript) {
		if strings.HasPrefix(line, "    ") {
			continue
		}
		out.WriteString(line)
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0] == "#":
		case words[0] == "node":
			s.setNode(words[1], strings.Join(words[2:], " "))
		case words[0] == "!":
			s.befall(words[1], words[2])
		default:
			s.command(&out, parseRequest(t, words[1:]), words[0] == "$")
		}
	}
	require.Empty(t, s.Violations())
	text := backupName.ReplaceAllString(strings.ReplaceAll(out.String(), dir, "DIR"), "RUN.db")
	return clock.ReplaceAllString(text, "TIME")
}

var backupName = regexp.MustCompile(`\d{8}-\d{6}-\w+\.db`)

var clock = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d`)

func (s *site) setNode(name, keys string) {
	if s.machines[name] == nil {
		disk := sim.Installed
		if strings.Contains(keys, "workflow:") {
			disk = sim.Blank
		}
		s.names, s.machines[name] = append(s.names, name), s.AddMachine(disk)
	}
	s.keys[name] = keys
	text := sections
	for _, name := range s.names {
		m := s.machines[name]
		text += fmt.Sprintf("  - {name: %s, address: %s, bmc: %s, %s}\n", name, m.Address, m.BMC, s.keys[name])
	}
	s.SetInventory(text, s.machines)
}

func (s *site) command(out *strings.Builder, req plan.Request, run bool) {
	p := s.Start("ops")
	defer p.Exit()
	planned, err := p.Plan(req)
	require.NoError(s.t, err)
	if !run {
		show(out, planned)
		return
	}
	require.Empty(s.t, planned.Refusals, out.String())
	p.Run(planned)
	var states []string
	for _, n := range p.Status().Nodes {
		states = append(states, n.Name+" "+string(n.State))
	}
	fmt.Fprintf(out, "    %s\n", strings.Join(states, ", "))
}

func (s *site) befall(accident, name string) {
	m := s.machines[name]
	switch accident {
	case "learner":
		s.EditRecord(name, func(r *fleet.Record) { r.Seat.MemberID = "" })
	case "failed":
		s.EditRecord(name, func(r *fleet.Record) {
			r.Fault = &fleet.Fault{Problem: fleet.Problem{Reason: "exit status 1", Lasting: true}}
		})
		return
	case "stopped-after-write":
		s.killAfter(plan.ActWriteImage, "apply", name)
		return
	case "stopped-after-restore":
		s.killAfter(plan.ActRestore, "recover", "main")
		return
	case "stopped-in-restore":
		s.Accident(accident, func() { m.StartFails = true })
		s.killAfter("", "recover", "main")
		s.Accident(accident, func() { m.StartFails = false })
		return
	case "stopped-before-pool":
		s.killWhen(func(e fleet.Event) bool { return e.Node == name && e.Text == "two" }, "apply")
		return
	case "stopped-in-then":
		s.killWhen(func(e fleet.Event) bool { return e.Node == name && e.Text == "then-first" }, "apply")
		return
	case "stopped-before-wipe":
		s.killAfter(plan.ActNetboot, "teardown", name)
		return
	}
	s.Accident(accident, map[string]func(){
		"off":       m.PowerOff,
		"on":        func() { m.SetDisk(sim.Installed); m.PowerOn() },
		"bmc-dead":  func() { m.DeadBMC = true },
		"sick":      func() { m.Sick = true },
		"well":      func() { m.Sick = false },
		"usurped":   func() { m.Usurped = true },
		"removed":   m.RemoveMember,
		"learner":   m.DemoteMember,
		"has-data":  func() { m.AddOtherClustersData(); m.PowerOn() },
		"foreign":   func() { m.SetMark("theirs"); m.PowerOn() },
		"hidden":    func() { m.HidesService = true },
		"repaired":  func() { m.Faults = sim.Faults{} },
		"ssh-dead":  func() { m.DeadSSH = true },
		"stopped":   m.StopService,
		"write":     m.Write,
		"returns":   m.PowerOn,
		"pool-down": func() { s.SilencePool(true) },
		"pool-up":   func() { s.SilencePool(false) },

		"other-kubeconfig": s.AddOtherKubeconfig,
		"no-kubeconfig":    s.LoseKubeconfig,
	}[accident])
	time.Sleep(time.Minute) // on the fake clock: long enough for a boot
}

func (s *site) killAfter(action plan.Action, words ...string) {
	s.killWhen(func(e fleet.Event) bool { return e.Action == string(action) }, words...)
}

// killWhen kills a run once a step that matches is done.
func (s *site) killWhen(matches func(fleet.Event) bool, words ...string) {
	p := s.Start("ops")
	defer p.Exit()
	p.OnEvent = func(e fleet.Event) {
		if e.Type == fleet.StepDone && matches(e) {
			p.Kill()
		}
	}
	planned, err := p.Plan(parseRequest(s.t, words))
	require.NoError(s.t, err)
	p.Run(planned)
}

// parseRequest reads the words as the command line does. --watch asks for the plan of a watch's repairs.
func parseRequest(t *testing.T, words []string) plan.Request {
	for _, c := range command.All {
		path, _ := c.Typed()
		if len(words) < len(path) || !slices.Equal(words[:len(path)], path) {
			continue
		}
		set := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags, watch := c.Register(set), set.Bool("watch", false, "")
		require.NoError(t, set.Parse(words[len(path):]))
		req, err := flags.Request(set.Args())
		require.NoError(t, err)
		if *watch {
			req.Unattended = &plan.Unattended{Repairs: true}
		}
		return req
	}
	require.FailNow(t, "no such command", words)
	return plan.Request{}
}

// show marks a disruptive step with ! and a destructive one with !!, and puts whom it waits for in brackets.
func show(out *strings.Builder, p *plan.Plan) {
	marks := map[plan.Risk]string{plan.Disruptive: "!", plan.Destructive: "!!"}
	for _, warning := range p.Warnings {
		fmt.Fprintf(out, "    warning %s\n", warning)
	}
	for _, g := range p.Groups() {
		var steps []string
		for _, s := range g.Steps {
			text := string(s.Action) + marks[s.Risk]
			if s.Action == plan.ActWriteImage || s.Action == plan.ActWipe {
				text += "[" + s.Summary + "]"
			}
			if len(s.Awaits) > 0 {
				text += "(" + strings.Join(s.Awaits, " ") + ")"
			}
			steps = append(steps, text)
		}
		fmt.Fprintf(out, "    %s: %s\n", fleet.Fold(g.Nodes), strings.Join(steps, " "))
	}
	for _, wave := range p.Waves {
		fmt.Fprintf(out, "    wave %d %s\n", wave.Number, wave)
	}
	for _, r := range p.Refusals {
		fmt.Fprintf(out, "    refused %s: %s\n", r.Node, r.Reason)
	}
	for _, r := range p.Skipped {
		fmt.Fprintf(out, "    skipped %s: %s\n", r.Node, r.Reason)
	}
	for _, note := range p.Notes {
		fmt.Fprintf(out, "    note %s\n", note)
	}
}
