package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Drift is one way in which a node differs from what the inventory wants.
type Drift struct {
	Kind DriftKind `json:"kind"`
	// Key says what differs. For configure it is a step's title or "variable NAME", and Want and Have are checksums.
	Key  string `json:"key"`
	Want string `json:"want"`
	Have string `json:"have"`
}

// DriftKind is the part of the inventory that a node differs from.
type DriftKind string

// The kinds of drift.
const (
	DriftConfigure DriftKind = "configure" // from the steps that the node last ran
	DriftBIOS      DriftKind = "bios"
	DriftFirmware  DriftKind = "firmware"
)

// Drifts reports whether the node has drift of that kind.
func (n *Node) Drifts(kind DriftKind) bool {
	return slices.ContainsFunc(n.Drift, func(d Drift) bool { return d.Kind == kind })
}

// DriftText lists what differs, on one line: all of it, or only those kinds. It is empty if nothing does.
func (n *Node) DriftText(kinds ...DriftKind) string {
	var keys []string
	for _, d := range n.Drift {
		switch {
		case len(kinds) > 0 && !slices.Contains(kinds, d.Kind):
		case d.Kind != DriftConfigure:
			keys = append(keys, d.String())
		case n.Record.Configure.ID == "":
			keys = append(keys, "never configured")
		case d.Want == "":
			keys = append(keys, d.Key+" (removed)")
		default:
			keys = append(keys, d.Key)
		}
	}
	return someOf(slices.Compact(keys))
}

func someOf(items []string) string {
	const shown = 6
	if len(items) > shown {
		items = append(items[:shown:shown], "and "+strconv.Itoa(len(items)-shown)+" more")
	}
	return strings.Join(items, ", ")
}

func configureDrift(n *Node) (drift []Drift) {
	want, have := n.Want.Configure, &n.Record.Configure
	if want == nil || n.Record.Phase != PhaseProvisioned || want.Sum == have.Sum && have.Ran {
		return nil
	}
	differs := func(key, wanted, had string) {
		if wanted != had {
			drift = append(drift, Drift{DriftConfigure, key, wanted, had})
		}
	}
	done := slices.DeleteFunc(slices.Clone(have.Steps), func(s StepRun) bool { return s.Outcome != Done })
	for _, s := range want.Steps {
		had := ""
		if old := takeStep(&done, s, want.Steps); old != nil {
			had = old.version(s)
		}
		differs(s.Title, s.version(s), had)
	}
	for _, old := range done {
		differs(old.Title, "", old.version(old))
	}
	if have.ID != "" && want.Vars != nil {
		names := slices.AppendSeq(slices.Collect(maps.Keys(want.Vars)), maps.Keys(have.Vars))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			differs("variable "+name, want.Vars[name], have.Vars[name])
		}
	}
	if len(drift) == 0 {
		differs("the order of its steps", want.Sum, have.Sum)
	}
	return drift
}

// version is a short name for what a step was. Beside an edited step it is the key, since the sums may be equal.
func (s StepRun) version(wanted StepRun) string {
	if s.Key != wanted.Key {
		return s.Key
	}
	return cmp.Or(s.Sum, s.Key)
}

// takeStep removes from the list, and returns, the step that has the wanted one's key or else, edited, its title.
func takeStep(list *[]StepRun, wanted StepRun, allWanted []StepRun) *StepRun {
	i := slices.IndexFunc(*list, func(s StepRun) bool { return s.Key == wanted.Key })
	if i < 0 {
		i = slices.IndexFunc(*list, func(s StepRun) bool {
			return s.Title == wanted.Title && !slices.ContainsFunc(allWanted, func(w StepRun) bool { return w.Key == s.Key })
		})
	}
	if i < 0 {
		return nil
	}
	taken := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return &taken
}

func outdated(n *Node) bool {
	return n.Record.Phase == PhaseProvisioned &&
		!slices.EqualFunc(provisionSteps(n), n.Want.Steps, func(s StepRun, key string) bool { return s.Key == key })
}

// provisionSteps are those that built the node, less any that have since moved to configure, which looks after them.
func provisionSteps(n *Node) []StepRun {
	if n.Want.Configure == nil {
		return n.Record.Provision.Steps
	}
	return slices.DeleteFunc(slices.Clone(n.Record.Provision.Steps), func(s StepRun) bool {
		moved := func(c StepRun) bool { return c.Key == s.Key || c.Title == s.Title }
		return !slices.Contains(n.Want.Steps, s.Key) && slices.ContainsFunc(n.Want.Configure.Steps, moved)
	})
}

// OutdatedText names the provision steps by which the node is outdated. It is empty if it isn't.
func (n *Node) OutdatedText() string {
	if !n.Outdated {
		return ""
	}
	var changes, titles []string
	ran := provisionSteps(n)
	for i, title := range n.Want.Titles {
		if !slices.ContainsFunc(ran, func(s StepRun) bool { return s.Key == n.Want.Steps[i] }) {
			changes, titles = append(changes, strconv.Quote(title)+" is new or edited"), append(titles, title)
		}
	}
	for _, s := range ran {
		if !slices.Contains(n.Want.Steps, s.Key) && !slices.Contains(titles, s.Title) {
			changes = append(changes, strconv.Quote(s.Title)+" is gone")
		}
	}
	return cmp.Or(someOf(changes), "the steps are in another order")
}
