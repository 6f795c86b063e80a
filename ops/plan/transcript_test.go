package plan_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// A transcript is lines of input, each followed by its indented output:
//
//	node NAME KEYS      adds a node, or changes its keys
//	! ACCIDENT NAME     changes the world
//	? REQUEST           shows a plan
//	$ REQUEST           runs a plan, and shows the states that result
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			got := replay(t, string(want))
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
			} else {
				require.Equal(t, string(want), got, "review the change with: go test ./ops/plan -update")
			}
		})
	}
}

func replay(t *testing.T, transcript string) string {
	var (
		out   strings.Builder
		nodes [][2]string
	)
	w := newWorld(t)
	for line := range strings.Lines(transcript) {
		if strings.HasPrefix(line, "    ") {
			continue
		}
		out.WriteString(line)
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0] == "#":
		case words[0] == "node":
			entry := [2]string{words[1], strings.Join(words[2:], " ")}
			if i := slices.IndexFunc(nodes, func(n [2]string) bool { return n[0] == entry[0] }); i >= 0 {
				nodes[i] = entry
			} else {
				nodes = append(nodes, entry)
			}
		case words[0] == "!":
			w.load(nodes)
			w.befall(words[1], words[len(words)-1])
		case words[0] == "?":
			w.load(nodes)
			show(&out, w.plan(parseRequest(words[1:])))
		default:
			w.load(nodes)
			p := w.plan(parseRequest(words[1:]))
			require.Empty(t, p.Refusals, line)
			w.runInOrder(p)
			var states []string
			for _, n := range w.observe().Nodes {
				states = append(states, n.Name+" "+string(n.State))
			}
			fmt.Fprintf(&out, "    %s\n", strings.Join(states, ", "))
		}
	}
	return out.String()
}

func (w *world) befall(accident, name string) {
	m := w.machines[name]
	map[string]func(){
		"off":      func() { w.powerOff(name) },
		"bmc-dead": func() { m.bmcDead = true },
		"sick":     func() { m.sick = true },
		"removed":  func() { delete(w.members, w.memberID(name)); m.running = false },
		"learner":  func() { w.members[w.memberID(name)].learner, w.records[name].Seat.MemberID = true, "" },
		"has-data": func() { m.on, m.data = true, true },
		"foreign":  func() { m.on, m.mark = true, "theirs" },
		"failed": func() {
			w.records[name].Fault = &fleet.Fault{Problem: fleet.Problem{Reason: "exit status 1", Lasting: true}}
		},
		"well":    func() { m.sick = false },
		"usurped": func() { m.foreign = true },
		"on":      func() { m.on = true },
		"stopped-after-write": func() {
			m.on, m.inMemory = true, true
			r := w.records[name]
			r.Phase, r.Disk, r.Provision.Began = fleet.PhaseProvisioning, &fleet.Disk{Serial: "S1"}, "S1"
			for _, s := range w.inv.Node(name).Workflow.Provision[:2] {
				r.Provision.Steps = append(r.Provision.Steps, fleet.StepRun{Key: s.Key, Outcome: fleet.Done})
			}
		},
		"pool-down": func() { w.poolDown = true },
	}[accident]()
}

func parseRequest(words []string) (req plan.Request) {
	if words[0] == "power" {
		words = append([]string{"power " + words[1]}, words[2:]...)
	}
	req.Verb = plan.Verb(words[0])
	for _, word := range words[1:] {
		switch guard, forced := strings.CutPrefix(word, "--force="); {
		case forced:
			req.Force = append(req.Force, plan.Guard(guard))
		case word == "--resume":
			req.Resume = true
		case strings.HasPrefix(word, "--max-unavailable="):
			req.MaxUnavailable = int(word[len(word)-1] - '0')
		case word == "--all":
			req.Select.All = true
		case word == "--skip-failed":
			req.SkipFailed = true
		case word == "--watch":
			req.Unattended = &plan.Unattended{Repairs: true}
		default:
			req.Select.Names = append(req.Select.Names, word)
		}
	}
	return req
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
