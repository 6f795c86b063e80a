package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Changes turns a watch's snapshots into events, so that each change is told once.
type Changes struct {
	from   time.Time
	only   map[string]bool
	states map[subject]string
	alerts map[subject][]alert
}

// A subject is a node, a cluster, or a service that rackhand itself needs.
type subject struct{ node, cluster, service string }

func (s subject) String() string {
	if s.cluster != "" {
		return "cluster " + s.cluster
	}
	return cmp.Or(s.node, s.service)
}

// An alert keeps its key while its text changes, as that of a hot sensor does with each reading.
type alert struct{ key, text string }

// NewChanges follows those nodes, or all if there are none, and every cluster.
// It passes over a node whose reading is older than from.
func NewChanges(nodes []string, from time.Time) *Changes {
	c := &Changes{from: from, only: map[string]bool{}, states: map[subject]string{}, alerts: map[subject][]alert{}}
	for _, name := range nodes {
		c.only[name] = true
	}
	return c
}

// Since returns what has changed since the last snapshot. Of what is new to it, it tells only the trouble.
func (c *Changes) Since(snap *fleet.Snapshot) (events []Event) {
	events = c.serviceState("store", snap.Problem)
	if link := snap.Link; link != nil && link.Up {
		events = append(events, c.serviceState("jump", nil)...)
	} else if link != nil && link.Problem != nil {
		events = append(events, c.serviceState("jump", link.Problem)...)
	}
	for _, n := range snap.Nodes {
		if n.Seen.At.Before(c.from) || len(c.only) > 0 && !c.only[n.Name] {
			continue
		}
		of := subject{node: n.Name}
		if snap.Problem == nil { // a state comes from the record, too
			trouble := n.State == fleet.Unhealthy || n.State == fleet.Error || n.State == fleet.Interrupted
			events = append(events, c.state(of, string(n.State), n.Reason, trouble)...)
		}
		events = append(events, c.nodeAlerts(of, n)...)
	}
	for _, cluster := range snap.Clusters {
		of := subject{cluster: cluster.Name}
		if state, reason := clusterState(snap, cluster); state != "" {
			events = append(events, c.state(of, state, reason, state != hasQuorum)...)
		}
		events = append(events, c.clusterAlerts(of, cluster)...)
	}
	for i := range events {
		events[i].Time = snap.At
	}
	return events
}

// serviceState tells that the watch has gone blind. Without it, the silence that follows would pass for health.
func (c *Changes) serviceState(name string, problem *fleet.Problem) []Event {
	if problem != nil {
		return c.state(subject{service: name}, "down", problem.Reason, true)
	}
	return c.state(subject{service: name}, "up", "", false)
}

const hasQuorum = "quorum"

// clusterState is empty for a cluster that hasn't been created, or asked.
func clusterState(snap *fleet.Snapshot, c *fleet.Cluster) (state, reason string) {
	switch v := view.OfCluster(snap, c); v.Condition {
	case view.HasQuorum, view.NoVoters:
		return hasQuorum, ""
	case view.NoQuorum:
		return "no_quorum", fmt.Sprintf("%d of %d healthy", v.Healthy, v.Voters)
	case view.Alarmed:
		return "alarm", v.Alarm
	case view.NoAnswer:
		return "no_answer", c.Problem.Reason
	}
	return "", ""
}

func (c *Changes) state(of subject, state, reason string, trouble bool) []Event {
	previous := c.states[of]
	c.states[of] = state
	if state == previous || previous == "" && !trouble {
		return nil
	}
	text := of.String() + ": " + state
	if previous != "" {
		text += " (was " + previous + ")"
	}
	if reason != "" {
		text += ": " + reason
	}
	return []Event{{
		Type: State, Node: of.node, Cluster: of.cluster, Service: of.service,
		Text: text, State: state, Previous: previous, Reason: reason,
	}}
}

const degradedArray = "array"

func (c *Changes) nodeAlerts(of subject, n *fleet.Node) []Event {
	h := n.Hardware
	if h == nil {
		h = &fleet.Hardware{}
	}
	var present []alert
	for _, text := range h.Alerts {
		present = append(present, alert{alertKey(n, text), text})
	}
	acknowledged := func(a alert) bool {
		return slices.ContainsFunc(h.Acknowledged, func(text string) bool {
			return strings.HasPrefix(text, a.text) || alertKey(n, text) == a.key
		})
	}
	// Not knowing is no sign that an alert has ended.
	unknown := func(a alert) bool {
		if a.key == degradedArray {
			return !n.Seen.SSH.OK
		}
		return slices.ContainsFunc(h.Sensors, func(s fleet.Sensor) bool {
			return s.Severity == fleet.SeverityUnknown && sensorKey(s) == a.key
		})
	}
	return c.compare(of, present, unknown, acknowledged)
}

func sensorKey(s fleet.Sensor) string { return "sensor " + s.Name }

// alertKey finds what an alert is about. One from the event log is its own key, since its text never changes.
func alertKey(n *fleet.Node, text string) string {
	if text == n.Seen.Host.Degraded {
		return degradedArray
	}
	for _, s := range n.Hardware.Sensors {
		if s.Severity == fleet.SeverityCritical && strings.HasPrefix(text, s.String()) {
			return sensorKey(s)
		}
	}
	return "event " + text
}

func (c *Changes) clusterAlerts(of subject, cluster *fleet.Cluster) []Event {
	var present []alert
	for i, text := range cluster.Alerts { // one for each certificate that is due, and those come first
		e := cluster.Certificates[i]
		present = append(present, alert{string(e.Kind) + " " + e.Where, text})
	}
	unknown := func(alert) bool { return len(cluster.Certificates) == 0 }
	return c.compare(of, present, unknown, func(alert) bool { return false })
}

// compare matches the alerts one to one, since two sensors may have the same name.
func (c *Changes) compare(of subject, present []alert, unknown, acknowledged func(alert) bool) (events []Event) {
	gone := c.alerts[of]
	event := func(kind Type, words string, a alert) Event {
		text := of.String() + ": " + words + ": " + a.text
		return Event{Type: kind, Node: of.node, Cluster: of.cluster, Text: text, Alert: a.text}
	}
	for _, a := range present {
		if i := slices.IndexFunc(gone, func(old alert) bool { return old.key == a.key }); i >= 0 {
			gone = slices.Delete(gone, i, i+1)
		} else {
			events = append(events, event(Alert, "alert", a))
		}
	}
	for _, a := range gone {
		switch {
		case acknowledged(a):
			e := event(AlertCleared, "alert acknowledged", a)
			e.Acknowledged = true
			events = append(events, e)
		case unknown(a):
			present = append(present, a)
		default:
			events = append(events, event(AlertCleared, "alert cleared", a))
		}
	}
	c.alerts[of] = present
	return events
}
