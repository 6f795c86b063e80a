package plan

import (
	"maps"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// planDiscover takes a node's MACs and disks from its BMC, or else boots it into the in-memory system to look.
func planDiscover(np *nodePlan) {
	profile, survey := discoveryProfile(np.b.inv), np.seen.Seen.Survey
	built := np.seen.Record.Phase == fleet.PhaseProvisioned || len(np.seen.Places) > 0
	unbootable := built || profile == "" || np.b.snap.Link != nil
	if bootsFromMedia(np) {
		unbootable = built || profile == "" || len(np.node.MAC) == 0 // a CD names the card that gets the address
	}
	why := ""
	if survey != nil {
		why = survey.Gap + "; "
	}
	switch {
	case !requireBMC(np):
		return
	case built && np.b.req.Bulk():
		np.note("built already; left alone")
		return
	case survey != nil && (survey.Gap == "" || unbootable && len(survey.MACs) > 0):
		np.needBMC()
		np.add(ActSurvey, Safe, "take its MACs and disks from its BMC, with no boot", Binding{})
		return
	case built:
		np.refuse("%sit is built already, and discovery would reboot it; ask it with rackhand facts", why)
		return
	case profile == "":
		np.refuse("%sdiscovery %s", why, needsInstaller)
	case np.seen.Seen.Unusable[profile] != "":
		np.refuse("%s", np.seen.Seen.Unusable[profile])
	}
	np.needBMC()
	refuseThroughJump(np)
	step := np.add(ActDiscover, Disruptive,
		why+"boot "+profile+" "+bootSource(np)+", and list its MACs and disks; no disk is written",
		Binding{Subject: profile})
	if len(np.node.MAC) == 0 {
		step.Exclusive = "discover" // two unknown machines that boot together can't be told apart
	}
}

const needsInstaller = "needs an in-memory system: under netboot, a profile called installer " +
	"(rackhand-build-installer FOLDER builds one)"

// discoveryProfile is the in-memory system to boot where no step names one.
func discoveryProfile(inv *inventory.Inventory) string {
	if inv.Netboot == nil {
		return ""
	}
	names := slices.DeleteFunc(slices.Collect(maps.Keys(inv.Netboot.Profiles)), func(name string) bool {
		return inv.Netboot.Profiles[name].Answer != ""
	})
	switch {
	case len(names) == 1:
		return names[0]
	case slices.Contains(names, "installer"):
		return "installer"
	}
	return ""
}
