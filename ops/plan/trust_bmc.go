package plan

import (
	"strings"

	"github.com/rackhand/rackhand/inventory"
)

// TrustsBMC reports whether the request is trust --bmc.
func (r Request) TrustsBMC() bool { return r.Verb == Trust && r.Argument == "bmc" }

func planTrustBMC(np *nodePlan) {
	b, shown, pin := np.node.BMC, np.seen.Seen.Certificate, np.seen.Record.BMCPin
	hasTLS := b != nil && strings.HasPrefix(b.Address, "redfish://")
	what := shown.Fingerprint
	if shown.Subject != "" {
		what += " (" + shown.Subject + ")"
	}
	known := shown.Pinned == shown.Fingerprint
	bind := Binding{Subject: shown.Fingerprint}
	switch {
	case b == nil && !np.b.req.Bulk():
		np.refuse("it has no BMC")
	case b == nil:
	case !hasTLS:
		np.note("its BMC is not reached by redfish://, so there is no certificate to pin")
	case certificateKey(b) != "":
		np.note("bmc.%s in the inventory decides which certificate is accepted; to pin one, remove that key",
			certificateKey(b))
	case shown.Problem != nil:
		np.refuse("%s", shown.Problem.Reason)
	case shown.Fingerprint == "":
		np.refuse("its BMC's certificate was not read")
	case known && (np.renamed() || pin.Fingerprint == shown.Fingerprint && pin.Host == shown.Host):
		np.note("its BMC's certificate is already pinned")
	case shown.Pinned == "" && shown.Signed:
		np.note("the system's authorities vouch for its BMC's certificate, so it needs no pin")
	case np.renamed(): // a record of its own would be lost when adopt moves the old one here
		np.refuse("it is on record as %s. If it was renamed, first: rackhand adopt %s", np.seen.RecordedAs, np.name)
	case shown.Pinned != "" && !known:
		np.add(ActTrustBMC, Disruptive, "REPLACE its BMC's pinned certificate with "+what, bind)
	default:
		np.add(ActTrustBMC, Safe, "pin its BMC's certificate, "+what, bind)
	}
}

// certificateKey names the inventory's key that says how the certificate is checked, if there is one.
func certificateKey(b *inventory.BMC) string {
	switch {
	case b.CA != "":
		return "ca"
	case b.Fingerprint != "":
		return "fingerprint"
	case b.Insecure:
		return "insecure"
	}
	return ""
}
