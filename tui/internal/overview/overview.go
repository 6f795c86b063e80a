// Package overview works out what the console shows of a whole fleet. That takes a pass over every node, so it is done
// once for each snapshot and in the background, where no key waits for it.
package overview

import (
	"time"

	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Overview sums up one snapshot. Nothing changes it.
type Overview struct {
	States map[fleet.State]int
	// Alerts counts the nodes that have one, and the clusters.
	Drifted, Alerts int
	// Working says that some process, not always this one, is at work on a node.
	Working bool
	// Clusters are in the snapshot's order.
	Clusters []view.Cluster
	// MostWatts is the highest draw of any node.
	MostWatts float64
	Widths    Widths

	// stays are by the node's place in the snapshot of.
	stays []Stay
	of    *fleet.Snapshot
}

// Widths are the lengths of the longest texts that any snapshot has had, so that a column never shrinks.
// Temperature is not zero once a node has had one.
type Widths struct{ Model, Serial, Kernel, Temperature int }

// A Stay is a node's time in its present state.
type Stay struct {
	Since time.Time
	// AtLeast says that the node was in that state already when it was first seen.
	AtLeast bool
}

// Stay is that of the snapshot's node i.
func (o *Overview) Stay(i int) Stay { return o.stays[i] }

// Next sums up the snapshot that follows o's. o may be nil.
func (o *Overview) Next(snap *fleet.Snapshot, now time.Time) *Overview {
	next := &Overview{States: map[fleet.State]int{}, stays: make([]Stay, len(snap.Nodes)), of: snap}
	before := func(int, string) (int, bool) { return 0, false }
	if o != nil {
		next.Widths, before = o.Widths, o.finder()
	}
	for i, n := range snap.Nodes {
		next.count(n)
		j, known := before(i, n.Name)
		switch {
		case !known || o.of.Nodes[j].Seen.At.IsZero() && !o.of.Nodes[j].Working():
			next.stays[i] = firstStay(n, now)
		case Shown(o.of.Nodes[j]) == Shown(n):
			next.stays[i] = o.stays[j]
		default:
			next.stays[i] = Stay{Since: now}
		}
	}
	for _, c := range snap.Clusters {
		next.Clusters = append(next.Clusters, view.OfCluster(snap, c))
		next.Alerts += min(len(c.Alerts), 1)
	}
	return next
}

// finder gives a node's place in o's snapshot, which only an edit of the inventory changes.
func (o *Overview) finder() func(i int, name string) (int, bool) {
	var places map[string]int
	return func(i int, name string) (int, bool) {
		if i < len(o.of.Nodes) && o.of.Nodes[i].Name == name {
			return i, true
		}
		if places == nil {
			places = make(map[string]int, len(o.of.Nodes))
			for j, n := range o.of.Nodes {
				places[n.Name] = j
			}
		}
		j, ok := places[name]
		return j, ok
	}
}

func (o *Overview) count(n *fleet.Node) {
	o.States[Shown(n)]++
	o.Working = o.Working || n.Working()
	if Drifted(o.of, n) {
		o.Drifted++
	}
	if n.Hardware != nil && len(n.Hardware.Alerts) > 0 {
		o.Alerts++
	}
	watts, _ := Watts(n)
	o.MostWatts = max(o.MostWatts, watts)
	w := &o.Widths
	w.Model, w.Serial = max(w.Model, len(Model(n))), max(w.Serial, len(Serial(n)))
	w.Kernel = max(w.Kernel, len(n.Seen.Host.Kernel))
	if _, _, known := Temperature(n); known {
		w.Temperature = len("100 C")
	}
}

// firstStay goes by the record where that tells. Health is never stored, so otherwise the time counts from now.
func firstStay(n *fleet.Node, now time.Time) Stay {
	r, since := &n.Record, time.Time{}
	switch {
	case n.Working():
		return Stay{Since: r.Work.Since, AtLeast: true}
	case n.State == fleet.Error && r.Fault != nil && r.Fault.Lasting:
		since = r.Fault.When
	case n.State == fleet.Held:
		since = r.Holds[0].When
	case n.State == fleet.Retired && r.Hold(fleet.HoldTeardown) != nil:
		since = r.Hold(fleet.HoldTeardown).When
	}
	if since.IsZero() {
		return Stay{Since: now, AtLeast: true}
	}
	return Stay{Since: since}
}
