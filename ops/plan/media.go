package plan

import "github.com/rackhand/rackhand/inventory"

func bootsFromMedia(np *nodePlan) bool { return np.node.Boot.Via == inventory.ViaMedia }

// bootSource is where the node gets the in-memory system from.
func bootSource(np *nodePlan) string {
	if bootsFromMedia(np) {
		return "from virtual media"
	}
	return "from the network"
}

// planLeftoverMedia sees to a CD that a run has left in the node's BMC. It comes after all else has been planned, so
// that it changes nothing about the node's other steps.
func planLeftoverMedia(np *nodePlan) {
	if np.node == nil || np.seen == nil || np.seen.Record.Media == "" || np.seen.Holder != nil {
		return
	}
	const left = "an earlier run may have left its CD in the BMC's virtual drive"
	// Another machine's BMC would show no such CD, and that would pass for an eject.
	reachable := np.seen.Seen.BMC.OK && np.seen.WrongMachine == ""
	switch req := np.b.req; {
	case req.Verb == Forget && !np.node.Absent && np.node.BMC != nil:
		np.refuse("%s, and only its record knows that CD. To eject it first: rackhand apply %s. "+
			"If the machine is gone, take it out of the inventory, and forget it then", left, np.name)
	case reachable && len(np.steps) > 0:
		np.steps[0].Binding.Ejects = true
		np.note("%s; it is ejected first", left)
	case reachable && req.Verb == Apply && req.Unattended == nil && !np.b.dropped(np.name):
		np.doing = ""
		np.add(ActEject, Safe, "eject the CD that an earlier run left in its BMC's virtual drive", Binding{})
	default:
		np.note("%s. To eject it: rackhand apply %s", left, theseNodes)
	}
}
