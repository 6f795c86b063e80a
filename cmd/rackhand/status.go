package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/ops/fleet"
)

func (a *app) statusCommand() *cobra.Command {
	var c choice
	var check, noHardware bool
	cmd := &cobra.Command{
		Use:     "status [NODES]",
		Short:   "Show the state of nodes and clusters",
		Example: "  rackhand status\n  rackhand status -l state=error\n  rackhand status --check --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			sel, err := a.openFor(&c, args)
			if err != nil {
				return err
			}
			var snap *fleet.Snapshot
			var nodes []*fleet.Node
			if noHardware {
				snap, nodes, err = a.engine.Status(cmd.Context(), sel)
			} else {
				snap, nodes, err = a.engine.StatusWithHardware(cmd.Context(), sel, check)
			}
			if err = cmp.Or(err, cmd.Context().Err()); err != nil {
				return err
			}
			if a.json {
				err = a.out.document(statusDocument(snap, nodes))
			} else {
				a.out.print(statusText(a.out.palette, snap, nodes))
			}
			if names := heldNames(nodes); len(names) > 0 {
				a.err.print(a.suspendedText(cmd.Context(), names))
			}
			if err == nil && check && needsAttention(snap, nodes) {
				return exitAttention
			}
			return err
		},
	}
	c.register(cmd)
	cmd.Flags().BoolVar(&check, "check", false, "exit 2 if a node is unhealthy, in error, interrupted, missing, outdated or has an alert, or a cluster has a stranger")
	cmd.Flags().BoolVar(&noHardware, "no-hardware", false, "don't read sensors and events, and so show no alerts")
	return cmd
}

// heldNames lists the nodes that some run holds.
func heldNames(nodes []*fleet.Node) (names []string) {
	for _, n := range nodes {
		if n.Holder != nil {
			names = append(names, n.Name)
		}
	}
	return names
}

func needsAttention(snap *fleet.Snapshot, nodes []*fleet.Node) bool {
	return slices.ContainsFunc(nodes, func(n *fleet.Node) bool {
		return n.State == fleet.Unhealthy || n.State == fleet.Error || n.State == fleet.Interrupted ||
			n.Membership == fleet.MemberMissing || n.Outdated || n.Hardware.Alert() != ""
	}) || slices.ContainsFunc(snap.Clusters, func(c *fleet.Cluster) bool { return len(c.Strangers()) > 0 })
}

type statusJSON struct {
	Version  int           `json:"version"`
	Nodes    []nodeJSON    `json:"nodes"`
	Clusters []clusterJSON `json:"clusters"`
	Orphans  []string      `json:"orphans"`
}

type nodeJSON struct {
	Name       string           `json:"name"`
	State      fleet.State      `json:"state"`
	Reason     string           `json:"reason"`
	Power      fleet.Power      `json:"power"`
	Membership fleet.Membership `json:"membership"`
	Outdated   bool             `json:"outdated"`
	Pools      []string         `json:"pools"`
	Step       string           `json:"step,omitempty"`
	Holder     *holderJSON      `json:"holder,omitempty"`
	hardwareJSON
}

type holderJSON struct {
	Who         string    `json:"who"`
	PID         int       `json:"pid"`
	Command     string    `json:"command"`
	Since       time.Time `json:"since"`
	Run         string    `json:"run"`
	CancelledBy string    `json:"cancelled_by,omitempty"`
}

func describeHolder(h *fleet.Holder) *holderJSON {
	if h == nil {
		return nil
	}
	return &holderJSON{h.Who, h.PID, h.Command, h.Since, h.Run, h.CancelledBy}
}

type clusterJSON struct {
	Name          string   `json:"name"`
	Voters        int      `json:"voters"`
	HealthyVoters int      `json:"healthy_voters"`
	Strangers     []string `json:"strangers"`
	Leader        string   `json:"leader"`
	Quorum        int      `json:"quorum"`
	CanLose       int      `json:"can_lose"`
	Answered      bool     `json:"answered"`
}

func statusDocument(snap *fleet.Snapshot, nodes []*fleet.Node) statusJSON {
	doc := statusJSON{Version: jsonVersion, Nodes: []nodeJSON{}, Clusters: []clusterJSON{}, Orphans: list(orphans(snap))}
	for _, n := range nodes {
		doc.Nodes = append(doc.Nodes, nodeJSON{n.Name, n.State, n.Reason, n.Seen.Power, n.Membership, n.Outdated, list(n.Pools), currentStep(n), describeHolder(n.Holder), describeHardware(n)})
	}
	for _, c := range snap.Clusters {
		doc.Clusters = append(doc.Clusters, describeCluster(c))
	}
	return doc
}

func describeCluster(c *fleet.Cluster) clusterJSON {
	d := clusterJSON{Name: c.Name, Strangers: []string{}, Answered: c.Answered}
	d.Voters, d.HealthyVoters = c.Voters()
	d.Quorum = c.Quorum(d.Voters)
	d.CanLose = max(0, d.HealthyVoters-d.Quorum)
	for _, m := range c.Members {
		if m.Leader {
			d.Leader = m.Label()
		}
	}
	for _, m := range c.Strangers() {
		d.Strangers = append(d.Strangers, m.Label())
	}
	return d
}

func orphans(snap *fleet.Snapshot) (names []string) {
	for _, record := range snap.Orphans {
		names = append(names, record.Name)
	}
	return names
}

func currentStep(n *fleet.Node) string {
	if !n.Working() {
		return ""
	}
	return fmt.Sprintf("%d/%d %s", n.Record.Work.Index, n.Record.Work.Total, n.Record.Work.Step)
}

var stateTints = map[fleet.State]tint{
	fleet.Ready: green, fleet.Error: red, fleet.Retired: faint,
	fleet.Unhealthy: yellow, fleet.Interrupted: yellow, fleet.Unmanaged: yellow,
}

func statusText(pal palette, snap *fleet.Snapshot, nodes []*fleet.Node) string {
	rows := [][]cell{heading("NAME", "STATE", "POWER", "MEMBERSHIP", "POOLS", "DETAIL")}
	for _, n := range nodes {
		state, membership := cell{string(n.State), stateTints[n.State]}, cell{text: string(n.Membership)}
		if n.Outdated {
			state.text += " (outdated)"
		}
		if n.Outdated && n.State == fleet.Ready {
			state.tint = yellow
		}
		if n.Hardware.Alert() != "" {
			state = cell{state.text + " (alert)", red}
		}
		if n.Membership == fleet.MemberMissing {
			membership.tint = red
		}
		detail := n.Reason
		if step := currentStep(n); step != "" {
			detail = strings.TrimSuffix(step+": "+detail, ": ")
		}
		rows = append(rows, []cell{
			{text: n.Name}, state, {text: string(n.Seen.Power)}, membership, {text: cmp.Or(strings.Join(n.Pools, ","), "-")}, {text: detail},
		})
	}
	var footer strings.Builder
	footer.WriteString(hardwareText(pal, nodes))
	for _, c := range snap.Claims() {
		line := fmt.Sprintf("Running on %s: %s", fleet.Fold(c.Nodes), c)
		if c.CancelledBy != "" {
			line += "; cancelled by " + c.CancelledBy
		}
		footer.WriteString(fleet.Clean(line) + "\n")
	}
	for _, c := range snap.Clusters {
		footer.WriteString(clusterText(pal, c))
	}
	for _, p := range snap.Pools {
		if p.Problem != nil {
			fmt.Fprintf(&footer, "Pool %s: %s: %s\n", p.Name, pal.paint(red, "no answer"), p.Problem.Reason)
		}
	}
	if names := orphans(snap); len(names) > 0 {
		fmt.Fprintf(&footer, "On record, but not in the inventory: %s\n", fleet.Fold(names))
	}
	if footer.Len() == 0 {
		return pal.table(rows)
	}
	return pal.table(rows) + "\n" + footer.String()
}

func clusterText(pal palette, c *fleet.Cluster) string {
	d := describeCluster(c)
	line := fmt.Sprintf("%s, %d healthy", count(d.Voters, "voter"), d.HealthyVoters)
	if d.Leader != "" {
		line += ", leader " + fleet.Clean(d.Leader)
	}
	switch {
	case !c.Answered && c.Record == nil && !c.Given:
		line = "not founded"
	case !c.Answered:
		line = fmt.Sprintf("%s; %s on record", pal.paint(red, "no answer"), count(d.Voters, "voter"))
		if c.Problem != nil {
			line += ": " + c.Problem.Reason
		}
	case d.Voters == 0 && c.Given:
		line = count(len(c.Members), "worker") + ", and no control-plane node"
	case d.HealthyVoters < d.Quorum:
		line += "; " + pal.paint(red, fmt.Sprintf("no quorum, which takes %d", d.Quorum))
	case d.CanLose == 0:
		line += "; " + pal.paint(yellow, "can lose no more")
	default:
		line += fmt.Sprintf("; can lose %d more", d.CanLose)
	}
	text := fmt.Sprintf("Cluster %s: %s\n", c.Name, line)
	for _, m := range c.Strangers() {
		text += fmt.Sprintf("  %s %s\n", pal.paint(yellow, "stranger:"), fleet.Clean(fmt.Sprintf("%s (ID %s, at %s)", m.Label(), m.ID, m.Address)))
	}
	return text
}
