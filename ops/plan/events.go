package plan

import "strings"

func planEvents(np *nodePlan) {
	if !requireBMC(np) {
		return
	}
	np.needBMC()
	switch np.b.req.Argument {
	case "clear":
		np.add(ActClearEvents, Disruptive, "save its BMC's event log in the store, and then clear it", Binding{})
	case "ack":
		planAck(np)
	default:
		np.refuse("events takes --clear or --ack")
	}
}

func planAck(np *nodePlan) {
	switch h := np.seen.Hardware; {
	case h == nil:
		np.note("its alerts are known only from its BMC")
	case h.Problem != nil:
		np.refuse("%s", h.Problem.Reason)
	case len(h.Alerts) == 0:
		np.note("has no alert to acknowledge")
	default:
		// With this subject, an alert that comes after the confirmation makes the plan stale.
		np.add(ActAck, Safe, "acknowledge "+strings.Join(h.Alerts, "; "), Binding{Subject: h.AlertsKey()})
	}
}
