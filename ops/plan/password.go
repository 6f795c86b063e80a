package plan

import (
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// planPassword takes a node's BMC from bmc.previous_password to bmc.password.
func planPassword(np *nodePlan) {
	if !requireBMC(np) {
		return
	}
	np.needBMC()
	summary := "change the BMC's password"
	switch account := np.seen.Seen.Account; {
	case account == nil: // it was not asked, or is refused already
	case account.Unfit != "":
		np.refuse("%s", account.Unfit)
	case account.Changed && account.MustChange:
		np.refuse("its BMC demands a change of the password that is in bmc.password. " +
			"Move that to bmc.previous_password, and choose a new one")
	case account.Changed && (account.Last == nil || !account.Last.Pending):
		np.note("the BMC has the new password already")
		return
	case account.Changed:
		np.add(ActPassword, Disruptive, "prove the BMC's new password, which an interrupted run set", Binding{})
		return
	case account.MustChange && !np.seen.Seen.BMC.OK:
		summary += ", as its first login demands (identity unverified until then)"
		if pin := np.seen.Record.Identity; pin != (fleet.Identity{}) && np.seen.Record.Phase != fleet.PhaseRetired {
			np.guard(GuardIdentity,
				"it was pinned as %s, but its BMC won't say which machine it is until its password is changed", pin)
		}
	case account.MustChange:
		summary += ", as its first login demands"
	}
	np.add(ActPassword, Disruptive, summary, Binding{})
}

func accountName(n *inventory.Node) string { return fleet.AccountName(n.BMC.Address, n.BMC.User) }

// linkPasswords leaves one step for each account, and has the others wait for a canary.
func (b *builder) linkPasswords() {
	if b.req.Verb != BMCPassword {
		return
	}
	// A run elsewhere may need to log in again, with the password that it has read.
	busy := map[string]string{}
	for _, n := range b.inv.Nodes {
		if n.BMC != nil && b.snap.Node(n.Name).Holder != nil {
			busy[accountName(n)] = n.Name
		}
	}
	var canary *nodePlan
	changedBy := map[string]string{}
	for _, np := range b.nodes {
		if len(np.steps) == 0 {
			continue
		}
		name, account := accountName(np.node), np.seen.Seen.Account
		if other := busy[name]; other != "" && np.seen.Holder == nil {
			np.refuse("it shares its BMC's account with %s, which a run is working on; wait for that", other)
		}
		if first := changedBy[name]; first != "" {
			np.steps = nil
			np.note("the BMC's account is also that of %s, and is changed once", first)
			continue
		}
		changedBy[name] = np.name
		switch {
		case account != nil && account.Changed: // it changes nothing, and so shows nothing
		case canary == nil:
			canary = np
		default:
			np.last().after(canary.last())
			if !canary.canary {
				canary.canary = true
				canary.note("canary: the others are changed only once its new password has been proved")
			}
		}
	}
}
