package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Refusal is why a node can't be worked on.
type Refusal struct {
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

// Diff is how one file will change, on the nodes where the same lines do.
type Diff struct {
	Path  string   `json:"path"`
	Nodes []string `json:"nodes"`
	// Lines are the first node's unified diff, without its header. If there are none, Reason says why.
	Lines  []string `json:"lines,omitempty"`
	Reason string   `json:"reason,omitempty"`
}

// Plan is what a request would do. Its JSON form is what --plan --json prints.
type Plan struct {
	Version   int    `json:"version"`
	Inventory string `json:"inventory"` // its name
	Hash      string `json:"inventory_hash"`
	Store     string `json:"store"`

	// Steps are in an order in which they can run. Refused nodes have none.
	Steps []Step `json:"steps"`
	// Refusals stop the whole plan from running.
	Refusals []Refusal `json:"refusals"`
	// Skipped are the refusals that Request.SkipFailed set aside.
	Skipped []Refusal `json:"skipped"`
	Notes   []string  `json:"notes"`
	// Warnings are what the operator must read before all else, such as the end of a cluster.
	Warnings []string `json:"warnings,omitempty"`
	// NeedsAgent says that a note warns of logins that depend on a forwarded SSH agent.
	NeedsAgent bool `json:"-"`
	// Waves are those of a rolling run, in order.
	Waves []Wave `json:"waves,omitempty"`

	// Diffs show what uploads will change in the files of nodes that are in service. The engine fills them in.
	Diffs []Diff `json:"diffs,omitempty"`
	// Quorum says, for each cluster whose voters change, how it stands before and after. Notes may repeat it.
	Quorum []string `json:"-"`

	Request Request `json:"-"`
	// From is the saved plan that this one was made from, if any.
	From *Saved `json:"-"`
	// Stopped are the chosen nodes whose work stays undone: they are in error, or wait for a node that is not ready.
	Stopped []Refusal `json:"-"`
}

// Risk is the highest risk among the steps.
func (p *Plan) Risk() Risk {
	risk := Safe
	for _, s := range p.Steps {
		if s.Risk == Destructive {
			return Destructive
		}
		if s.Risk == Disruptive {
			risk = Disruptive
		}
	}
	return risk
}

// Nodes lists the nodes that have steps.
func (p *Plan) Nodes() []string { return p.nodes(func(Step) bool { return true }) }

// Destroys lists the nodes that have destructive steps.
func (p *Plan) Destroys() []string {
	return p.nodes(func(s Step) bool { return s.Risk == Destructive })
}

func (p *Plan) nodes(keep func(Step) bool) []string {
	var names []string
	seen := map[string]bool{}
	for _, s := range p.Steps {
		if !seen[s.Node] && keep(s) {
			seen[s.Node] = true
			names = append(names, s.Node)
		}
	}
	slices.SortFunc(names, naturalOrder)
	return names
}

// naturalOrder puts w2 before w10.
func naturalOrder(a, b string) int {
	pa, pb := strings.TrimRight(a, "0123456789"), strings.TrimRight(b, "0123456789")
	if pa == pb && len(a) != len(b) {
		return len(a) - len(b)
	}
	if pa != pb {
		return strings.Compare(pa, pb)
	}
	return strings.Compare(a, b)
}

// Asks reports whether the plan needs any confirmation.
func (p *Plan) Asks() bool {
	return len(p.Steps) > 0 && (p.Risk() != Safe || verbRules[p.Request.Verb].asks)
}

// Phrase is what must be typed to confirm a destructive plan. For any other it is empty.
func (p *Plan) Phrase() string {
	switch names := p.Destroys(); len(names) {
	case 0:
		return ""
	case 1:
		return names[0]
	default:
		return fmt.Sprintf("%s %d", p.Inventory, len(names))
	}
}

// Group is a set of nodes whose steps read the same.
type Group struct {
	Nodes []string
	Steps []GroupStep
}

// GroupStep is a step as people read it.
type GroupStep struct {
	Action  Action
	Risk    Risk
	Summary string
	// Awaits are the other nodes that must get somewhere first.
	Awaits []string
}

// Groups folds the plan for reading.
func (p *Plan) Groups() []Group {
	steps := map[string][]*Step{}
	for i := range p.Steps {
		s := &p.Steps[i]
		steps[s.Node] = append(steps[s.Node], s)
	}
	var (
		groups []Group
		key    []byte
		own    []GroupStep
	)
	at := map[string]int{}
	for _, name := range slices.SortedFunc(maps.Keys(steps), naturalOrder) {
		key, own = key[:0], own[:0]
		for _, s := range steps[name] {
			awaits := s.awaits(steps)
			own = append(own, GroupStep{s.Action, s.Risk, s.Summary, awaits})
			for _, part := range []string{string(s.Risk), s.likeness(), strings.Join(awaits, ",")} {
				key = append(append(key, part...), '\n')
			}
		}
		i, ok := at[string(key)]
		if !ok {
			i = len(groups)
			at[string(key)] = i
			groups = append(groups, Group{Steps: slices.Clone(own)})
		}
		groups[i].Nodes = append(groups[i].Nodes, name)
		for j, s := range steps[name] {
			if s.Summary != groups[i].Steps[j].Summary {
				groups[i].Steps[j].Summary = s.likeness()
			}
		}
	}
	return groups
}

// awaits lists the other nodes that the step waits for, given each node's steps.
func (s *Step) awaits(steps map[string][]*Step) (nodes []string) {
	for _, id := range s.After {
		other := id[:max(strings.LastIndexByte(id, '/'), 0)] // an ID is NODE/NUMBER
		if other == s.Node {
			continue
		}
		// That a wave follows the one before goes without saying, and would keep its nodes from folding.
		if theirs := steps[other]; s.Wave == 0 || len(theirs) == 0 || theirs[0].Wave == 0 {
			nodes = append(nodes, other)
		}
	}
	slices.SortFunc(nodes, naturalOrder)
	return slices.Compact(nodes)
}

// likeness is a step's summary, less the name of its disk. Serials would keep any two nodes from folding,
// and a plan lists the disks that it erases apart from the steps.
func (s Step) likeness() string {
	switch bind := s.Binding; {
	case bind.Hints == "" || bind.Erases == allDisks:
		return s.Summary
	case bind.Erases != "":
		return strings.Replace(s.Summary, bind.Erases, "each one's disk, as listed under Erases", 1)
	case bind.OtherDisk:
		return s.Summary
	case bind.Mirror != "":
		return strings.Replace(s.Summary, namedDisks(bind), "each one's pinned mirror", 1)
	case bind.Disk != "":
		return strings.Replace(s.Summary, "disk "+bind.Disk, "each one's pinned disk", 1)
	default:
		return strings.Replace(s.Summary, bind.Hints, "the disk that each one's hints choose", 1)
	}
}
