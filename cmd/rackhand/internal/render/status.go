package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// StatusJSON is what status --json prints.
type StatusJSON struct {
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
	Note       string           `json:"note"`
	Drift      []fleet.Drift    `json:"drift"`
	Hold       *holdJSON        `json:"hold,omitempty"`
	hardwareJSON
	placeJSON
}

// placeJSON is the part of a node's status that the inventory gives.
type placeJSON struct {
	Address string            `json:"address"`
	Rack    string            `json:"rack"`
	Group   string            `json:"group"`
	Labels  map[string]string `json:"labels"`
}

func describePlace(inv *inventory.Inventory, name string) placeJSON {
	n := inv.Node(name)
	labels := make(map[string]string, len(n.Labels))
	for key, value := range n.Labels {
		labels[key] = inv.Redact(value)
	}
	return placeJSON{n.Address, n.Rack, n.Group, labels}
}

type holdJSON struct {
	Kind   fleet.HoldKind `json:"kind"`
	Who    string         `json:"who"`
	Since  time.Time      `json:"since"`
	Reason string         `json:"reason"`
}

// describeHold gives the latest of a node's holds.
func describeHold(holds []fleet.Hold) *holdJSON {
	if len(holds) == 0 {
		return nil
	}
	h := holds[len(holds)-1]
	return &holdJSON{h.Kind, h.Who, h.When, h.Why}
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
	GoingDown     []string `json:"going_down"`
	Answered      bool     `json:"answered"`

	Alerts       []string       `json:"alerts"`
	Certificates []fleet.Expiry `json:"certificates"`
}

// StatusDocument is the status of those nodes, and of all clusters.
func StatusDocument(inv *inventory.Inventory, snap *fleet.Snapshot, nodes []*fleet.Node) StatusJSON {
	doc := StatusJSON{
		Version: output.JSONVersion, Nodes: []nodeJSON{}, Clusters: []clusterJSON{},
		Orphans: output.List(orphans(snap)),
	}
	for _, n := range nodes {
		doc.Nodes = append(doc.Nodes, nodeJSON{
			n.Name, n.State, n.Reason, n.Seen.Power, n.Membership, n.Outdated, output.List(n.Pools),
			currentStep(n), describeHolder(n.Holder), noteText(n), output.List(n.Drift), describeHold(n.Record.Holds),
			describeHardware(n), describePlace(inv, n.Name),
		})
	}
	for _, c := range snap.Clusters {
		doc.Clusters = append(doc.Clusters, describeCluster(snap, c))
	}
	return doc
}

func describeCluster(snap *fleet.Snapshot, c *fleet.Cluster) clusterJSON {
	v := view.OfCluster(snap, c)
	d := clusterJSON{
		Name: c.Name, Voters: v.Voters, HealthyVoters: v.Healthy, Strangers: []string{}, Leader: v.Leader,
		Quorum: v.Quorum, CanLose: v.CanLose, GoingDown: output.List(v.GoingDown), Answered: c.Answered,
		Alerts: output.List(c.Alerts), Certificates: output.List(c.Certificates),
	}
	for _, m := range v.Unknown {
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

func noteText(n *fleet.Node) string {
	if n.Record.Note == nil {
		return ""
	}
	return n.Record.Note.Text
}

// remarksText has a line for each drift, outdated workflow and note, with the nodes that share it.
func remarksText(pal output.Palette, nodes []*fleet.Node) string {
	var drift, outdated, notes []plan.Refusal
	for _, n := range nodes {
		if text := n.DriftText(); text != "" {
			drift = append(drift, plan.Refusal{Node: n.Name, Reason: text})
		}
		if n.Outdated {
			outdated = append(outdated, plan.Refusal{Node: n.Name, Reason: n.OutdatedText()})
		}
		if n.Record.Note != nil {
			notes = append(notes, plan.Refusal{Node: n.Name, Reason: n.Record.Note.String()})
		}
	}
	var b strings.Builder
	write := func(color output.Color, title string, remarks []plan.Refusal) {
		for _, line := range view.Refusals(remarks) {
			b.WriteString(pal.Paint(color, title) + " on " + fleet.Clean(line) + "\n")
		}
	}
	write(output.Yellow, "Drift", drift)
	write(output.Yellow, "Outdated", outdated)
	write(output.Bold, "Note", notes)
	return b.String()
}

func currentStep(n *fleet.Node) string {
	if !n.Working() {
		return ""
	}
	return fmt.Sprintf("%d/%d %s", n.Record.Work.Index, n.Record.Work.Total, n.Record.Work.Step)
}

var stateColors = map[fleet.State]output.Color{
	fleet.Ready: output.Green, fleet.Error: output.Red, fleet.Retired: output.Faint,
	fleet.Unhealthy: output.Yellow, fleet.Interrupted: output.Yellow, fleet.Unmanaged: output.Yellow,
}

// Status is the table of those nodes, followed by the clusters.
func Status(pal output.Palette, snap *fleet.Snapshot, nodes []*fleet.Node) string {
	rows := [][]output.Cell{output.Heading("NAME", "STATE", "POWER", "MEMBERSHIP", "POOLS", "DETAIL")}
	for _, n := range nodes {
		state, membership := output.Cell{
			Text: string(n.State), Color: stateColors[n.State],
		}, output.Cell{Text: string(n.Membership)}
		if n.Outdated {
			state.Text += " (outdated)"
		}
		if len(n.Drift) > 0 {
			state.Text += " (drift)"
		}
		if (n.Outdated || len(n.Drift) > 0) && n.State == fleet.Ready {
			state.Color = output.Yellow
		}
		if n.Hardware.Alert() != "" {
			state = output.Cell{Text: state.Text + " (alert)", Color: output.Red}
		}
		if n.Membership == fleet.MemberMissing {
			membership.Color = output.Red
		}
		detail := n.Reason
		if step := currentStep(n); step != "" {
			detail = strings.TrimSuffix(step+": "+detail, ": ")
		}
		rows = append(rows, []output.Cell{
			{Text: n.Name}, state, {Text: string(n.Seen.Power)}, membership,
			{Text: cmp.Or(strings.Join(n.Pools, ","), "-")}, {Text: detail},
		})
	}
	var footer strings.Builder
	footer.WriteString(hardwareText(pal, nodes) + remarksText(pal, nodes))
	for _, c := range snap.Claims() {
		line := fmt.Sprintf("Running on %s: %s", fleet.Fold(c.Nodes), c)
		if c.CancelledBy != "" {
			line += "; cancelled by " + c.CancelledBy
		}
		footer.WriteString(fleet.Clean(line) + "\n")
	}
	for _, c := range snap.Clusters {
		footer.WriteString(clusterText(pal, snap, c))
	}
	for _, p := range snap.Pools {
		if p.Problem != nil {
			fmt.Fprintf(&footer, "Pool %s: %s: %s\n", p.Name, pal.Paint(output.Red, "no answer"), p.Problem.Reason)
		}
	}
	if names := orphans(snap); len(names) > 0 {
		fmt.Fprintf(&footer, "On record, but not in the inventory: %s\n", fleet.Fold(names))
	}
	if footer.Len() == 0 {
		return pal.Table(rows)
	}
	return pal.Table(rows) + "\n" + footer.String()
}

func clusterText(pal output.Palette, snap *fleet.Snapshot, c *fleet.Cluster) string {
	v := view.OfCluster(snap, c)
	line := fmt.Sprintf("%s, %d healthy", view.Count(v.Voters, "voter"), v.Healthy)
	if v.Leader != "" {
		line += ", leader " + fleet.Clean(v.Leader)
	}
	switch v.Condition {
	case view.NotCreated:
		line = "not created"
	case view.BeingCreated, view.NotChecked, view.NoAnswer:
		line = fmt.Sprintf("%s; %s on record", pal.Paint(output.Red, "no answer"), view.Count(v.Voters, "voter"))
		if c.Problem != nil {
			line += ": " + c.Problem.Reason
		}
	case view.NoVoters:
		line = view.Count(len(c.Members), "worker") + ", and no control-plane node"
	case view.Alarmed:
		line += "; " + pal.Paint(output.Red, "alarm "+v.Alarm)
	case view.NoQuorum:
		line += "; " + pal.Paint(output.Red, fmt.Sprintf("no quorum, which takes %d", v.Quorum))
	case view.HasQuorum:
		if v.CanLose == 0 {
			line += "; " + pal.Paint(output.Yellow, "can lose no more")
		} else {
			line += fmt.Sprintf("; can lose %d more", v.CanLose)
		}
		if len(v.GoingDown) > 0 {
			line += ", since unfinished work may stop " + fleet.Fold(v.GoingDown)
		}
	}
	text := fmt.Sprintf("Cluster %s: %s\n", c.Name, line)
	if v.Advice != "" {
		text += "  " + v.Advice + "\n"
	}
	for _, m := range v.Unknown {
		member := fleet.Clean(fmt.Sprintf("%s (ID %s, at %s)", m.Label(), m.ID, m.Address))
		text += fmt.Sprintf("  %s %s\n", pal.Paint(output.Yellow, "unknown member:"), member)
	}
	for _, alert := range c.Alerts {
		text += fmt.Sprintf("%s on cluster %s: %s\n", pal.Paint(output.Red, "Alert"), c.Name, alert)
	}
	return text
}

// hardwareJSON is the part of a node's status that its BMC gives.
type hardwareJSON struct {
	Vendor string   `json:"vendor"`
	Model  string   `json:"model"`
	Serial string   `json:"serial"`
	Alerts []string `json:"alerts"`
	Unread string   `json:"hardware_reason,omitempty"`

	Acknowledged []string `json:"acknowledged,omitempty"`
}

func describeHardware(n *fleet.Node) hardwareJSON {
	h := cmp.Or(n.Hardware, &fleet.Hardware{})
	doc := hardwareJSON{
		h.Product.Vendor, h.Product.Model, cmp.Or(h.Product.Serial, n.Seen.Identity.Serial), output.List(h.Alerts), "",
		h.Acknowledged,
	}
	if p := cmp.Or(h.Problem, n.Seen.BMC.Problem); p != nil {
		doc.Unread = p.Reason
	}
	return doc
}

// hardwareText is the lines below the table of status: each alert, and the nodes whose alerts aren't known.
// A single node's status also says what machine it is.
func hardwareText(pal output.Palette, nodes []*fleet.Node) string {
	var b strings.Builder
	var reasons []string
	unread := map[string][]string{}
	for _, n := range nodes {
		h := n.Hardware
		if h == nil {
			continue
		}
		if len(nodes) == 1 && h.Product != (fleet.Product{}) {
			fmt.Fprintf(&b, "Machine: %s\n", h.Product)
		}
		for _, alert := range h.Alerts {
			fmt.Fprintf(&b, "%s on %s: %s\n", pal.Paint(output.Red, "Alert"), n.Name, alert)
		}
		for _, alert := range h.Acknowledged {
			fmt.Fprintf(&b, "Acknowledged on %s: %s\n", n.Name, alert)
		}
		if p := h.Problem; p != nil {
			if !slices.Contains(reasons, p.Reason) {
				reasons = append(reasons, p.Reason)
			}
			unread[p.Reason] = append(unread[p.Reason], n.Name)
		}
	}
	for _, reason := range reasons {
		fmt.Fprintf(&b, "Hardware of %s not read in full: %s\n", fleet.Fold(unread[reason]), reason)
	}
	return b.String()
}

// NeedsAttention reports whether status --check should exit with 2.
func NeedsAttention(snap *fleet.Snapshot, nodes []*fleet.Node) bool {
	return slices.ContainsFunc(nodes, func(n *fleet.Node) bool {
		return n.State == fleet.Unhealthy || n.State == fleet.Error || n.State == fleet.Interrupted ||
			n.Membership == fleet.MemberMissing || n.Outdated || len(n.Drift) > 0 || n.Hardware.Alert() != ""
	}) || slices.ContainsFunc(snap.Clusters, func(c *fleet.Cluster) bool {
		return len(c.Strangers()) > 0 || len(c.Alerts) > 0
	})
}
