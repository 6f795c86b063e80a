package plan

import (
	"maps"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// discover takes a node's MACs and disks from its BMC, or else boots it into the in-memory system to look.
func (l *lane) discover() {
	profile, survey := discoveryProfile(l.b.inv), l.seen.Seen.Survey
	built := l.seen.Record.Phase == fleet.PhaseProvisioned || len(l.seen.Places) > 0
	unbootable := built || profile == "" || l.b.snap.Link != nil
	why := ""
	if survey != nil {
		why = survey.Gap + "; "
	}
	switch {
	case !l.onlyByBMC():
		return
	case built && l.b.req.Bulk():
		l.note("built already; left alone")
		return
	case survey != nil && (survey.Gap == "" || unbootable && len(survey.MACs) > 0):
		l.needBMC()
		l.add(ActSurvey, Safe, "take its MACs and disks from its BMC, with no boot", Binding{})
		return
	case built:
		l.refuse("%sit is built already, and discovery would reboot it; ask it with rackhand exec", why)
		return
	case profile == "":
		l.refuse("%sdiscovery needs an in-memory system: under netboot, a profile called installer (rackhand-build-installer FOLDER builds one)", why)
	case l.seen.Seen.Unusable[profile] != "":
		l.refuse("%s", l.seen.Seen.Unusable[profile])
	}
	l.needBMC()
	l.needNearby()
	l.add(ActDiscover, Disruptive, why+"boot "+profile+" from the network, and list its MACs and disks; no disk is written",
		Binding{Subject: profile}).Exclusive = "discover"
}

func discoveryProfile(inv *inventory.Inventory) string {
	if inv.Netboot == nil {
		return ""
	}
	names := slices.DeleteFunc(slices.Collect(maps.Keys(inv.Netboot.Profiles)), func(name string) bool { return inv.Netboot.Profiles[name].Answer != "" })
	switch {
	case len(names) == 1:
		return names[0]
	case slices.Contains(names, "installer"):
		return "installer"
	}
	return ""
}
