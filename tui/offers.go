package tui

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
	"github.com/rackhand/rackhand/tui/internal/advice"
)

// offerKeys are for the actions that have a key only where they are offered. Each keeps its own, so that a list that
// changes under the operator's hand can't give a key another meaning.
var offerKeys = []struct {
	key, help string
	actions   []string
}{
	{"u", "power on", []string{"power on"}},
	{"z", "cycle the power", []string{"power cycle"}},
	{"Z", "restart the BMC, from its host if it hangs", []string{"bmc reset", "bmc reset --in-band"}},
	{"i", "boot the in-memory Linux", []string{"rescue"}},
	{"I", "end the rescue", []string{"rescue --end"}},
	{"K", "silence the present alerts", []string{"events ack"}},
	{"T", "show the host key or the BMC's certificate, and pin it", []string{"trust", "trust --bmc"}},
	{"A", "adopt", []string{"adopt"}},
	{"V", "provision", []string{"provision"}},
}

func offerActions() (all []action) {
	for _, k := range offerKeys {
		all = append(all, action{
			keys: keys(k.key), modes: browsing, alone: true, help: k.help,
			disabled: func(m *model) string {
				return textIf(m.adviser.withKey(m, k.key) == "", "That key works where a node's details offer it.")
			},
			do: func(m *model) { takeOffer(m, m.adviser.withKey(m, k.key)) },
		})
	}
	return all
}

func takeOffer(m *model, name string) {
	req, judged := advice.Request(name, m.adviser.node.Name)
	if !judged {
		req.Verb, req.Argument = plan.Trust, textIf(name == "trust --bmc", "bmc")
	}
	m.request(req, true)
}

// An adviser has the offers for the node in sight. The planner takes longer in a larger fleet, so it is asked in the
// background, and until it has answered a node keeps the offers that it had.
type adviser struct {
	node   *fleet.Node // as it was when the offers were made
	offers []advice.Offer
	busy   bool
}

// advised is the node whose offers may show, or "". Beside marks none do, since most keys would take those instead.
func advised(m *model) string {
	if m.showing(inDetails) || m.showing(inNodes|inRacks) && !m.takesMarks() {
		return m.cursor()
	}
	return ""
}

func (a *adviser) update(m *model) {
	inv, snap, name := m.inv, m.state.Snapshot, advised(m)
	if snap == nil || name == "" || a.busy || snap.Node(name) == a.node {
		return
	}
	n := snap.Node(name)
	offers := advice.ForNode(snap, m.state.Overview, n, inv.Node(name))
	if len(offers) == 0 {
		a.node, a.offers = n, nil
		return
	}
	a.busy = true
	m.cmds = append(m.cmds, func() tea.Msg {
		vetted := advice.Vet(inv, snap, name, offers)
		return later(func() { a.node, a.offers, a.busy = n, vetted, false })
	})
}

// shown returns the offers that this console can take up now, each with its key.
func (a *adviser) shown(m *model) (offers []advice.Offer) {
	if a.node == nil || a.node.Name != advised(m) {
		return nil
	}
	for _, o := range a.offers {
		if o.Action != "" {
			act := m.actions[slices.IndexFunc(m.actions, func(a action) bool { return a.name == o.Action })]
			o.Key = keyOfOffer(act)
			taken := slices.ContainsFunc(offers, func(other advice.Offer) bool { return other.Key == o.Key })
			if taken || act.refusal(m) != "" {
				continue
			}
		}
		offers = append(offers, o)
	}
	return offers
}

func keyOfOffer(a action) string {
	for _, k := range offerKeys {
		if slices.Contains(k.actions, a.name) {
			return k.key
		}
	}
	return a.keys[0]
}

// withKey names the action that is offered under that key, or is "".
func (a *adviser) withKey(m *model, key string) string {
	for _, o := range a.shown(m) {
		if o.Key == key {
			return o.Action
		}
	}
	return ""
}
