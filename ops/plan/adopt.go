package plan

import (
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// planAdopt takes a node over as it is. Nothing that runs on it is changed.
func planAdopt(np *nodePlan) {
	seen, record := np.seen.Seen, np.seen.Record
	clusters, unrecorded := clustersToPin(np)
	bind := Binding{Clusters: clusters}
	summary := "take it over as it is"
	running := seen.SSH.OK || !np.seen.Want.SSH && seen.Power == fleet.PowerOn || np.b.req.Offline
	for _, p := range np.seen.Places {
		if p.Cluster.Answered {
			summary, running = summary+", as a member of "+p.Cluster.Name, true
		}
	}
	managed := record.Phase != fleet.PhaseNew && np.seen.State != fleet.Unmanaged
	newAddress := record.Address != "" && !fleet.SameHost(record.Address, np.seen.Want.Address)
	moved := newAddress || record.BMC != "" && record.BMC != np.seen.Want.BMC
	switch {
	case np.renamed():
		summary = "give it the record of " + np.seen.RecordedAs + ", its former name"
		planRecordMove(np, &bind)
	case managed && np.seen.WrongMachine != "":
		summary = "pin the machine that is there now, " + seen.Identity.String()
		if np.b.req.Bulk() {
			np.refuse("%s; to pin the new machine, name it: rackhand adopt %s", np.seen.WrongMachine, np.name)
		}
	case managed && !unrecorded && moved && running:
		summary = "record its new address"
	case managed && !unrecorded:
		np.note("already managed")
		return
	case !running && np.b.req.Bulk():
		np.note("not running, so it is not taken over, and apply would treat it as new. To keep its system: power it on, and adopt again")
		return
	case !running && seen.Power == fleet.PowerOff:
		np.refuse("it is off; first: rackhand power on %s", np.name)
	case !running && seen.SSH.Problem != nil:
		np.refuse("%s", seen.SSH.Problem.Reason)
	case !running:
		np.refuse("it is not running, so there is nothing to take over")
	}
	if p := seen.SSH.Problem; p != nil && p.Lasting && !np.renamed() {
		np.refuse("%s", p.Reason)
	}
	if mark := seen.Host.Mark; mark != "" && mark != np.b.snap.StoreID {
		np.note("another store manages it, and loses it. That store's holds and unfinished steps are not carried over")
	}
	guardAdoptedMachine(np)
	if c := np.b.snap.Cluster(np.seen.Want.Cluster); c != nil && !np.renamed() {
		guardAdoptedCluster(np, c)
	}
	np.add(ActAdopt, Safe, summary+np.unverified(), bind)
}

// clustersToPin lists the clusters whose records adopting the node writes, and reports whether that changes anything.
func clustersToPin(np *nodePlan) (names []string, unrecorded bool) {
	seat := np.seen.Record.Seat
	for _, p := range np.seen.Places {
		c := p.Cluster
		switch {
		case c.Answered:
			seated := seat != nil && (seat.Cluster == c.Name || np.b.isStacked(seat.Cluster, c.Name))
			names, unrecorded = append(names, c.Name), unrecorded || !pinned(c) || !seated
		case np.b.renamedTo(c) != "":
			names, unrecorded = append(names, c.Name), true
		}
	}
	return names, unrecorded
}

func pinned(c *fleet.Cluster) bool { return c.Record != nil && c.Record.ID != "" }

// renamedTo is the name under which a cluster that is only on record now answers, if any.
func (fv *fleetView) renamedTo(old *fleet.Cluster) string {
	for _, c := range fv.snap.Clusters {
		if fv.inv.Clusters[old.Name] == nil && c.Answered && (c.ID == old.Record.ID || fv.renamedScript(old, c)) {
			return c.Name
		}
	}
	return ""
}

// renamed reports whether the node's machine is on record under another name.
func (np *nodePlan) renamed() bool { return isRenamed(np.seen) }

func isRenamed(n *fleet.Node) bool { return n.RecordedAs != "" && n.WrongMachine == "" }

// renamedNodes lists the nodes whose machine is on record under that name.
func (fv *fleetView) renamedNodes(former string) []string {
	if fv.newNames == nil {
		fv.newNames = map[string][]string{}
		for _, n := range fv.snap.Nodes {
			if isRenamed(n) {
				fv.newNames[n.RecordedAs] = append(fv.newNames[n.RecordedAs], n.Name)
			}
		}
	}
	return fv.newNames[former]
}

// planRecordMove moves a renamed node's record, with its holds and its progress, to its new name.
func planRecordMove(np *nodePlan, bind *Binding) {
	former := np.b.snap.Record(np.seen.RecordedAs)
	bind.Subject = former.Name
	if names := np.b.renamedNodes(former.Name); len(names) > 1 {
		np.refuse("each of %s has the address or the BMC of %s; correct the inventory, or: rackhand forget %[2]s",
			fleet.Fold(names), former.Name)
	}
	if _, differ := np.seen.Seen.Identity.Compare(former.Identity); differ {
		np.guard(GuardIdentity,
			"it has the address of %[1]s, which was pinned as %[2]s, but is %[3]s. If it is another machine: rackhand forget %[1]s",
			former.Name, former.Identity, np.seen.Seen.Identity)
	}
	for _, c := range np.b.snap.Clusters {
		if c.Record != nil && !pinned(c) && c.Record.Founder == former.Name && !slices.Contains(bind.Clusters, c.Name) {
			bind.Clusters = append(bind.Clusters, c.Name)
		}
	}
}

// guardAdoptedMachine keeps one machine from getting two records, and a record from going to another machine.
func guardAdoptedMachine(np *nodePlan) {
	seen := np.seen.Seen
	agree, differ := seen.Identity.Compare(seen.Host.Identity)
	renamedTo := np.b.renamedNodes(np.name)
	switch {
	case np.seen.WrongSerial() != "":
		np.guard(GuardIdentity, "%s; correct the inventory", np.seen.WrongSerial())
	case len(renamedTo) > 0:
		np.refuse("its record is that of the machine that is now called %[1]s; first: rackhand adopt %[1]s",
			renamedTo[0])
	case differ && !agree:
		np.guard(GuardIdentity, "its BMC is %s, but its host is %s; correct the inventory",
			seen.Identity, seen.Host.Identity)
	case np.seen.RecordedAs == "" || np.renamed():
	case agree && !np.seen.WrongHost && np.seen.Record.Phase != fleet.PhaseNew:
		// Its own system runs on that board, which has been moved from the other node.
	default:
		np.guard(GuardIdentity, "%s; correct the inventory. If %s has moved or is gone, first adopt or forget it. "+
			"To swap two names, rename one node at a time, by way of an unused name",
			np.seen.WrongMachine, np.seen.RecordedAs)
	}
}

// guardAdoptedCluster keeps the cluster that answers from being preferred to a larger one on its other nodes,
// whose data the next apply would then set aside.
func guardAdoptedCluster(np *nodePlan, c *fleet.Cluster) {
	if !c.Answered || np.b.onlyJoins(c.Name) {
		if c.Record == nil && !c.Answered && np.seen.Seen.Data {
			np.note("holds data of cluster %s, which doesn't answer; start that by hand, and adopt again", c.Name)
		}
		return
	}
	var voters []string
	onlyBootstrap := true
	for _, m := range c.Members {
		if n := np.b.inv.Node(m.Node); m.Votes() {
			voters, onlyBootstrap = append(voters, m.Label()), onlyBootstrap && n != nil && n.Bootstrap
		}
	}
	rivals, unseen := np.b.votersOutside(c)
	switch {
	case len(rivals) > 0 && len(rivals) >= len(voters):
		np.guard(GuardQuorum, "%[1]s answers from %[2]s alone, while %[3]s, outside it, may hold the real one. To keep theirs: stop %[4]s on %[2]s, "+
			"rackhand forget %[2]s, start it on %[3]s, and adopt again", c.Name,
			fleet.Fold(voters), fleet.Fold(rivals), np.b.traits(c.Name).Service)
	case pinned(c) || len(unseen) == 0 || len(rivals)+len(unseen) < len(voters):
	case onlyBootstrap:
		np.guard(GuardQuorum,
			"%s answers from a bootstrap node alone, and %[2]s may hold the real one; first power %[2]s on",
			c.Name, fleet.Fold(unseen))
	default:
		np.b.warn("this pins cluster %s as it runs on %s. %s could not be checked, and may hold a larger one",
			c.Name, fleet.Fold(voters), fleet.Fold(unseen))
	}
}

// votersOutside lists the inventory's voters that never joined the cluster that answers: those that hold data,
// and those not reached.
func (fv *fleetView) votersOutside(c *fleet.Cluster) (withData, unseen []string) {
	for _, n := range fv.inv.Nodes {
		if n.Cluster == nil || n.Cluster.Name != c.Name || n.Member.Role == inventory.Worker {
			continue
		}
		switch seen := fv.snap.Node(n.Name); {
		case seen.Place(c.Name) != nil, seen.Record.Seat != nil, seen.Record.Phase == fleet.PhaseRetired:
		case seen.Seen.Data || seen.Seen.Serves != "":
			withData = append(withData, n.Name)
		case !seen.Seen.SSH.OK && !n.Absent && !n.Bootstrap:
			unseen = append(unseen, n.Name)
		}
	}
	return withData, unseen
}
