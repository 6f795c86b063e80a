package plan

import "strings"

// planBMCReset restarts the BMC, and leaves the machine running.
func planBMCReset(np *nodePlan) {
	if !requireBMC(np) {
		return
	}
	summary := "restart its BMC, and see it go and come back; the machine keeps running"
	switch p := np.seen.Seen.BMC.Problem; {
	case np.b.req.Argument == "in-band":
		summary = "have the host " + summary
		needHostForBMC(np)
	case p != nil && !p.Lasting && np.node.Address != "":
		np.refuse("%s. If it hangs: rackhand bmc reset %s --in-band", p.Reason, np.name)
	default:
		np.needBMC()
	}
	// The systems of an enclosure share a BMC, which one of them must not be told to restart while it is away.
	_, address, _ := strings.Cut(np.node.BMC.Address, "://")
	host, system, _ := strings.Cut(address, "/")
	if system != "" {
		np.note("any other system behind the same BMC is without it meanwhile")
	}
	np.add(ActResetBMC, Disruptive, summary, Binding{Subject: np.b.req.Argument}).Exclusive = "bmc/" + host
}

func needHostForBMC(np *nodePlan) {
	if np.node.Address == "" {
		np.refuse("it has no address, which --in-band needs")
		return
	}
	np.needSSH()
	if np.seen.Want.SSH && !np.reachable() {
		np.refuse("it doesn't answer over SSH, which --in-band needs")
	}
}
