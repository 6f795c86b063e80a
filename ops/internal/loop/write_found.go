package loop

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/disk/hints"
	"github.com/rackhand/rackhand/ops/internal/execute"
	"github.com/rackhand/rackhand/ops/plan"
)

// findings are what discover --write puts into the inventory, by node.
type findings struct {
	inv   *inventory.Inventory
	snap  *fleet.Snapshot
	mu    sync.Mutex
	found map[string]fleet.Discovery
}

func writesFindings(req plan.Request) bool {
	return req.Verb == plan.Discover && req.Argument == "write"
}

func newFindings(cfg execute.Config) *findings {
	return &findings{inv: cfg.Inventory, snap: cfg.Snapshot, found: map[string]fleet.Discovery{}}
}

func (f *findings) add(node string, found fleet.Discovery) {
	// Later runs compare hardware.serial with the BMC's first, so that one is written where there is one.
	found.Identity.Serial = cmp.Or(f.snap.Node(node).Seen.Identity.Usable().Serial, found.Identity.Usable().Serial)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.found[node] = found
}

// collecting passes events on to emit, which may be nil, and keeps what they tell of.
func (f *findings) collecting(emit func(fleet.Event)) func(fleet.Event) {
	return func(e fleet.Event) {
		if e.Found != nil {
			f.add(e.Node, *e.Found)
		}
		if emit != nil {
			emit(e)
		}
	}
}

// previewFindings adds to a plan the change to the inventory, as far as it is known with no boot.
func previewFindings(cfg execute.Config) {
	f, p := newFindings(cfg), cfg.Plan
	var booted []string
	for _, s := range p.Steps {
		switch s.Action {
		case plan.ActSurvey:
			f.add(s.Node, *cfg.Snapshot.Node(s.Node).Seen.Survey)
		case plan.ActDiscover:
			f.add(s.Node, fleet.Discovery{Verified: true})
			booted = append(booted, s.Node)
		}
	}
	if len(booted) > 0 {
		p.Notes = append(p.Notes, fleet.Fold(booted)+": mac and disk are known only after the boot, and written then")
	}
	additions, notes := f.additions()
	p.Notes = append(p.Notes, notes...)
	edit, err := f.inv.Add(additions)
	if err != nil {
		p.Warnings = append(p.Warnings,
			f.clean("the inventory can't be edited, so what is found will only be printed: "+err.Error()))
		return
	}
	for _, file := range edit.Files {
		diff := plan.Diff{Path: file.Path, Nodes: file.Nodes}
		diff.Lines = unifiedDiff(f.inv.Redact(file.Before), f.inv.Redact(file.After))
		p.Diffs = append(p.Diffs, diff)
	}
}

// write edits the inventory at the end of a run. If it can't, the nodes have failed.
func (f *findings) write(summary *fleet.Summary, emit func(fleet.Event)) {
	notice := func(text string) { emit(fleet.Event{Type: fleet.Notice, Time: time.Now(), Text: f.clean(text)}) }
	additions, notes := f.additions()
	for _, note := range notes {
		notice(note)
	}
	if len(f.found) == 0 {
		return
	}
	edit, err := f.inv.Add(additions)
	if err == nil && len(edit.Files) > 0 {
		err = edit.Write()
	}
	if err != nil {
		problem := fleet.Problem{Reason: f.clean("found, but not written: " + err.Error())}
		for _, name := range summary.Done {
			summary.Failed = append(summary.Failed, fleet.Setback{Node: name, Problem: problem})
		}
		summary.Done = []string{}
		return
	}
	if len(edit.Files) == 0 {
		notice("there is nothing to add to the inventory")
	}
	for _, file := range edit.Files {
		notice(fmt.Sprintf("wrote %s into %s", fleet.Fold(file.Nodes), file.Path))
	}
}

func (f *findings) clean(text string) string { return fleet.Clean(f.inv.Redact(text)) }

// additions are the keys that the nodes lack. The notes say what was found and is not written, and why.
func (f *findings) additions() (additions map[string]inventory.Addition, notes []string) {
	additions = map[string]inventory.Addition{}
	owners := f.owners()
	for _, n := range f.inv.Nodes {
		found, ok := f.found[n.Name]
		if !ok {
			continue
		}
		m := merge{node: n, found: found, owners: owners}
		additions[n.Name] = inventory.Addition{MAC: m.macs(), Disk: m.disk(), Serial: m.serial()}
		if !found.Verified {
			m.note("the machine and its BMC have no serial or UUID to compare, so check that its mac is this node's")
		}
		for _, note := range m.notes {
			notes = append(notes, f.clean(n.Name+": "+note))
		}
	}
	return additions, notes
}

// owners has, for each MAC and serial in lower case, the nodes that have it or were found to.
func (f *findings) owners() map[string]map[string]bool {
	owners := map[string]map[string]bool{}
	for _, n := range f.inv.Nodes {
		found := f.found[n.Name]
		for _, value := range slices.Concat(n.MAC, found.MACs, []string{n.Hardware.Serial, found.Identity.Serial}) {
			value = strings.ToLower(value)
			if owners[value] == nil {
				owners[value] = map[string]bool{}
			}
			owners[value][n.Name] = true
		}
	}
	return owners
}

// A merge decides what one node gains. A value that the inventory has is never replaced.
type merge struct {
	node   *inventory.Node
	found  fleet.Discovery
	owners map[string]map[string]bool
	notes  []string
}

func (m *merge) note(format string, args ...any) {
	m.notes = append(m.notes, fmt.Sprintf(format, args...))
}

// shared reports whether another node has the value too, as with the MAC of a BMC's USB link, or a chassis's serial.
func (m *merge) shared(key, value string) bool {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(m.owners[strings.ToLower(value)])), func(name string) bool {
		return name == m.node.Name
	})
	if len(others) > 0 {
		m.note("%s %s is left out, since it is also that of %s", key, value, fleet.Fold(others))
	}
	return len(others) > 0
}

func (m *merge) macs() []string {
	have, found := m.node.MAC, m.found.MACs
	if len(have) == 0 {
		macs := slices.DeleteFunc(slices.Clone(found), func(mac string) bool { return m.shared("mac", mac) })
		if len(macs) > 1 && m.node.Boot.Bond != "" {
			m.note("its bond will join every card in mac, so remove those that are no part of it")
		}
		return macs
	}
	if len(found) > 0 && slices.ContainsFunc(have, func(mac string) bool { return !slices.Contains(found, mac) }) {
		m.note("mac stays %s, though it has %s; remove the key to have that written",
			strings.Join(have, ", "), strings.Join(found, ", "))
	}
	return nil
}

func (m *merge) disk() (add inventory.DiskHints) {
	have, disks := m.node.Disk, m.found.Disks
	if have.Mirror != nil {
		for _, half := range hints.Each(have) {
			if len(disks) > 0 && !slices.ContainsFunc(disks, func(d fleet.Disk) bool { return hints.Match(half, d) }) {
				m.note("disk stays as it is, though an entry of its mirror matches none of those found")
				break
			}
		}
		return add
	}
	matching := slices.DeleteFunc(slices.Clone(disks), func(d fleet.Disk) bool { return !hints.Match(have, d) })
	switch {
	case len(disks) == 0:
	case len(matching) == 0:
		m.note("disk stays as it is, though it matches none of those found; remove the key to have it written")
	case len(matching) > 1:
		m.note("it has %d disks, so choose one with disk: {serial: ...}", len(disks))
	case len(disks) > 1 || have.Serial+have.WWN+have.Path != "":
	case disks[0].Serial != "":
		add.Serial = disks[0].Serial
	case disks[0].WWN != "":
		add.WWN = disks[0].WWN
	case len(disks[0].Paths) > 0:
		add.Path = disks[0].Paths[0]
	}
	return add
}

func (m *merge) serial() string {
	switch have, found := m.node.Hardware.Serial, m.found.Identity.Serial; {
	case found == "" || strings.EqualFold(have, found):
	case have != "":
		m.note("hardware.serial stays %s, though it has %s; remove the key to have that written", have, found)
	case !m.shared("serial", found):
		return found
	}
	return ""
}
