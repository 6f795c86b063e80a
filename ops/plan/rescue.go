package plan

import "github.com/rackhand/rackhand/ops/fleet"

func rescueGoal(np *nodePlan) goal {
	record := np.seen.Record
	rescued := record.Hold(fleet.HoldRescue) != nil
	switch ends := np.b.req.Argument == "end"; {
	case !ends && np.b.req.Bulk() && heldFromSelectors(np):
		noteHold(np)
	case !ends:
		return goal{plan: planRescue, leaves: fleet.HoldRescue}
	case !rescued:
		np.note("not being rescued")
	case len(record.Holds) == 1 && record.Phase == fleet.PhaseProvisioned:
		return bringUpGoal(np, false)
	default:
		return goal{plan: planEndRescueAndStayOut}
	}
	return goal{}
}

// planRescue takes the node out of service as far as it can be reached, and boots the in-memory system.
// It stays a member of its cluster, since its disks stay as they are.
func planRescue(np *nodePlan) {
	hold, profile := np.seen.Record.Hold(fleet.HoldRescue), discoveryProfile(np.b.inv)
	switch {
	case hold != nil && !hold.Pending && np.seen.Seen.InInstaller:
		if !planNewReason(np, hold) {
			np.note("in the in-memory system already. For a shell: rackhand ssh %s", theseNodes)
		}
		return
	case np.node.Address == "":
		np.refuse("it has no address")
	case profile == "":
		np.refuse("a rescue %s", needsInstaller)
	case np.seen.Seen.Unusable[profile] != "":
		np.refuse("%s", np.seen.Seen.Unusable[profile])
	}
	refuseThroughJump(np)
	np.needBMC()
	np.doing = fleet.Leaving
	np.add(ActHold, Disruptive, "record the rescue, so that apply leaves it alone", Binding{Hold: fleet.HoldRescue})
	planLeavePools(np)
	planDrainIfPossible(np)
	guardUnknownVote(np)
	bind := Binding{Subject: profile, Settles: fleet.HoldRescue}
	for _, p := range np.places() {
		if p.Member.Votes() {
			bind.Clusters = append(bind.Clusters, p.Cluster.Name)
		}
	}
	summary := "boot " + profile + " " + bootSource(np) + "; no disk is written" + np.unverified()
	if np.seen.Seen.Power != fleet.PowerOff && np.node.BMC != nil {
		summary = "shut down, cutting the power if it doesn't, and " + summary
	}
	if s := np.markOut(np.add(ActRescue, Disruptive, summary, bind)); len(bind.Clusters) > 0 {
		s.Exclusive = "cluster/" + bind.Clusters[0]
	}
	np.note("rackhand ssh then gives a shell on it. To bring it back: rackhand rescue %s --end", theseNodes)
}

// planDrainIfPossible leaves out a drain that needs a login which doesn't work, or a cluster that is silent:
// those are when a rescue is needed.
func planDrainIfPossible(np *nodePlan) {
	for _, p := range np.places() {
		traits := np.b.traits(p.Cluster.Name)
		silent := !p.Cluster.Answered && !np.b.req.Offline
		if traits.CanDrain && !dead(p) && (silent || !traits.DrainsByAPI && !np.reachable()) {
			np.note("its work can't be moved to the rest of %s first", p.Cluster.Name)
			return
		}
	}
	planDrain(np, true)
}

// strandedInMemory reports whether the node needs a boot from its disk before its own system can answer.
func strandedInMemory(np *nodePlan) bool {
	record, seen := np.seen.Record, np.seen.Seen
	if np.poweredOff || seen.Power == fleet.PowerOff || np.reachable() || len(np.find(ActEndRescue)) > 0 {
		return false
	}
	return record.Hold(fleet.HoldRescue) != nil || seen.InInstaller && record.Phase == fleet.PhaseProvisioned
}

func planEndRescue(np *nodePlan) {
	np.needBMC()
	np.add(ActEndRescue, Disruptive, "leave the in-memory system, and boot from disk", Binding{})
}

// planEndRescueAndStayOut is for a node that has other holds too, or was never built.
func planEndRescueAndStayOut(np *nodePlan) {
	record := np.seen.Record
	np.doing = fleet.Joining
	if strandedInMemory(np) {
		planEndRescue(np)
		if record.Phase == fleet.PhaseProvisioned && np.seen.Want.SSH {
			np.add(ActConnect, Safe, "wait for SSH, and check the machine", Binding{})
		}
	}
	np.add(ActRelease, Safe, "lift the hold of its rescue", Binding{Subject: string(fleet.HoldRescue)})
	if len(record.Holds) > 1 {
		np.note("it was held before, and stays held. To bring back: rackhand join %s", theseNodes)
	}
}
