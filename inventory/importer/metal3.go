package importer

import (
	"net/netip"
	"slices"
)

func (h *host) readBareMetalHost(o *object) {
	spec := o.get("spec")
	h.readHostSpec(spec)
	h.readSecret(spec.get("bmc", "credentialsName"), o.namespace, true)
}

// readHostSpec takes what a BareMetalHost and a host of install-config.yaml spell alike.
func (h *host) readHostSpec(spec *value) {
	if spec.peek("bootMACAddress").empty() {
		h.c.note(h, h.place, "rackhand discover finds it", "there is no boot MAC")
	}
	h.addMAC(spec.get("bootMACAddress"))
	h.setFirmware(spec.get("bootMode"))
	h.setBMC(endpoint{address: spec.get("bmc", "address")})
	h.setInsecure(spec.get("bmc", "disableCertificateVerification"))

	hints := spec.get("rootDeviceHints")
	for _, hint := range [][2]string{
		{"deviceName", "path"}, {"serialNumber", "serial"}, {"wwnWithExtension", "wwn"},
		{"wwn", "wwn"}, {"model", "model"},
	} {
		if k := (key{"disk", hint[1]}); h.values[k] == nil {
			h.set(k, hints.get(hint[0]))
		}
	}
	h.setTruth(key{"disk", "rotational"}, hints.get("rotational"))
	// Whatever its name says, Ironic compares this with a size in GiB.
	if size := hints.get("minSizeGigabytes"); h.usable("disk.min_size", size) && size.str() != "0" {
		h.set(key{"disk", "min_size"}, size.with(size.str()+"GiB"))
	}
}

func (c *converter) readInstallConfig(doc *value) {
	doc.get("apiVersion")
	var networks []netip.Prefix
	for _, network := range doc.peek("networking", "machineNetwork").list() {
		if prefix, err := netip.ParsePrefix(network.peek("cidr").str()); err == nil && len(networks) < maxListItems {
			networks = append(networks, prefix)
		}
	}
	for _, spec := range doc.get("platform", "baremetal", "hosts").list() {
		h := c.newHost(spec.place, spec.get("name"))
		if c.failure != nil {
			return
		}
		h.readHostSpec(spec)
		h.set(bmcUser, spec.get("bmc", "username"))
		h.setSecret(bmcPassword, spec.get("bmc", "password"))
		if role := spec.get("role"); !role.empty() {
			h.setLabel("role", role)
		}
		h.readNMState(spec.peek("networkConfig"), networks)
	}
	c.leftovers(doc, "")
}

// readNMState takes the host's only address or, of several, the only one in the first machine network that has any.
func (h *host) readNMState(config *value, networks []netip.Prefix) {
	var all []*value
	for _, card := range config.peek("interfaces").list() {
		for _, version := range []string{"ipv4", "ipv6"} {
			for _, address := range card.peek(version, "address").list() {
				if ip := address.peek("ip"); ip != nil && card.peek(version, "enabled").truth() != "false" {
					all = append(all, ip)
				}
			}
		}
	}
	for _, network := range networks {
		inside := slices.DeleteFunc(slices.Clone(all), func(v *value) bool {
			ip, err := netip.ParseAddr(v.str())
			return err != nil || !network.Contains(ip)
		})
		if len(inside) > 0 {
			all = inside
			break
		}
	}
	if len(all) == 1 {
		h.set(addressKey, all[0])
	} else if len(all) > 1 {
		h.c.note(h, config.place, byHand, "networkConfig has several addresses, so address was left out")
	}
}
