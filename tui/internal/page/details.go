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
	"github.com/rackhand/rackhand/tui/internal/advice"
	"github.com/rackhand/rackhand/tui/internal/overview"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// Trouble is a node's whole reason, what to do about it, and its note. It is empty if there is none of those.
func Trouble(p Page, n *fleet.Node, offers []advice.Offer) []string {
	var note []string
	if n.Record.Note != nil {
		note = p.Field("Note", n.Record.Note.String())
	}
	if n.Working() {
		w := n.Record.Work
		return slices.Concat(
			p.Field("Step",
				fmt.Sprintf("%d of %d: %s, for %s", w.Index, w.Total, w.Step, style.Duration(p.Now.Sub(w.Since)))),
			p.Field("Waiting", w.Detail), alertFields(p, n.Hardware), note)
	}
	if overview.Shown(n) == overview.Unchecked {
		return append(alertFields(p, n.Hardware), note...)
	}
	lines := p.Field("Reason", n.Reason)
	if overview.BMCDown(n) && !strings.Contains(n.Reason, n.Seen.BMC.Problem.Reason) {
		lines = append(lines, p.Field("Also", n.Seen.BMC.Problem.Reason)...)
	}
	return slices.Concat(lines, alertFields(p, n.Hardware), driftFields(p, n), offerLines(p, offers), note)
}

// Details is all that is known of a node.
func Details(p Page, r Row, inv *inventory.Inventory, offers []advice.Offer, history []fleet.Entry) []string {
	n, def := r.Node, r.Def
	state := p.label("State") + stateCell(p, r)
	if !r.Stay.AtLeast {
		state += p.Faint.Render(" since " + r.Stay.Since.Local().Format("2006-01-02 15:04"))
	}
	lines := append([]string{state + "  " + p.Warn.Render(p.age(n))}, Trouble(p, n, offers)...)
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
	lines = slices.Concat(lines, []string{""}, machineFields(p, n, def))
	var workflow inventory.Workflow
	if def.Workflow != nil {
		workflow = *def.Workflow
	}
	section := func(title string, body []string) {
		if len(body) > 0 {
			lines = slices.Concat(lines, []string{"", " " + p.Bold.Render(fleet.Clean(title))}, body)
		}
	}
	section(strings.TrimSpace("Workflow "+workflow.Name), timeline(p, n, n.Record.Provision, workflow.Provision))
	section("Configure"+begun(n.Record.Configure), timeline(p, n, n.Record.Configure, workflow.Configure))
	if run := n.Record.Task; run.ID != "" {
		var steps []inventory.Step
		if task := inv.Tasks[run.Name]; task != nil && !run.Ran { // a step that was added since is not owed
			steps = task.Steps
		}
		section("Task "+run.Name+begun(run), timeline(p, n, run, steps))
	}
	if len(n.Record.Teardown.Steps) > 0 {
		section("Teardown", timeline(p, n, n.Record.Teardown, workflow.Teardown))
	}
	section("Health checks", checkLines(p, n.Seen.Checks, workflow.Health))
	if h := n.Hardware; h != nil {
		section("Sensors, read at "+h.At.Local().Format(time.TimeOnly), sensorLines(p, h))
		section("Latest events", eventLines(p, h))
	}
	section("History", History(p, history, false))
	return lines
}

func machineFields(p Page, n *fleet.Node, def *inventory.Node) []string {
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
	if def.Slot > 0 {
		hardware = append(hardware, "slot "+slotText(def.Slot))
	}
	for _, place := range n.Places {
		places = append(places, fmt.Sprintf("%s · %s, ID %s", place.Cluster.Name, role(*place.Member), place.Member.ID))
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
		p.Field("Kernel", n.Seen.Host.Kernel),
		p.Field("Cluster", strings.Join(places, "; ")),
		p.Field("Pools", strings.Join(n.Pools, ", ")))
}

func took(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", max(d, 0).Seconds())
	}
	return style.Duration(d)
}

func checkLines(p Page, seen []fleet.Check, wanted []inventory.Check) []string {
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
