package plan

import (
	"maps"
	"slices"
)

type entry struct {
	node    string
	action  Action
	risk    Risk
	subject string
	target  string // the member that leaves, or the disk that is erased
}

func entryOf(s Step) entry {
	e := entry{s.Node, s.Action, s.Risk, s.Binding.Subject, s.Binding.MemberID}
	if s.Risk == Destructive {
		e.target += s.Binding.Disk
	}
	if s.Risk == Destructive && s.Binding.Mirror != "" { // a saved plan without one must keep its checksum
		e.target += "\n" + s.Binding.Mirror
	}
	if s.Risk == Destructive && s.onlyRecords() {
		e.risk = Disruptive // it is shown as destructive only if no other step is
	}
	return e
}

// Approval is what a confirmation allows: certain steps, under one inventory.
type Approval struct {
	hash    string
	entries map[entry]bool
	// content has the checksums of the steps' files. A plan that the first release saved has none.
	content map[entry]string
}

// Approval is what confirming the plan allows.
func (p *Plan) Approval() Approval {
	a := Approval{hash: p.Hash, entries: make(map[entry]bool, len(p.Steps)), content: map[entry]string{}}
	for _, s := range p.Steps {
		a.entries[entryOf(s)] = true
		if s.Binding.Content != "" {
			a.content[entryOf(s)] = s.Binding.Content
		}
	}
	return a
}

func (a Approval) allows(s Step) bool {
	return a.entries[entryOf(s)] && !a.contentDiffers(s) || s.Risk == Safe && s.Action.Waits()
}

// contentDiffers is false for a plan that was made from a watch's snapshot, which reads no files and is never run.
func (a Approval) contentDiffers(s Step) bool {
	if s.Binding.Content == "" {
		return false
	}
	confirmed := a.content[entryOf(s)]
	return confirmed != "" && confirmed != s.Binding.Content
}

// Stale says why the approval doesn't cover a newer plan, or returns "" if it does.
func (a Approval) Stale(p *Plan) string {
	if a.hash != p.Hash {
		return "the inventory has changed"
	}
	for _, s := range p.Steps {
		if a.contentDiffers(s) {
			return "the file of a step has changed: " + s.Summary
		}
		if !a.allows(s) {
			return s.Node + " now needs a step that was not confirmed: " + s.Summary
		}
	}
	return ""
}

// Empty reports whether nothing is approved.
func (a Approval) Empty() bool { return len(a.entries) == 0 }

// Nodes lists the nodes that have approved steps.
func (a Approval) Nodes() []string {
	var names []string
	for e := range a.entries {
		names = append(names, e.node)
	}
	slices.SortFunc(names, naturalOrder)
	return slices.Compact(names)
}

// Without returns the approval less those steps.
func (a Approval) Without(steps []Step) Approval {
	a.entries = maps.Clone(a.entries)
	for _, s := range steps {
		delete(a.entries, entryOf(s))
	}
	return a
}

// Lapsed returns the approval less its disruptive and destructive steps.
func (a Approval) Lapsed() Approval {
	a.entries = maps.Clone(a.entries)
	maps.DeleteFunc(a.entries, func(e entry, _ bool) bool { return e.risk != Safe })
	return a
}

// Except returns the approval less all steps of those nodes.
func (a Approval) Except(nodes map[string]bool) Approval {
	a.entries = maps.Clone(a.entries)
	maps.DeleteFunc(a.entries, func(e entry, _ bool) bool { return nodes[e.node] })
	return a
}
