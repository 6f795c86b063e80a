package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/advice"
	"github.com/rackhand/rackhand/tui/internal/overview"
	"github.com/rackhand/rackhand/tui/internal/style"
)

// A standing is how a cluster is.
type standing struct {
	cluster, text string
	tone          tone
	unknowns      int
	alerts        int
}

func stand(c *fleet.Cluster, v view.Cluster) standing {
	s := standing{cluster: c.Name, alerts: len(c.Alerts)}
	switch v.Condition {
	case view.NotCreated:
		s.text = "not created"
	case view.BeingCreated:
		s.tone, s.text = busy, "being created"
	case view.NotChecked:
		s.text = "not checked"
	case view.NoAnswer:
		s.tone, s.text = bad, "no answer"
	case view.NoVoters:
		s.tone, s.text = good, view.Count(len(c.Members), "member")
	case view.Alarmed:
		s.tone, s.text = bad, "alarm "+v.Alarm
	case view.NoQuorum:
		s.tone, s.text = bad, fmt.Sprintf("no quorum %d/%d, needs %d", v.Healthy, v.Voters, v.Quorum)
	case view.HasQuorum:
		s.tone, s.text = good, fmt.Sprintf("quorum %d/%d, can lose %d", v.Healthy, v.Voters, v.CanLose)
		if v.Healthy < v.Voters || len(v.GoingDown) > 0 {
			s.tone = warning
		}
	}
	if c.Answered {
		s.unknowns = len(v.Unknown)
	}
	return s
}

func standingText(p Page, s standing) string {
	text := p.toned(s.tone, s.text)
	if s.alerts > 0 {
		text += ", " + p.Bad.Render(view.Count(s.alerts, "certificate")+" due")
	}
	if s.unknowns > 0 {
		text += ", " + p.Warn.Render(view.Count(s.unknowns, "unknown member"))
	}
	return text
}

// ServiceRow is one line of the clusters and pools: a title, or what is wanted of someone beside what is so.
type ServiceRow struct {
	// Key is the same for the same line in the next snapshot. A title has none.
	Key string
	// Node is whom actions take. Stranger is a member's ID, where the inventory has no node for it.
	Node, Stranger string

	title                        string
	name, wanted, actual, remark string
	tone                         tone
	plain                        bool // all is as wanted, and it has no vote
}

// ServiceRows lists each cluster and then each pool.
func ServiceRows(p Page, inv *inventory.Inventory) []ServiceRow {
	var all []ServiceRow
	section := func(kind, name, driver, state string, problem *fleet.Problem, more []string, rows []ServiceRow) {
		if len(all) > 0 {
			all = append(all, ServiceRow{})
		}
		titles := []string{" " + p.Bold.Render(kind+" "+fleet.Clean(name)) + p.Faint.Render(" "+driver) + "   " + state}
		if problem != nil {
			lines := style.Hang("   ", problem.Reason, p.Bad, p.Width)
			titles = append(titles, lines[:min(len(lines), 3)]...)
		}
		for _, title := range append(titles, more...) {
			all = append(all, ServiceRow{title: title})
		}
		for _, s := range foldPlain(rows) {
			s.Key = kind + " " + name + " " + cmp.Or(s.Key, s.Stranger, s.name)
			all = append(all, s)
		}
	}
	snap := p.Snapshot
	for i, c := range snap.Clusters {
		v := p.Overview.Clusters[i]
		s, problem := stand(c, v), c.Problem
		if s.tone != bad {
			problem = nil
		}
		section("Cluster", c.Name, cmp.Or(inv.Clusters[c.Name], &inventory.Cluster{}).Driver, standingText(p, s),
			problem, clusterLines(p, c.Alerts, advice.ForCluster(c, v)), members(inv, snap, c))
	}
	for _, pool := range snap.Pools {
		rows, tone, text := entries(inv, snap, pool)
		section("Pool", pool.Name, cmp.Or(inv.Pools[pool.Name], &inventory.Pool{}).Driver, p.toned(tone, text),
			pool.Problem, nil, rows)
	}
	return all
}

// manyPlain is how many unremarkable lines a section may have before they become one.
const manyPlain = 16

func foldPlain(rows []ServiceRow) []ServiceRow {
	var names []string
	var folded ServiceRow
	for _, s := range rows {
		if s.plain {
			names, folded = append(names, s.name), s
		}
	}
	if len(names) <= manyPlain {
		return rows
	}
	folded.Key, folded.Node, folded.name, folded.remark = "the rest", "", view.Count(len(names), "node"),
		fleet.Fold(names)
	return append(slices.DeleteFunc(rows, func(s ServiceRow) bool { return s.plain }), folded)
}

// out says why a node that the inventory lists is not wanted in service, or is "".
func out(n *fleet.Node, inv *inventory.Inventory) string {
	if inv.Node(n.Name).Absent {
		return "absent"
	}
	if n.State == fleet.Retired || n.State == fleet.Held {
		return string(n.State)
	}
	return ""
}

func members(inv *inventory.Inventory, snap *fleet.Snapshot, c *fleet.Cluster) (rows []ServiceRow) {
	for _, n := range snap.Nodes {
		place := n.Place(c.Name)
		if place == nil && n.Want.Cluster != c.Name {
			continue
		}
		s := ServiceRow{
			Node: n.Name, name: n.Name, wanted: cmp.Or(out(n, inv), string(inv.Node(n.Name).Member.Role)),
			actual: "not in", remark: n.Reason,
		}
		switch {
		case place != nil:
			s.describe(c, *place.Member)
			if n.Want.Cluster == "" {
				s.wanted, s.tone, s.plain = "-", max(s.tone, warning), false
			}
		case n.Membership == fleet.MemberMissing:
			s.tone, s.actual = bad, "missing"
		case n.Working():
			s.tone, s.remark = busy, n.Record.Work.Step
		}
		s.showUpkeep(n)
		rows = append(rows, s)
	}
	for _, m := range c.Strangers() {
		s := ServiceRow{Stranger: m.ID, name: m.Label(), wanted: "unknown"}
		s.describe(c, m)
		s.tone, s.plain, s.remark = max(s.tone, warning), false, m.Address+" · "+s.remark
		rows = append(rows, s)
	}
	return rows
}

// showUpkeep tells a node that is out on purpose from one that has failed. Trouble keeps its colour, since a voter that
// is down has no vote, whatever the cause.
func (s *ServiceRow) showUpkeep(n *fleet.Node) {
	if n.State != fleet.Updating && n.State != fleet.Rebooting {
		return
	}
	s.plain, s.remark = false, string(n.State)+": "+n.Record.Work.Step
	if s.tone < warning {
		s.tone = busy
	}
}

func role(m fleet.Member) string {
	switch {
	case m.Leader:
		return "leader"
	case m.Learner:
		return "learner"
	case m.Worker:
		return "worker"
	}
	return "voter"
}

func (s *ServiceRow) describe(c *fleet.Cluster, m fleet.Member) {
	s.tone, s.actual, s.remark = good, role(m), "ID "+m.ID
	switch s.actual {
	case "learner":
		s.tone = busy
	case "worker":
		s.plain = m.Healthy
	}
	if !c.Answered {
		s.tone, s.plain, s.remark = idle, false, "when last seen"
	} else if !m.Healthy && !m.Learner {
		s.tone, s.remark = bad, cmp.Or(m.Reason, "not healthy")
	}
}

func entries(
	inv *inventory.Inventory, snap *fleet.Snapshot, pool *fleet.Pool,
) (rows []ServiceRow, _ tone, summary string) {
	byNode, in, wanted := map[string]fleet.PoolEntry{}, 0, 0
	var unknowns []ServiceRow
	for _, e := range pool.Entries {
		if e.In {
			in++
		}
		byNode[e.Node] = e
		if e.Node == "" && e.In {
			unknowns = append(unknowns, ServiceRow{
				name: cmp.Or(e.Name, e.Address), wanted: "unknown", actual: "in", tone: warning, remark: e.Address,
			})
		}
	}
	for _, n := range snap.Nodes {
		e, wants := byNode[n.Name], slices.Contains(n.Want.Pools, pool.Name)
		if !wants && !e.In && !e.Draining {
			continue
		}
		s := ServiceRow{Node: n.Name, name: n.Name, wanted: "-", actual: "out", remark: n.Reason}
		if wants {
			s.wanted = cmp.Or(out(n, inv), "in")
		}
		if s.wanted == "in" {
			wanted++
		}
		switch {
		case !pool.Answered:
			s.actual, s.remark = "unknown", ""
		case e.Draining:
			s.tone, s.actual = busy, "draining"
		case e.In && s.wanted == "in" && n.Reason == "":
			s.tone, s.actual, s.plain, s.remark = good, "in", true, e.Address
		case e.In:
			s.tone, s.actual = warning, "in"
		case overview.Shown(n) == fleet.Ready && n.Holder == nil:
			s.tone, s.remark = warning, "apply puts it back"
		}
		s.showUpkeep(n)
		rows = append(rows, s)
	}
	rows = append(rows, unknowns...)
	summary = fmt.Sprintf("%d in, %d wanted", in, wanted)
	switch {
	case pool.Problem != nil:
		return rows, bad, "no answer"
	case !pool.Answered:
		return rows, idle, "not checked"
	case slices.ContainsFunc(rows, func(s ServiceRow) bool { return s.tone == warning }):
		return rows, warning, summary
	case in == 0:
		return rows, idle, summary
	}
	return rows, good, summary
}

// ServiceTable draws the columns' titles, and the lines that it is given.
func ServiceTable(p Page, rows []ServiceRow, cursor string, nameWidth int) []string {
	nameWidth = min(max(nameWidth, 9), p.Width/3) + 2
	row := func(name, wanted, actual, detail string) string {
		return style.Fit(name, nameWidth) + gap + style.Fit(wanted, 13) + gap + style.Fit(actual, 8) + gap + detail
	}
	room := p.Width - gutter - style.Width(row("", "", "", ""))
	lines := []string{p.Faint.Render(strings.Repeat(" ", gutter) + row("  NODE", "WANTED", "ACTUAL", "DETAIL"))}
	for _, s := range rows {
		if s.Key == "" {
			lines = append(lines, s.title)
			continue
		}
		remark, name := p.Plain, "  "+fleet.Clean(s.name)
		if s.tone < warning {
			remark = p.Faint
		}
		if s.Node != "" {
			name = named(p, p.Snapshot.Node(s.Node))
		}
		_, actual := p.tone(s.tone)
		line := row(name, s.wanted, actual.Render(s.actual), remark.Render(shorten(fleet.Clean(s.remark), room)))
		lines = append(lines, cursorLine(p, Cell{Cursor: s.Key == cursor}, line))
	}
	return lines
}

// ServiceDetail is the whole of a line's last column, if there is trouble.
func ServiceDetail(p Page, s ServiceRow) []string {
	if s.tone < warning {
		return nil
	}
	lines := p.Field("Detail", s.remark)
	if s.Stranger != "" {
		lines = append(lines, p.Field("Next", "Add it to the inventory and :adopt it, or remove it with :leave.")...)
	}
	return append([]string{p.Rule(fleet.Clean(s.name), "", p.Width)}, lines...)
}
