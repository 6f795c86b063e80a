package page

import (
	"fmt"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/look"
)

// Header is two lines: the inventory and its clusters, then the nodes by state.
func (p Page) Header(name string, readOnly bool, snap *fleet.Snapshot, counts map[fleet.State]int) []string {
	first, mode := " "+p.Accent.Bold(true).Render(fleet.Clean(name)), ""
	if readOnly {
		mode = p.Reverse.Render(" read-only ")
	}
	if snap == nil {
		return []string{look.Ends(first, mode, p.Width), p.Faint.Render(" reading the store…")}
	}
	var troubled, calm []string
	for _, c := range snap.Clusters {
		if text, ok := p.quorum(c); ok {
			calm = append(calm, text)
		} else {
			troubled = append(troubled, text)
		}
	}
	first = strings.Join(append(append([]string{first}, troubled...), calm...), "   ")
	second := " " + look.Count(len(snap.Nodes), "node") + " "
	if link := snap.Link; link != nil && link.Problem != nil {
		// The table keeps what was last seen, so counts would claim too much.
		return []string{look.Ends(first, mode, p.Width), look.Cut(" "+p.Bad.Render("✗ not live: "+link.Problem.Reason), p.Width)}
	}
	for _, state := range states {
		if n := counts[state]; n > 0 {
			glyph, style := p.badge(state)
			second += "  " + style.Render(fmt.Sprintf("%s %d %s", glyph, n, state))
		}
	}
	return []string{look.Ends(first, mode, p.Width), second}
}

func (p Page) quorum(c *fleet.Cluster) (text string, ok bool) {
	voters, healthy := c.Voters()
	name := fleet.Clean(c.Name) + ": "
	tally := fmt.Sprintf("%d/%d voters healthy", healthy, voters)
	if n := len(c.Strangers()); n > 0 {
		tally += ", " + look.Count(n, "stranger")
	}
	switch {
	case !c.Answered && c.Record == nil && !c.Given:
		return name + p.Faint.Render("○ not founded"), true
	case !c.Answered && !c.Given && c.Record.ID == "":
		return name + p.Accent.Render("◐ being founded"), true
	case !c.Answered && c.Problem == nil:
		return name + p.Faint.Render("· not checked"), true
	case !c.Answered:
		return name + p.Bad.Render("✗ no answer"), false
	case healthy < c.Quorum(voters):
		return name + p.Bad.Render("✗ no quorum, "+tally), false
	case healthy < voters:
		return name + p.Warn.Render("▲ quorum, "+tally), false
	}
	return name + p.Good.Render("● quorum") + ", " + tally, true
}
