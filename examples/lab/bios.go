package lab

import "fmt"

// BIOS returns the present value of a node's BIOS attribute, as text. It is "" for one that isn't there,
// and for a node without Redfish.
func (r *Rack) BIOS(node, attribute string) string {
	if m := r.machine(node); m.redfish != nil {
		return m.redfish.BIOS(attribute)
	}
	return ""
}

// StageBIOS is somebody else's change to a BIOS attribute, which the node's next boot applies.
func (r *Rack) StageBIOS(node, attribute, value string) error {
	m, err := r.lookUp(node)
	if err != nil {
		return err
	}
	if m.redfish == nil {
		return fmt.Errorf("%s has no Redfish, which BIOS settings need", node)
	}
	return m.redfish.StageBIOS(attribute, value)
}
