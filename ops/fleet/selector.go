package fleet

import (
	"slices"
	"strconv"
)

// Value is what a live key of selectors and of the console's filter means for the node: state, power, member, outdated,
// drift or alert. It is "" for any other key, and where a true or a false couldn't be found out.
func (s *Snapshot) Value(n *Node, key string) string {
	switch key {
	case "state":
		return string(n.State)
	case "power":
		return string(n.Seen.Power)
	case "member":
		return string(n.Membership)
	case "outdated":
		return strconv.FormatBool(n.Outdated)
	case "drift":
		return verdict(len(n.Drift) > 0 || s.Mismatch(n) != "", s.driftKnown(n))
	case "alert":
		mirrorUnread := n.Record.Mirror != nil && n.Seen.Power != PowerOff && !n.Seen.SSH.OK
		return verdict(n.Hardware.Alert() != "", n.Hardware != nil && n.Hardware.Problem == nil && !mirrorUnread)
	}
	return ""
}

// verdict says "false" only if everything was looked at.
func verdict(found, complete bool) string {
	if !found && !complete {
		return ""
	}
	return strconv.FormatBool(found)
}

// driftKnown reports whether the node is at rest, and its cluster and pools have answered.
func (s *Snapshot) driftKnown(n *Node) bool {
	silent := func(name string) bool {
		pool := s.Pool(name)
		return pool == nil || !pool.Answered
	}
	return n.Holder == nil && n.Membership != MemberUnknown && !slices.ContainsFunc(n.Want.Pools, silent)
}

// Mismatch says how the membership, provision steps or pools of a node at rest differ from the inventory, or is "".
func (s *Snapshot) Mismatch(n *Node) string {
	switch {
	case n.Holder != nil:
		return ""
	case n.Membership == MemberMissing:
		return "missing from cluster " + n.Want.Cluster
	case n.Outdated:
		return "outdated: its workflow has changed"
	}
	for _, pool := range n.Pools {
		if !slices.Contains(n.Want.Pools, pool) {
			return "in pool " + pool + ", where it is not wanted"
		}
	}
	seenReady := n.State == Ready && !n.Seen.At.IsZero()
	for _, name := range n.Want.Pools {
		if pool := s.Pool(name); seenReady && pool != nil && pool.Answered && !slices.Contains(n.Pools, name) {
			return "not in pool " + name
		}
	}
	return ""
}
