package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

// whyNoBIOS says why the settings that the inventory wants can't be compared with the machine's, or returns nil.
func whyNoBIOS(np *nodePlan) *fleet.Problem {
	switch seen := np.seen.Seen; {
	case len(np.seen.Want.BIOS) == 0:
		return nil
	case seen.Settings == nil:
		return seen.BMC.Problem
	default:
		return seen.Settings.BIOSProblem
	}
}

// owesBIOS reports whether the machine's settings differ, or have been staged and await their restart.
func owesBIOS(np *nodePlan) bool {
	last := np.seen.Record.BIOS
	if len(np.seen.Want.BIOS) == 0 || np.seen.Seen.Settings == nil || whyNoBIOS(np) != nil {
		return false
	}
	return len(biosChanges(np)) > 0 || last.Unclosed() && !last.Ran
}

func biosChanges(np *nodePlan) map[string]string {
	return np.seen.BIOSChanges(np.seen.Seen.Settings.BIOS)
}

func biosEdited(np *nodePlan) bool { return !maps.Equal(np.seen.Want.BIOS, np.seen.Record.BIOS.Vars) }

// withBIOS adds the change of a built node's BIOS settings to its pass, which may be nil, so that the node is drained
// once for both. Only apply begins such a change. allowed is false if the node must be left as it is.
func withBIOS(np *nodePlan, p *pass) (_ *pass, allowed bool) {
	req, last := np.b.req, np.seen.Record.BIOS
	unclosed := last.Unclosed() && req.Verb != Join
	problem := whyNoBIOS(np)
	switch {
	case problem != nil && unclosed && !last.Ran:
		np.refuse("the change of its BIOS settings is unfinished: %s", problem.Reason)
		return nil, false
	case problem != nil && problem.Lasting && req.Verb == Apply:
		np.leaveUndone("its BIOS settings can't be checked: " + problem.Reason)
	case unclosed && biosEdited(np) && req.Unattended != nil:
		np.note("needs an operator to change its BIOS settings")
		return nil, false
	}
	owes := owesBIOS(np)
	changes := owes && (unclosed || mayBeginChange(np, biosPace))
	if !changes && owes && !np.stalled && np.seen.Drifts(fleet.DriftBIOS) {
		np.note("%s. To change that: rackhand apply", np.seen.DriftText(fleet.DriftBIOS))
	}
	if !changes && !unclosed {
		return p, true
	}
	if p == nil {
		p = &pass{}
	}
	p.bios, p.closesBIOS, p.unclosed = changes, true, p.unclosed || unclosed
	return p, true
}

// noteFirmware reports versions that differ, which no step changes.
func noteFirmware(np *nodePlan) {
	if text := np.seen.DriftText(fleet.DriftFirmware); text != "" && np.b.req.Verb == Apply {
		np.note("%s. rackhand flashes nothing; a task can run the vendor's updater", text)
	}
}

// planStageBIOS comes before the drain where it can, so that a BMC which refuses the change costs no service.
func planStageBIOS(np *nodePlan, risk Risk) {
	np.needBMC()
	bios, changes := np.seen.Seen.Settings.BIOS, biosChanges(np)
	if why := np.seen.Seen.Unusable[string(ActStageBIOS)]; why != "" {
		np.refuse("%s", why)
	}
	if len(changes) == 0 {
		return
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		word := name + " to " + changes[name]
		if have, found := bios.Attributes[name]; found && have == changes[name] {
			word = name + " back to " + have
		} else if found {
			word = name + " from " + have + " to " + changes[name]
		}
		words = append(words, word)
	}
	np.add(ActStageBIOS, risk, fleet.Clean("stage BIOS settings: "+strings.Join(words, ", ")),
		Binding{Subject: string(ActStageBIOS)})
}

// planApplyBIOS restarts the machine, unless an earlier step has, and reads the settings back.
func planApplyBIOS(np *nodePlan, risk Risk) *Step {
	others := othersPending(np)
	s := np.add(ActApplyBIOS, risk, "restart, and read its BIOS settings back"+np.unverified(), Binding{
		Clusters: np.disturbs, Pending: others, Content: "pending: " + strings.Join(others, ", "),
	})
	np.poweredOff = false
	return s
}

// othersPending lists the changes that somebody else has staged, and that staging ours doesn't replace.
func othersPending(np *nodePlan) []string {
	if np.seen == nil || np.seen.Seen.Settings == nil {
		return nil
	}
	bios := np.seen.Seen.Settings.BIOS
	bios.Pending = maps.Clone(bios.Pending)
	maps.DeleteFunc(bios.Pending, func(name, value string) bool {
		_, wanted := np.seen.Want.BIOS[name]
		own, staged := np.seen.Record.BIOS.Staged[name]
		return wanted && len(np.find(ActStageBIOS)) > 0 || staged && own == value
	})
	return bios.Others(np.seen.Want.BIOS)
}

// notePendingBIOS goes for any restart, whatever it is for.
func notePendingBIOS(np *nodePlan) {
	others := othersPending(np)
	restarts := np.find(ActApplyBIOS, ActRestart, ActReboot, ActNetboot, ActBootDisk, ActRescue, ActPowerOn)
	if len(others) > 0 && len(restarts) > 0 {
		np.note("its next start also applies BIOS changes that somebody else has staged: %s", strings.Join(others, ", "))
	}
	if np.seen == nil || len(restarts) == 0 && np.b.req.Verb != Apply {
		return
	}
	unwanted := np.seen.UnwantedBIOS()
	for _, name := range slices.Sorted(maps.Keys(unwanted)) {
		_, wanted := np.seen.Want.BIOS[name]
		if _, ours := np.seen.Record.BIOS.Staged[name]; ours && (!wanted || len(np.find(ActStageBIOS)) == 0) {
			np.note("its next start applies %s=%s, which rackhand staged before the inventory took it back. "+
				"To undo that, give hardware.bios the value to keep, and: rackhand apply", name, unwanted[name])
		}
	}
}

// biosComesFirst reports whether an unfinished change may be why the node's system is not up,
// so that it must be put right through the BMC alone.
func biosComesFirst(np *nodePlan, p *pass) bool {
	return p != nil && p.bios && np.seen.Record.BIOS.Unclosed() && !np.reachable()
}

// planBIOSRestart applies the staged settings to a node that is out of service, and waits for its system.
func planBIOSRestart(np *nodePlan) {
	np.markOut(planApplyBIOS(np, Disruptive))
	if np.seen.Want.SSH {
		np.loggedIn = np.add(ActConnect, Safe, "wait for SSH, and check the machine", Binding{})
	}
}

// planBIOSBeforeBuild sets the BIOS of a node whose workflow is about to begin, and reports whether it has to.
func planBIOSBeforeBuild(np *nodePlan) bool {
	if problem := whyNoBIOS(np); problem != nil {
		np.refuse("its BIOS settings can't be checked: %s", problem.Reason)
	}
	if !owesBIOS(np) {
		return false
	}
	risk := Disruptive
	if np.seen.Seen.Power == fleet.PowerOff {
		risk = Safe
	}
	planStageBIOS(np, risk)
	planApplyBIOS(np, risk)
	return true
}
