package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/compare"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// A ModelRow is one line of the hardware view: a model's title, a node, or a further difference of that node.
type ModelRow struct {
	Model *compare.Model
	Node  *compare.Node // nil in a title
	// Line counts through the node's lines from 0.
	Line int
}

// shownDifferences is how many lines a node may have.
const shownDifferences = 6

// ModelRows lists the models, with those of their nodes that show.
func ModelRows(models []compare.Model, shows func(name string) bool) (rows []ModelRow) {
	for i := range models {
		model, titled := &models[i], false
		for j := range model.Nodes {
			n := &model.Nodes[j]
			if !shows(n.Name) {
				continue
			}
			if !titled {
				rows, titled = append(rows, ModelRow{Model: model}), true
			}
			for line := range min(max(len(n.Differences), 1), shownDifferences) {
				rows = append(rows, ModelRow{model, n, line})
			}
		}
	}
	return rows
}

// ModelTable draws the columns' titles, and the lines that it is given.
func ModelTable(p Page, rows []ModelRow, nameWidth int, cell func(name string) Cell) []string {
	nameWidth = min(max(nameWidth, len("NODE")), p.Width/4) + 2
	rest := p.Width - gutter - nameWidth - 3*len(gap)
	what, value := min(rest*2/5, 40), min(rest/4, 30)
	cells := func(a, b, c string) string { return style.Fit(a, what) + gap + style.Fit(b, value) + gap + c }
	indent := strings.Repeat(" ", gutter)
	titles := style.Fit("  NODE", nameWidth) + gap + cells("DIFFERS IN", "HAS", "OTHERS HAVE")
	lines := []string{p.Faint.Render(indent + titles)}
	for _, row := range rows {
		if row.Node == nil {
			lines = append(lines, modelTitle(p, row.Model))
			continue
		}
		var text string
		switch all := row.Node.Differences; {
		case len(all) == 0:
			text = alike(p, row)
		case row.Line == shownDifferences-1 && len(all) > shownDifferences:
			text = p.Faint.Render(fmt.Sprintf("and %d more; b lists them", len(all)-row.Line))
		default:
			d := all[row.Line]
			text = cells(fleet.Clean(d.Name), p.Warn.Render(fleet.Clean(d.Value)),
				fleet.Clean(d.Usual)+p.Faint.Render(" ("+view.Count(d.Others, "node")+")"))
		}
		if row.Line > 0 {
			lines = append(lines, indent+strings.Repeat(" ", nameWidth)+gap+text)
			continue
		}
		c := cell(row.Node.Name)
		name := style.Fit(named(p, p.Snapshot.Node(row.Node.Name)), nameWidth)
		lines = append(lines, cursorLine(p, c, name+gap+text))
	}
	return lines
}

// named is a node's glyph and name.
func named(p Page, n *fleet.Node) string {
	glyph, textStyle := p.glyph(n)
	return textStyle.Render(glyph) + " " + fleet.Clean(n.Name)
}

// cursorLine puts the gutter before a line.
func cursorLine(p Page, c Cell, line string) string {
	mark := " "
	if c.Marked {
		mark = p.Accent.Bold(true).Render("✓")
	}
	if c.Cursor {
		return p.Reverse.Render(style.Fit("›"+ansi.Strip(mark+" "+line), p.Width))
	}
	return " " + mark + " " + line
}

func modelTitle(p Page, m *compare.Model) string {
	title := " " + p.Bold.Render(fleet.Clean(cmp.Or(m.Name, "Model not known"))) + gap +
		view.Count(len(m.Nodes), "node")
	switch {
	case m.Odd > 0:
		return title + ", " + p.Warn.Render(fmt.Sprint(m.Odd, " odd"))
	case m.Name == "" || m.Read < 2:
		return title + p.Faint.Render(", not compared")
	}
	return title + ", " + p.Good.Render("none odd")
}

// alike says what was compared, so that a node that couldn't be read doesn't pass for one that is like the others.
func alike(p Page, row ModelRow) string {
	facts, bios := row.Node.Facts, row.Node.BIOS
	var read []string
	for _, f := range facts.Firmware {
		if f.Name == "BIOS" || f.Name == "BMC" {
			read = append(read, f.Name+" "+f.Version)
		}
	}
	if len(bios.Attributes) > 0 {
		read = append(read, view.Count(len(bios.Attributes), "setting"))
	}
	text := fleet.Clean(strings.Join(read, ", "))
	switch {
	case bios.Failed && text != "":
		return p.Warn.Render("not read in full: " + shorten(fleet.Clean(bios.Reason), p.Width*3/5))
	case text == "":
		reason := cmp.Or(facts.Reason, bios.Reason, "it lists no firmware")
		return p.Warn.Render("not read: " + shorten(fleet.Clean(reason), p.Width*3/5))
	case len(bios.Attributes) == 0:
		text += " · settings need Redfish"
	}
	if row.Model.Name != "" && row.Model.Read > 1 {
		text = "like the others: " + text
	}
	return p.Faint.Render(text)
}

// Facts is what one machine is made of.
func Facts(p Page, r fleet.FactsReading) []string {
	join := func(separator string, parts ...string) string {
		return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
	}
	var cpus, memory string
	if r.CPUs > 0 {
		cpus = view.Count(r.CPUs, "CPU")
	}
	if r.Memory > 0 {
		memory = fmt.Sprintf("%.1f GiB", float64(r.Memory)/(1<<30))
	}
	var firmware, drives, macs []string
	for _, f := range r.Firmware {
		firmware = append(firmware, f.Name+" "+f.Version)
	}
	for _, d := range r.Drives {
		drives = append(drives, join(" ", cmp.Or(d.Model, d.Name), d.Serial, driveSize(d.Size)))
	}
	for _, card := range r.NICs {
		macs = append(macs, card.MAC)
	}
	return slices.Concat(
		p.Field("Not read", r.Reason),
		p.Field("Model", fleet.Product{Vendor: r.Vendor, Model: r.Model, Serial: r.Serial}.String()),
		p.Field("Firmware", join(", ", firmware...)),
		p.Field("Machine", join(", ", cpus, r.CPUModel, memory)),
		p.Field("System", join(", ", r.OS, r.Kernel)),
		p.Field("Drives", join("; ", drives...)),
		p.Field("Network", join(", ", macs...)))
}

func driveSize(bytes int64) string {
	switch {
	case bytes <= 0:
		return ""
	case bytes < 1e9:
		return fmt.Sprintf("%d MB", bytes/1e6)
	}
	return fmt.Sprintf("%d GB", bytes/1e9)
}

// AllFacts lists each node's facts.
func AllFacts(p Page, readings []fleet.FactsReading) (lines []string) {
	for _, r := range readings {
		lines = append(append(lines, "", " "+p.Bold.Render(fleet.Clean(r.Node))), Facts(p, r)...)
	}
	return lines
}

// BIOS lists each node's settings, after its differences from the others of its model, if it has been compared.
func BIOS(p Page, readings []fleet.BIOSReading, models []compare.Model) (lines []string) {
	differences := map[string][]compare.Difference{}
	for _, model := range models {
		for _, n := range model.Nodes[:model.Odd] {
			differences[n.Name] = n.Differences
		}
	}
	for _, r := range readings {
		lines = append(lines, "", " "+p.Bold.Render(fleet.Clean(r.Node)))
		lines = append(append(lines, p.Field("Not read", r.Reason)...), p.Field("Job", r.Busy)...)
		for _, d := range differences[r.Node] {
			text := fmt.Sprintf("%s: %s, where %d others have %s", d.Name, d.Value, d.Others, d.Usual)
			if d.Others == 1 {
				text = fmt.Sprintf("%s: %s, where another has %s", d.Name, d.Value, d.Usual)
			}
			lines = append(lines, style.Hang(p.label("Odd"), text, p.Warn, p.Width)...)
		}
		names := slices.AppendSeq(slices.Collect(maps.Keys(r.Attributes)), maps.Keys(r.Pending))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			text, textStyle := compare.Setting(r.BIOS, name), p.Plain
			if _, pending := r.Pending[name]; pending {
				text, textStyle = text+" at the next boot", p.Warn
			}
			lead := "   " + style.Fit(fleet.Clean(name), min(p.Width/2, 40)) + " "
			lines = append(lines, style.Hang(lead, text, textStyle, p.Width)...)
		}
	}
	return lines
}
