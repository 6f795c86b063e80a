package importer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

// ironicKeys mark a node of Ironic, TripleO or Bifrost.
var ironicKeys = []string{"driver_info", "pm_addr", "pm_type", "nics", "driver"}

// ironicPrefixes has TripleO's too, which is too short to trust elsewhere.
var ironicPrefixes = append([]string{"pm"}, bmcPrefixes...)

// readIronic takes a list of nodes, or Bifrost's map of them by name.
func (c *converter) readIronic(nodes *value) {
	if !c.roomFor(nodes.place, len(nodes.items)) {
		return
	}
	for i, n := range nodes.items {
		if n.kind != mapping {
			c.note(nil, n.place, "", "line %d is not a node, and was left out", n.line)
			continue
		}
		name := n.get("name")
		if name.empty() && nodes.kind == mapping {
			name = n.with(nodes.keys[i])
		}
		h := c.newHost(n.place, name)
		if c.failure != nil {
			return
		}
		h.set(addressKey, n.first("ipv4_address", "ipv6_address"))
		h.addMAC(n.get("mac"))
		ports := slices.Concat(n.get("ports").list(), n.get("nics").list())
		for _, port := range bootFirst(ports, "pxe_enabled") {
			h.addMAC(port.first("address", "mac"))
		}
		h.readDriver(n)
		h.readCapabilities(n.first("capabilities", "properties.capabilities"))
		h.setFirmware(n.get("boot_mode"))
		if profile := n.get("profile"); profile != nil {
			h.setLabel("profile", profile)
		}
		h.readRootDevice(n.first("root_device", "properties.root_device"))
		c.leftovers(n, "")
	}
}

// bootFirst moves the cards for which the truth at path is false to the end.
func bootFirst(cards []*value, path ...string) []*value {
	var boot, rest []*value
	for _, card := range cards {
		if card.get(path...).truth() == "false" {
			rest = append(rest, card)
		} else {
			boot = append(boot, card)
		}
	}
	return append(boot, rest...)
}

func (h *host) readDriver(n *value) {
	r := record{}
	for _, from := range []*value{n.get("driver_info", "power"), n.get("driver_info"), n} {
		for name, v := range from.pairs {
			prefix, _, _ := strings.Cut(name, "_")
			if slices.Contains(ironicPrefixes, prefix) && name != "pm_type" {
				v.read = true
				r.add(name, v)
			}
		}
	}
	driver, prefixes := cmp.Or(n.get("pm_type"), n.get("driver")), []string{"ipmi", "redfish", "pm"}
	name := strings.ToLower(driver.str())
	if name == "idrac" && r["redfishaddress"].value != nil { // and not its older WS-Man
		driver, name = driver.with("redfish"), "redfish"
	}
	switch protocol := protocols[name]; {
	case name == "ilo5":
		prefixes = []string{"ilo", "pm"}
	case protocol != "":
		prefixes = []string{protocol, "pm"}
	case name == "":
		driver = nil
	default: // the login is still of use, should the BMC speak IPMI too
		prefixes = ironicPrefixes
	}
	if !r.has(joined(prefixes, bmcSuffixes)) {
		h.c.note(h, n.place, unspoken, "its driver has no IPMI or Redfish address")
	}
	h.readBMC(r, prefixes, driver)
	h.c.leaveRest(r)
}

// readCapabilities takes a map, or text such as "profile:compute,boot_mode:uefi".
func (h *host) readCapabilities(v *value) {
	h.setLabels(v, ":")
	mode := key{"labels", "boot_mode"}
	h.setFirmware(h.values[mode])
	delete(h.values, mode)
}

// hintOperator starts a hint such as "<or> a <or> b" or "s!= x".
var hintOperator = lazy.Regexp(`^(s?[<>=!]=?|<[a-z-]+>)`)

func (h *host) readRootDevice(hints *value) {
	for _, hint := range [][2]string{
		{"by_path", "path"}, {"name", "path"}, {"serial", "serial"}, {"wwn_with_extension", "wwn"},
		{"wwn", "wwn"}, {"model", "model"},
	} {
		k := key{"disk", hint[1]}
		if h.values[k] == nil && !hintOperator().MatchString(hints.peek(hint[0]).str()) {
			h.set(k, hints.get(hint[0]))
		}
	}
	h.setTruth(key{"disk", "rotational"}, hints.get("rotational"))
}
