package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// BIOS is a machine's BIOS settings. Values are text: a number in decimal, and true or false for a switch.
// Attributes that hold passwords are left out.
type BIOS struct {
	Attributes map[string]string
	// Pending are the values that the next boot will set, where they differ from the present ones.
	Pending map[string]string
	// Busy names the job for which the BMC takes no further change, if there is one.
	Busy string
}

// Firmware is the version that one component runs.
type Firmware struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Settings is what a BMC said of the things that the inventory's hardware key asks for.
// A problem is lasting if the BMC has no such thing.
type Settings struct {
	At                           time.Time
	BIOS                         BIOS
	Firmware                     []Firmware
	BIOSProblem, FirmwareProblem *Problem
}

// unknown is what a node has of a setting that its BMC can't tell.
const unknown = "unknown"

// hardwareDrift compares nothing where a BMC is silent, which the node's state shows.
func hardwareDrift(n *Node) (drift []Drift) {
	s := n.Seen.Settings
	if n.Record.Phase == PhaseRetired {
		return nil
	}
	unwanted := n.UnwantedBIOS()
	for _, name := range slices.Sorted(maps.Keys(unwanted)) {
		drift = append(drift, Drift{DriftBIOS, name, n.Want.BIOS[name], stagedAs + unwanted[name]})
	}
	if s == nil {
		return drift
	}
	compare := func(kind DriftKind, want map[string]string, problem *Problem, read func(string) (string, bool)) {
		for _, key := range slices.Sorted(maps.Keys(want)) {
			switch have, found := read(key); {
			case problem != nil && problem.Lasting:
				drift = append(drift, Drift{kind, key, want[key], unknown})
			case problem == nil && (have != want[key] || !found):
				drift = append(drift, Drift{kind, key, want[key], have})
			}
		}
	}
	compare(DriftBIOS, n.Want.BIOS, s.BIOSProblem, func(name string) (string, bool) {
		value, found := s.BIOS.Attributes[name]
		return value, found
	})
	compare(DriftFirmware, n.Want.Firmware, s.FirmwareProblem, func(name string) (string, bool) {
		var versions []string // several components may have the name, and each must have the version
		for _, f := range s.Firmware {
			if strings.EqualFold(f.Name, name) && !slices.Contains(versions, f.Version) {
				versions = append(versions, f.Version)
			}
		}
		return strings.Join(versions, " and "), len(versions) > 0
	})
	return drift
}

const stagedAs = "staged as "

// UnwantedBIOS are the values that the next start will set against the inventory: what anybody has staged for a
// wanted attribute, and what rackhand staged before the inventory took it back. Not every BMC shows what is staged.
func (n *Node) UnwantedBIOS() map[string]string {
	staged, last := map[string]string{}, n.Record.BIOS
	if len(last.Staged) > 0 {
		then, now := last.Steps[0].Boot, n.Seen.Host.BootID
		if then == "" || now == "" || then == now {
			maps.Copy(staged, last.Staged)
		}
	}
	if s := n.Seen.Settings; s != nil {
		for name := range n.Want.BIOS {
			if value, pending := s.BIOS.Pending[name]; pending {
				staged[name] = value
			}
		}
	}
	maps.DeleteFunc(staged, func(name, value string) bool {
		want, wanted := n.Want.BIOS[name]
		return wanted && want == value
	})
	return staged
}

// BIOSChanges are the wanted values to stage: those that differ now, and those that have another value staged.
func (n *Node) BIOSChanges(now BIOS) map[string]string {
	changes := now.Changes(n.Want.BIOS)
	for name := range n.UnwantedBIOS() {
		if value, wanted := n.Want.BIOS[name]; wanted {
			changes[name] = value
		}
	}
	return changes
}

func (d Drift) String() string {
	what := map[DriftKind]string{DriftBIOS: "BIOS attribute ", DriftFirmware: "firmware "}[d.Kind] + d.Key
	if d.Kind == DriftBIOS && d.Have == "" && d.Want != "" { // as a password is, whose value must not be printed
		return what + " is missing or empty"
	}
	if d.Want == "" && strings.HasPrefix(d.Have, stagedAs) {
		return what + " is " + d.Have + ", which the inventory no longer asks for"
	}
	return what + " is " + cmp.Or(d.Have, "missing") + ", not " + cmp.Or(d.Want, "empty")
}

// Changes lists the wanted attributes that have another value now, or that the BIOS doesn't show.
func (b BIOS) Changes(want map[string]string) map[string]string {
	changes := map[string]string{}
	for name, value := range want {
		if have, found := b.Attributes[name]; have != value || !found {
			changes[name] = value
		}
	}
	return changes
}

// Others lists, as NAME=VALUE, the pending changes that are not among the wanted ones.
func (b BIOS) Others(want map[string]string) (others []string) {
	for _, name := range slices.Sorted(maps.Keys(b.Pending)) {
		if value, wanted := want[name]; !wanted || value != b.Pending[name] {
			others = append(others, name+"="+b.Pending[name])
		}
	}
	return others
}

// Staged reports whether the next boot will leave the attributes at those values.
func (b BIOS) Staged(values map[string]string) bool {
	next := map[string]string{}
	maps.Copy(next, b.Attributes)
	maps.Copy(next, b.Pending)
	return len(BIOS{Attributes: next}.Changes(values)) == 0
}
