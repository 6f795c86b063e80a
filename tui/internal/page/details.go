package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/style"
)

func (p Page) label(text string) string { return p.Faint.Render(style.Fit(" "+text, 11)) }

// Field is a labelled text, or nothing if the text is empty.
func (p Page) Field(label, text string) []string {
	if text == "" {
		return nil
	}
	return p.hang(p.label(label), text)
}

// Trouble is a node's whole reason, what to do about it, and its note. It is empty if there is none of those.
func (p Page) Trouble(n *fleet.Node, def *inventory.Node) []string {
	var note []string
	if n.Record.Note != nil {
		note = p.Field("Note", n.Record.Note.String())
	}
	if n.Working() {
		w := n.Record.Work
		return slices.Concat(
			p.Field("Step",
				fmt.Sprintf("%d of %d: %s, for %s", w.Index, w.Total, w.Step, style.Duration(p.Now.Sub(w.Since)))),
			p.Field("Waiting", w.Detail), note)
	}
	if Shown(n) == Unchecked {
		return note
	}
	advice := next(n, def)
	if advice == "" && n.Holder == nil {
		advice = driftAdvice(p.Snapshot, n)
	}
	return slices.Concat(p.Field("Reason", n.Reason), p.driftFields(n), p.Field("Next", advice), note)
}

func next(n *fleet.Node, def *inventory.Node) string {
	const endRescue = ":rescue --end boots it from disk, and ends the rescue."
	rescue := n.Record.Hold(fleet.HoldRescue)
	switch {
	case n.Holder != nil:
		return ""
	case rescue != nil && !rescue.Pending && n.Seen.InInstaller:
		return "s opens a shell in its in-memory Linux. " + endRescue
	case rescue != nil && n.State != fleet.Error && n.State != fleet.Interrupted:
		return "Its in-memory Linux doesn't answer; :rescue boots that again. " + endRescue
	case n.State == fleet.Error:
		return "Fix the cause, then retry (R). Its log (l) has the output."
	case n.State == fleet.Interrupted:
		return "Retry (R) goes on from the step at which it stopped."
	case n.State == fleet.Unhealthy && n.Seen.Power == fleet.PowerOff:
		return ":power on starts it."
	case n.State == fleet.Unhealthy:
		return "This may pass by itself. If it doesn't, p shows what apply would do."
	case n.State == fleet.Unmanaged:
		return ":adopt takes it over as it is."
	case def.Absent && n.State != fleet.Leaving, def.Bootstrap && n.State == fleet.Retired:
		return ""
	case n.State == fleet.Retired:
		return ":provision builds it again."
	case n.State == fleet.Held && len(n.Record.Holds) == 1 && n.Record.Hold(fleet.HoldOff) != nil:
		return ":power on brings it back."
	case n.State == fleet.Held:
		return ":join brings it back into service."
	case n.State == fleet.New:
		return "Apply (a) builds it."
	case n.State != fleet.Ready:
		return "Apply (a) finishes the job."
	}
	return ""
}

// Details is all that is known of a node.
func (p Page) Details(n *fleet.Node, inv *inventory.Inventory, history []fleet.Entry) []string {
	def := inv.Node(n.Name)
	lines := slices.Concat([]string{
		p.label("State") + p.state(Shown(n)) + "  " + p.Warn.Render(p.age(n)),
	}, p.Trouble(n, def), p.alerts(n.Hardware))
	if h := n.Holder; h != nil {
		lines = append(lines, p.Field("Run", fleet.Claim{Holder: *h}.String())...)
	}
	for _, h := range n.Record.Holds {
		text := fmt.Sprintf("%s by %s, %s", h.Kind, h.Who, h.When.Local().Format("2006-01-02 15:04"))
		if h.Why != "" {
			text += ": " + h.Why
		}
		if h.Pending {
			text += " (not yet carried out in full)"
		}
		lines = append(lines, p.Field("Hold", text)...)
	}
	lines = slices.Concat(lines, []string{""}, p.machine(n, def))
	var workflow inventory.Workflow
	if def.Workflow != nil {
		workflow = *def.Workflow
	}
	section := func(title string, body []string) {
		if len(body) > 0 {
			lines = slices.Concat(lines, []string{"", " " + p.Bold.Render(fleet.Clean(title))}, body)
		}
	}
	section(strings.TrimSpace("Workflow "+workflow.Name), p.steps(n, n.Record.Provision, workflow.Provision))
	section("Configure"+begun(n.Record.Configure), p.steps(n, n.Record.Configure, workflow.Configure))
	if run := n.Record.Task; run.ID != "" {
		var steps []inventory.Step
		if task := inv.Tasks[run.Name]; task != nil && !run.Ran { // a step that was added since is not owed
			steps = task.Steps
		}
		section("Task "+run.Name+begun(run), p.steps(n, run, steps))
	}
	if len(n.Record.Teardown.Steps) > 0 {
		section("Teardown", p.steps(n, n.Record.Teardown, workflow.Teardown))
	}
	section("Health checks", p.checks(n.Seen.Checks, workflow.Health))
	if h := n.Hardware; h != nil {
		section("Sensors, read at "+h.At.Local().Format(time.TimeOnly), p.sensors(h))
		section("Latest events", p.events(h))
	}
	section("History", p.History(history, false))
	return lines
}

func (p Page) machine(n *fleet.Node, def *inventory.Node) []string {
	probe := func(address string, probe fleet.Probe, ok string) string {
		switch {
		case address == "":
			return "none"
		case probe.Problem != nil:
			return address + " · " + probe.Problem.Reason
		case probe.OK:
			return address + " · " + ok
		}
		return address
	}
	var bmc string
	if def.BMC != nil {
		bmc = def.BMC.Address
	}
	identity := cmp.Or(n.Record.Identity, n.Seen.Identity, n.Seen.Host.Identity).String()
	if n.Record.Verified {
		identity += ", verified"
	}
	var hardware, places []string
	if host := n.Seen.Host; host.CPUs > 0 {
		hardware = append(hardware, view.Count(host.CPUs, "CPU"), fmt.Sprintf("%.1f GiB", float64(host.Memory)/(1<<30)))
	}
	if def.Rack != "" {
		hardware = append(hardware, "rack "+def.Rack)
	}
	for _, place := range n.Places {
		role := "voter"
		if place.Member.Leader {
			role = "leader"
		} else if place.Member.Learner {
			role = "learner"
		}
		places = append(places, fmt.Sprintf("%s · %s, ID %s", place.Cluster.Name, role, place.Member.ID))
	}
	if n.Want.Cluster != "" && n.Place(n.Want.Cluster) == nil {
		places = append(places, n.Want.Cluster+" · membership: "+string(n.Membership))
	}
	return slices.Concat(
		p.Field("Host", probe(def.Address, n.Seen.SSH, "SSH answers")),
		p.Field("BMC", probe(bmc, n.Seen.BMC, "power "+string(n.Seen.Power))),
		p.Field("Model", cmp.Or(n.Hardware, &fleet.Hardware{}).Product.String()),
		p.Field("Identity", identity),
		p.Field("Machine", strings.Join(append(hardware, def.MAC...), ", ")),
		p.Field("Cluster", strings.Join(places, "; ")),
		p.Field("Pools", strings.Join(n.Pools, ", ")))
}

func took(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", max(d, 0).Seconds())
	}
	return style.Duration(d)
}

func (p Page) checks(seen []fleet.Check, wanted []inventory.Check) []string {
	var lines []string
	for _, c := range seen {
		if c.OK {
			lines = append(lines, p.hang("  "+p.Good.Render("✓")+" ", c.Title)...)
		} else {
			lines = slices.Concat(lines, p.hang("  "+p.Bad.Render("✗")+" ", c.Title), p.hang("    ", c.Reason))
		}
	}
	for _, c := range wanted {
		if !slices.ContainsFunc(seen, func(s fleet.Check) bool { return s.Title == c.Title }) {
			lines = append(lines, p.hang("  "+p.Faint.Render("○")+" ", c.Title+" (not checked)")...)
		}
	}
	return lines
}
