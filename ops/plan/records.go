package plan

import (
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

func planForget(np *nodePlan) {
	if np.seen != nil && !np.seen.Record.Exists() {
		np.note("has no record")
		return
	}
	// A cluster's record goes with that of its last member.
	var bind Binding
	for _, c := range np.b.snap.Clusters {
		if c.Record == nil {
			continue
		}
		creating := c.Record.Founder == np.name && c.Record.ID == ""
		listed := np.seen != nil && np.seen.Place(c.Name) != nil
		if creating || listed || isRecordedMember(np, c.Name) {
			bind.Clusters = append(bind.Clusters, c.Name)
		}
	}
	switch {
	case np.seen == nil:
	case slices.ContainsFunc(np.places(), func(p fleet.Place) bool { return p.Cluster.Answered }):
		np.note("still a member of its cluster, and so unmanaged afterwards")
	case len(np.places()) > 0:
		np.note("its cluster doesn't answer. Forgetting all its members forgets the cluster too, and the next apply then builds them as new")
	case !np.node.Absent:
		np.note("still in the inventory, so the next apply builds it as new")
	}
	np.add(ActForget, Safe, "drop its record; the machine is not touched", bind)
}

func isRecordedMember(np *nodePlan, cluster string) bool {
	seat := np.b.snap.Record(np.name).Seat
	return seat != nil && !seat.Left && seat.Cluster == cluster
}

func planTrust(np *nodePlan) {
	if np.b.req.TrustsBMC() {
		planTrustBMC(np)
		return
	}
	switch offer := np.seen.Seen.Offer; {
	case np.node.Address == "" && np.b.req.Bulk():
	case np.node.Address == "":
		np.refuse("it has no address")
	case np.seen.Record.Hold(fleet.HoldRescue) != nil && !offer.Known:
		leaveOut(np, "it is being rescued, so the host key that it shows is not its own")
	case offer.Key == "" && np.seen.Seen.SSH.Problem != nil:
		np.refuse("%s", np.seen.Seen.SSH.Problem.Reason)
	case offer.Key == "":
		np.refuse("its host key was not read")
	case offer.Known:
		np.note("its host key is already pinned")
	case offer.Changed:
		if np.seen.WrongHost {
			np.needIdentity()
		}
		np.add(ActTrust, Disruptive, "REPLACE its pinned host key with "+offer.Fingerprint, Binding{Subject: offer.Key})
	default:
		np.add(ActTrust, Safe, "pin its host key, "+offer.Fingerprint, Binding{Subject: offer.Key})
	}
}

// maxNote keeps a note to what a table can show.
const maxNote = 1000

func planNote(np *nodePlan) {
	switch {
	case np.b.req.Argument != "clear":
		np.add(ActNote, Safe, "note: "+fleet.Clean(np.b.req.Operand), Binding{Subject: fleet.Clean(np.b.req.Operand)})
	case np.seen.Record.Note == nil:
		np.note("has no note")
	default:
		np.add(ActNote, Safe, "remove its note", Binding{})
	}
}
