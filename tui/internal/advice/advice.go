// Package advice works out what would help a node or a cluster. It has rules for what is worth trying, and puts each
// change to the planner, which drops it if it would be refused or would do nothing.
package advice

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
	"github.com/rackhand/rackhand/tui/internal/overview"
)

// An Offer is one thing that would help.
type Offer struct {
	// Action is the console's name for it. It is empty for something that only a person can do.
	Action string
	Why    string
	// Warning says what it would destroy, if anything.
	Warning string
	// Key is for the console to fill in.
	Key string
}

// changes are the requests behind the actions that the planner can judge by a snapshot. It can't judge trust, for
// which a plan first fetches the key.
var changes = map[string]plan.Request{
	"apply": {Verb: plan.Apply}, "retry": {Verb: plan.Retry}, "provision": {Verb: plan.Provision},
	"join": {Verb: plan.Join}, "drain": {Verb: plan.Drain}, "reboot": {Verb: plan.Reboot}, "adopt": {Verb: plan.Adopt},
	"power on": {Verb: plan.PowerOn}, "power cycle": {Verb: plan.PowerCycle},
	"rescue": {Verb: plan.Rescue}, "rescue --end": {Verb: plan.Rescue, Argument: "end"},
	"bmc reset": {Verb: plan.BMCReset}, "bmc reset --in-band": {Verb: plan.BMCReset, Argument: "in-band"},
	"events ack": {Verb: plan.Events, Argument: "ack"},
}

// Request is what an offer's action would ask for on that node, if it is a change that the planner has judged.
func Request(action, node string) (req plan.Request, ok bool) {
	req, ok = changes[action]
	req.Select.Names = []string{node}
	return req, ok
}

// Vet returns the offers that would do something, each with its warning.
func Vet(inv *inventory.Inventory, snap *fleet.Snapshot, node string, offers []Offer) (kept []Offer) {
	for _, o := range offers {
		if req, ok := Request(o.Action, node); ok {
			p, err := plan.Make(inv, snap, req)
			if err != nil || len(p.Refusals) > 0 || len(p.Steps) == 0 {
				continue
			}
			o.Warning = warning(p)
		}
		kept = append(kept, o)
	}
	return kept
}

func warning(p *plan.Plan) string {
	erases := func(s plan.Step) bool {
		return s.Risk == plan.Destructive && (s.Binding.Erases != "" || s.Action == plan.ActNetboot)
	}
	switch {
	case slices.ContainsFunc(p.Steps, erases):
		return "ERASES its disk"
	case p.Risk() == plan.Destructive:
		return "DESTRUCTIVE"
	}
	return ""
}

// ForNode lists what is worth trying, the likeliest first. It is quick, and has not been vetted.
func ForNode(snap *fleet.Snapshot, all *overview.Overview, n *fleet.Node, def *inventory.Node) []Offer {
	if n.Holder != nil || overview.Shown(n) == overview.Unchecked {
		return nil
	}
	l := &list{n: n, def: def}
	if rescue := n.Record.Hold(fleet.HoldRescue); rescue != nil {
		l.forRescue(rescue)
	}
	l.forNamedCommand()
	l.forState()
	l.forHost()
	l.forBMC()
	for i, c := range snap.Clusters {
		if n.Place(c.Name) != nil && LostQuorum(all.Clusters[i]) {
			l.add("clusters", c.Name+" is down: see the ways back")
		}
	}
	l.forAlerts()
	l.forDrift(snap)
	return l.offers
}

// A list gathers one node's offers.
type list struct {
	n      *fleet.Node
	def    *inventory.Node
	offers []Offer
}

func (l *list) add(action, why string) {
	if action == "" || !slices.ContainsFunc(l.offers, func(o Offer) bool { return o.Action == action }) {
		l.offers = append(l.offers, Offer{Action: action, Why: why})
	}
}

func (l *list) bmcAnswers() bool { return l.def.BMC != nil && l.n.Seen.BMC.OK }

func (l *list) addConsole(why string) {
	if l.bmcAnswers() && (strings.HasPrefix(l.def.BMC.Address, "ipmi") || l.def.BMC.Console != "") {
		l.add("console", why)
	}
}

func (l *list) addEvents(why string) {
	if l.bmcAnswers() {
		l.add("events", why)
	}
}

// addLogin is for a problem that lasts. A rejected login is not repeated unasked, lest it lock the account.
func (l *list) addLogin() {
	l.add("edit", "correct its login or address in the inventory")
	l.add("plan", "try it once more, after a fix elsewhere")
}

func (l *list) forRescue(hold *fleet.Hold) {
	if !hold.Pending && l.n.Seen.InInstaller {
		l.add("ssh", "open a shell in its in-memory Linux")
	} else {
		l.add("rescue", "boot the in-memory Linux again, which doesn't answer")
		l.addConsole("see its screen")
	}
	l.add("rescue --end", "boot from disk, and end the rescue")
}

// forNamedCommand gives a key to the command that a reason itself advises.
func (l *list) forNamedCommand() {
	reasons := l.n.Reason
	if p := l.n.Seen.BMC.Problem; p != nil {
		reasons += " " + p.Reason
	}
	for _, o := range []Offer{
		{Action: "trust", Why: "show its SSH host key, and pin it"},
		{Action: "trust --bmc", Why: "show its BMC's certificate, and pin it"},
		{Action: "adopt", Why: "take it over as it is"},
		{Action: "provision", Why: "build it again from the start"},
	} {
		if strings.Contains(reasons, "rackhand "+o.Action+" "+l.n.Name) {
			l.add(o.Action, o.Why)
		}
	}
}

func (l *list) forState() {
	n, r := l.n, &l.n.Record
	switch {
	case n.State == fleet.Error && r.Fault != nil:
		l.add("logs", "read the output of the step that failed")
		l.add("retry", "go on from that step, once the cause is fixed")
	case n.State == fleet.Error && len(l.offers) == 0:
		l.addLogin()
	case n.State == fleet.Error:
	case n.State == fleet.Interrupted:
		l.add("retry", "go on from the step at which it stopped")
	case n.State == fleet.Unmanaged:
		l.add("adopt", "take it over as it is")
	case r.Hold(fleet.HoldRescue) != nil:
	case l.def.Absent && n.State != fleet.Leaving, l.def.Bootstrap && n.State == fleet.Retired:
	case n.State == fleet.Retired:
		l.add("provision", "build it again")
	case n.State == fleet.Held && len(r.Holds) == 1 && r.Hold(fleet.HoldOff) != nil:
		l.add("power on", "bring it back")
	case n.State == fleet.Held:
		l.add("join", "bring it back into service")
	case n.State == fleet.New:
		l.add("apply", "build it")
	case n.State == fleet.Unhealthy && n.Seen.Power == fleet.PowerOff:
		l.add("power on", "start it")
		l.addEvents("see whether its BMC logged why it went off")
	case n.State == fleet.Unhealthy && !l.owesWork():
	case n.State != fleet.Ready:
		l.add("apply", "finish the job")
	}
}

// owesWork tells an unhealthy node that apply would work on from one that it could only wait for.
func (l *list) owesWork() bool {
	r := &l.n.Record
	leftOut := l.n.Membership == fleet.MemberMissing ||
		slices.ContainsFunc(r.Pools, func(pool string) bool { return !slices.Contains(l.n.Pools, pool) })
	unfinished := r.Fault != nil || r.Drained != "" || r.Task.Unclosed() || r.Configure.Unclosed() || r.BIOS.Unclosed()
	return l.n.Seen.SSH.Problem == nil && (leftOut || unfinished)
}

// forHost is for a machine that is on, and whose system is silent or unwell.
func (l *list) forHost() {
	seen, r := &l.n.Seen, &l.n.Record
	expected := r.Phase == fleet.PhaseProvisioned || r.Fault != nil
	if !expected || seen.Power == fleet.PowerOff || seen.InInstaller || r.Hold(fleet.HoldRescue) != nil ||
		r.Hold(fleet.HoldOff) != nil || r.Phase == fleet.PhaseRetired {
		return
	}
	failing := slices.ContainsFunc(seen.Checks, func(c fleet.Check) bool { return !c.OK })
	switch p := seen.SSH.Problem; {
	case p != nil && !p.Lasting && l.bmcAnswers():
		l.addConsole("see its screen")
		l.addEvents("see what its BMC has logged")
		l.add("power cycle", "restart it, with no drain")
		l.add("rescue", "boot the in-memory Linux; writes no disk")
	case p != nil && !p.Lasting && l.def.BMC == nil:
		l.add("", "It has no BMC, so someone must look at the machine.")
	case seen.SSH.OK && failing && l.n.State == fleet.Unhealthy:
		l.add("ssh", "look into the failing check")
		l.add("reboot", "drain it, restart it and bring it back")
	}
}

func (l *list) forBMC() {
	seen := &l.n.Seen
	switch p := seen.BMC.Problem; {
	case p != nil && p.Lasting && len(l.offers) == 0:
		l.addLogin()
	case p != nil && p.Lasting:
	case p != nil && seen.SSH.OK:
		l.add("bmc reset --in-band", "restart the BMC from its host, which keeps running")
	case p != nil:
		l.add("", "Its BMC doesn't answer, so rackhand can't reach it. Check its power and its cables.")
	case l.bmcAnswers() && l.n.Hardware != nil && l.n.Hardware.Problem != nil && !l.n.Hardware.Problem.Lasting:
		l.add("bmc reset", "restart the BMC, whose sensors can't be read")
	}
}

func (l *list) forAlerts() {
	h := l.n.Hardware
	if h == nil || len(h.Alerts) == 0 {
		return
	}
	// A degraded mirror is the host's alert. The BMC hasn't logged it, and it can't be silenced.
	fromBMC := slices.ContainsFunc(h.Alerts, func(alert string) bool { return alert != l.n.Seen.Host.Degraded })
	if fromBMC {
		l.addEvents("see what its BMC has logged")
	}
	if l.n.State == fleet.Ready {
		l.add("drain", "take it out of service for the repair")
	}
	if fromBMC {
		l.add("events ack", "silence these alerts, for everyone")
	}
}

func (l *list) forDrift(snap *fleet.Snapshot) {
	n := l.n
	if n.State != fleet.Ready {
		return
	}
	switch {
	case n.Drifts(fleet.DriftConfigure):
		l.add("apply", "see what will change, and run the configure steps")
	case n.Drifts(fleet.DriftBIOS):
		l.add("apply", "set its BIOS, which takes a restart")
	case overview.Misplaced(snap, n) != "":
		l.add("apply", "put its pools right")
	}
	if n.Drifts(fleet.DriftFirmware) {
		l.add("", "rackhand flashes no firmware. A task (:run) can run the vendor's tool.")
	}
	if n.Outdated {
		l.add("provision", "build it again by the new workflow")
	}
}
