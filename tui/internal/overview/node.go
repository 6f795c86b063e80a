package overview

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
)

// Unchecked stands for the state of a node that nothing has been asked of yet.
const Unchecked fleet.State = "not checked"

// Shown is the state to show. A record alone can't say that a node is well.
func Shown(n *fleet.Node) fleet.State {
	if n.Seen.At.IsZero() && !n.Working() &&
		(n.State == fleet.Ready || n.State == fleet.New || n.State == fleet.Joining) {
		return Unchecked
	}
	return n.State
}

// BMCDown reports whether the BMC of a node at rest can't be reached. The state says so only of a node in service.
func BMCDown(n *fleet.Node) bool { return n.Seen.BMC.Problem != nil && !n.Working() }

// Drifted reports whether a node at rest differs from the inventory.
func Drifted(snap *fleet.Snapshot, n *fleet.Node) bool {
	return n.Holder == nil && (len(n.Drift) > 0 || n.Outdated || Misplaced(snap, n) != "")
}

// Misplaced says how a node's cluster or pools differ from the inventory, or is "".
func Misplaced(snap *fleet.Snapshot, n *fleet.Node) string {
	if n.Membership == fleet.MemberMissing {
		return "missing from cluster " + n.Want.Cluster
	}
	for _, pool := range n.Pools {
		if !slices.Contains(n.Want.Pools, pool) {
			return "in pool " + pool + ", where it is not wanted"
		}
	}
	for _, name := range n.Want.Pools {
		if pool := snap.Pool(name); Shown(n) == fleet.Ready && pool != nil && pool.Answered &&
			!slices.Contains(n.Pools, name) {
			return "not in pool " + name
		}
	}
	return ""
}

// Model is what the node's BMC calls the machine, or "".
func Model(n *fleet.Node) string {
	if n.Hardware == nil {
		return ""
	}
	return n.Hardware.Product.Model
}

// Serial is the machine's serial number as last seen or, failing that, as recorded or wanted.
func Serial(n *fleet.Node) string {
	return cmp.Or(n.Seen.Identity.Serial, ProductSerial(n), n.Seen.Host.Identity.Serial, n.Record.Identity.Serial,
		n.Want.Serial)
}

// ProductSerial is the serial that came with the sensors, or "".
func ProductSerial(n *fleet.Node) string {
	if n.Hardware == nil {
		return ""
	}
	return n.Hardware.Product.Serial
}

// sensors leaves out the last readings of a BMC that has since fallen silent.
func sensors(n *fleet.Node) []fleet.Sensor {
	if n.Hardware == nil || n.Seen.BMC.Problem != nil {
		return nil
	}
	return n.Hardware.Sensors
}

// Temperature is the node's highest, and the worst that its BMC says of any of them.
func Temperature(n *fleet.Node) (celsius float64, severity fleet.Severity, known bool) {
	severity = fleet.SeverityOK
	for _, s := range sensors(n) {
		if s.Unit == "C" && s.Value != nil {
			if !known || *s.Value > celsius {
				celsius = *s.Value
			}
			severity, known = fleet.Worse(severity, s.Severity), true
		}
	}
	return celsius, severity, known
}

var (
	supplyName = lazy.Regexp(`^(psu?|power ?supply)[ _]?\d`)
	// notDrawn are words for watts that are not being drawn now, or that another sensor has counted.
	notDrawn = []string{"capacity", "limit", "peak", "max", "out"}
)

// Watts is what the machine draws. BMCs have no common name for that, so it is the highest reading or, if that is
// more, the sum of what the power supplies take in.
func Watts(n *fleet.Node) (watts float64, known bool) {
	var supplies float64
	for _, s := range sensors(n) {
		if s.Unit != "W" || s.Value == nil {
			continue
		}
		switch name := strings.ToLower(s.Name); {
		case slices.ContainsFunc(notDrawn, func(word string) bool { return strings.Contains(name, word) }):
		case supplyName().MatchString(name):
			supplies, known = supplies+*s.Value, true
		default:
			watts, known = max(watts, *s.Value), true
		}
	}
	return max(watts, supplies), known
}
