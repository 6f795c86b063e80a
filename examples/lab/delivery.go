package lab

import "net/netip"

// A Label is what a vendor knows of a server that it delivers.
type Label struct {
	Serial string
	BMCMAC string // empty for a node that has no Redfish
}

// Label returns a node's.
func (r *Rack) Label(node string) Label {
	m := r.machine(node)
	label := Label{Serial: m.serial}
	r.mu.Lock()
	defer r.mu.Unlock()
	if server := r.redfish.servers[hostPort(m.address, r.network.redfish)]; server != nil {
		label.BMCMAC = server.MAC()
	}
	return label
}

// BMCNetwork returns where a scan finds the rack's BMCs.
func (r *Rack) BMCNetwork() (subnet netip.Prefix, ipmiPort, redfishPort int) {
	return r.network.subnet, r.network.bmc, r.network.redfish
}
