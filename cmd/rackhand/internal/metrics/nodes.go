package metrics

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
)

var states = []fleet.State{
	fleet.New, fleet.Provisioning, fleet.Joining, fleet.Ready, fleet.Unhealthy, fleet.Error, fleet.Interrupted,
	fleet.Leaving, fleet.Rebooting, fleet.Updating, fleet.Held, fleet.Retired, fleet.Unmanaged,
}

func ofNodes(samples func(*page, *fleet.Node)) func(*page) {
	return func(p *page) {
		for _, n := range p.Snapshot.Nodes {
			samples(p, n)
		}
	}
}

func nodeFamilies() []family {
	return []family{
		{"node_info", "Always 1. Its labels say where the node stands and what it is.", ofNodes(nodeInfo)},
		{"node_label", "Always 1, for each of the node's labels in the inventory.", ofNodes(nodeLabels)},
		{"node_state", "1 for the state that the node is in, and 0 for the others.", ofNodes(nodeState)},
		{"node_power_on", "Whether the machine is on, by its BMC.", ofNodes(func(p *page, n *fleet.Node) {
			if n.Seen.Power != fleet.PowerUnknown {
				p.addBool(n.Seen.Power == fleet.PowerOn, "node", n.Name)
			}
		})},
		{"node_bmc_up", "Whether the BMC answered.", ofNodes(func(p *page, n *fleet.Node) {
			addProbe(p, n, n.Seen.BMC)
		})},
		{"node_ssh_up", "Whether the login to the node's system worked.", ofNodes(func(p *page, n *fleet.Node) {
			addProbe(p, n, n.Seen.SSH)
		})},
		{"node_outdated", "Whether the node's provision steps have changed since they ran.",
			ofNodes(func(p *page, n *fleet.Node) {
				if p.Snapshot.Problem == nil {
					p.addBool(n.Outdated, "node", n.Name)
				}
			})},
		{"node_drift", "How many things of that kind differ from the inventory.", ofNodes(nodeDrift)},
		{"node_alerts", "How many hardware alerts the node has, less the acknowledged ones.", ofNodes(nodeAlerts)},
		{"node_alerts_acknowledged", "How many of the node's alerts an operator has silenced.",
			ofNodes(func(p *page, n *fleet.Node) {
				if wasRead(n) {
					p.add(float64(len(n.Hardware.Acknowledged)), "node", n.Name)
				}
			})},
		{"node_hardware_up", "Whether the last reading of the sensors and the event log was complete.",
			ofNodes(func(p *page, n *fleet.Node) {
				if h := n.Hardware; h != nil && (h.Problem != nil || wasRead(n)) {
					p.addBool(h.Problem == nil, "node", n.Name)
				}
			})},
		{"node_settings_up", "Whether the last reading of the BIOS settings and the firmware was complete.",
			ofNodes(func(p *page, n *fleet.Node) {
				if s := n.Seen.Settings; s != nil {
					p.addBool(s.BIOSProblem == nil && s.FirmwareProblem == nil, "node", n.Name)
				}
			})},
		{"node_reading_age_seconds", "How old that reading of the node is.", ofNodes(nodeAges)},
	}
}

func nodeInfo(p *page, n *fleet.Node) {
	def, product := p.Inventory.Node(n.Name), cmp.Or(n.Hardware, &fleet.Hardware{}).Product
	p.add(1, "node", n.Name, "address", def.Address, "rack", p.text(def.Rack), "group", p.text(def.Group),
		"cluster", n.Want.Cluster, "vendor", p.text(product.Vendor), "model", p.text(product.Model),
		"serial", p.text(cmp.Or(product.Serial, n.Seen.Identity.Serial)))
}

func nodeLabels(p *page, n *fleet.Node) {
	labels := p.Inventory.Node(n.Name).Labels
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		p.add(1, "node", n.Name, "key", key, "value", p.text(labels[key]))
	}
}

// nodeState waits for the node's first probe, since its record alone would call a dead node ready.
func nodeState(p *page, n *fleet.Node) {
	if n.Seen.At.IsZero() || p.Snapshot.Problem != nil {
		return
	}
	for _, state := range states {
		p.addBool(n.State == state, "node", n.Name, "state", string(state))
	}
}

func addProbe(p *page, n *fleet.Node, probe fleet.Probe) {
	if probe.OK || probe.Problem != nil {
		p.addBool(probe.OK, "node", n.Name)
	}
}

// nodeDrift gives 0 only for a kind that the inventory asks for, and that could be compared.
func nodeDrift(p *page, n *fleet.Node) {
	add := func(kind fleet.DriftKind, compared bool) {
		count := 0
		for _, d := range n.Drift {
			if d.Kind == kind {
				count++
			}
		}
		if compared || count > 0 {
			p.add(float64(count), "node", n.Name, "kind", string(kind))
		}
	}
	if p.Snapshot.Problem == nil {
		add(fleet.DriftConfigure, n.Want.Configure != nil && n.Record.Phase == fleet.PhaseProvisioned)
	}
	s := n.Seen.Settings
	read := s != nil && n.Record.Phase != fleet.PhaseRetired
	add(fleet.DriftBIOS, read && len(n.Want.BIOS) > 0 && s.BIOSProblem == nil)
	add(fleet.DriftFirmware, read && len(n.Want.Firmware) > 0 && s.FirmwareProblem == nil)
}

// wasRead reports whether the node's sensors have ever been read.
func wasRead(n *fleet.Node) bool { return n.Hardware != nil && !n.Hardware.SensorsAt.IsZero() }

func nodeAlerts(p *page, n *fleet.Node) {
	if wasRead(n) || n.Hardware.Alert() != "" {
		p.add(float64(len(n.Hardware.Alerts)), "node", n.Name)
	}
}

func nodeAges(p *page, n *fleet.Node) {
	p.addAge(n.Seen.At, "node", n.Name, "reading", "state")
	if n.Hardware != nil {
		p.addAge(n.Hardware.SensorsAt, "node", n.Name, "reading", "sensors")
	}
	if n.Seen.Settings != nil {
		p.addAge(n.Seen.Settings.At, "node", n.Name, "reading", "settings")
	}
}
