package tui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/textinput"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/overview"
	"github.com/rackhand/rackhand/tui/internal/style"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// A nodeRow is a node with all that is known of it.
type nodeRow struct {
	*fleet.Node
	def   *inventory.Node
	snap  *fleet.Snapshot
	all   *overview.Overview
	index int // in the inventory
}

func rowOf(s work.State, i int) nodeRow {
	return nodeRow{s.Snapshot.Nodes[i], s.Inventory.Nodes[i], s.Snapshot, s.Overview, i}
}

func (s nodeRow) stay() overview.Stay { return s.all.Stay(s.index) }

// A filter is terms that must all hold.
type filter []func(nodeRow) bool

// parseFilter takes words, ranges of names, KEY=VALUE and KEY!=VALUE. A value may list several, with commas.
func parseFilter(text string) (f filter) {
	for word := range strings.FieldsSeq(text) {
		key, values, isPair := strings.Cut(word, "=")
		if !isPair {
			f = append(f, holds(word))
			continue
		}
		key, negated := strings.CutSuffix(key, "!")
		if values == "" { // it is still being typed
			continue
		}
		wanted := strings.Split(values, ",")
		f = append(f, func(s nodeRow) bool {
			return negated != slices.ContainsFunc(s.values(key), func(have string) bool {
				return slices.ContainsFunc(wanted, func(want string) bool {
					return want != "" && strings.EqualFold(have, want)
				})
			})
		})
	}
	return f
}

func (f filter) passes(s nodeRow) bool {
	return !slices.ContainsFunc(f, func(term func(nodeRow) bool) bool { return !term(s) })
}

// matches says of each node whether it passes.
func (f filter) matches(s work.State) []bool {
	matches := make([]bool, len(s.Snapshot.Nodes))
	for i := range matches {
		matches[i] = f.passes(rowOf(s, i))
	}
	return matches
}

func holds(word string) func(nodeRow) bool {
	if names, err := inventory.Expand(word); err == nil && strings.Contains(word, "[") {
		named := make(map[string]bool, len(names))
		for _, name := range names {
			named[name] = true
		}
		return func(s nodeRow) bool { return named[s.Name] }
	}
	w := newSearchWord(word)
	return func(s nodeRow) bool {
		_, inHardware := w.inHardware(s)
		return w.inTable(s) || inHardware != ""
	}
}

// values is what a key means for the node. Its own fields come before its labels.
func (s nodeRow) values(key string) []string {
	own := ""
	switch key {
	case "state":
		own = string(overview.Shown(s.Node))
	case "rack":
		own = s.def.Rack
	case "group":
		own = s.def.Group
	case "cluster":
		own = s.Want.Cluster
	case "pool":
		return s.Want.Pools
	default:
		own = s.snap.Value(s.Node, key)
	}
	if own == "" {
		own = s.def.Labels[key]
	}
	return []string{own}
}

// filterPrompt narrows the nodes as it is typed.
type filterPrompt struct{ field textinput.Model }

func openFilter(m *model) {
	f := &filterPrompt{newField(m, " /")}
	f.field.SetValue(m.nodes.filter)
	m.push(f)
}

func (f *filterPrompt) mode() mode { return inFilter }

func (f *filterPrompt) move(m *model, by int) { m.screens[0].move(m, by) }

func (f *filterPrompt) typed(m *model, k key) {
	f.field, _ = f.field.Update(k.KeyMsg)
	m.nodes.setFilter(m, f.field.Value())
}

func (f *filterPrompt) draw(m *model, height int) []string {
	line := f.field.View()
	if f.field.Value() == "" {
		line += m.page.Faint.Render("  text, serial, MAC, w[01-08], state=error, rack=a1,b1, power!=on, drift=true")
	}
	return append(style.Fill(m.screens[0].draw(m, height-1), height-1), line)
}
