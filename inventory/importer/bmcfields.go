package importer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

// readBMC takes the first of the prefixes that has an address. Its login may stand under another.
func (h *host) readBMC(r record, prefixes []string, driver *value) {
	var present []string
	for _, prefix := range prefixes {
		for name := range r {
			if strings.HasPrefix(name, prefix) {
				present = append(present, prefix)
				break
			}
		}
	}
	given := driver != nil
	if !given && r.has(bmcNames) {
		driver = takeDriver(r, present)
	}
	// Of ipmi_address and redfish_address, the driver's counts.
	protocol := protocolOf(driver.str())
	if i := slices.Index(present, protocol); i > 0 {
		rest := slices.Delete(slices.Clone(present), i, i+1)
		at := max(0, slices.Index(rest, "bmc")+1)
		present = slices.Insert(rest, at, protocol)
	}
	prefix, address := h.takeBMCAddress(r, present)
	if address == nil {
		if driver != nil && !given {
			h.c.note(h, driver.place, byHand, "there is a protocol for a BMC, but no address")
		}
		return
	}
	order := append([]string{prefix}, present...)
	if protocol != "" {
		order = append([]string{"bmc", protocol}, order...)
	}
	all := family{r, order}
	e := endpoint{address: address, driver: driver, system: all.takeFilled("systemid", "systempath")}
	if e.driver == nil && prefix == "redfish" {
		e.driver = address.with(prefix)
	}
	// ipmi_port is not the port of a Redfish address.
	ports := []string{prefix + "port", "bmcport"}
	switch {
	case protocol == "redfish":
		ports = slices.DeleteFunc(append(ports, "redfishport"), func(name string) bool { return name == "ipmiport" })
	case e.driver == nil && !strings.Contains(address.text, "://"), protocol == "ipmi":
		ports = append(ports, "ipmiport")
	}
	e.port = h.takePort(r, ports)
	e.namedIPMI = prefix == "ipmi"
	h.setBMC(e)
	h.set(bmcUser, all.take(userWords...))
	h.setSecret(bmcPassword, all.take(passwordWords...))
	h.set(key{"bmc", "cipher"}, all.take("ciphersuite", "cipher"))
	h.setPrivilege(all.take("privlevel", "privilege"))
	if !strings.HasPrefix(h.text(bmcAddress), "ipmi:") { // IPMI has no certificate, so there these are reported
		h.setVerify(all.take("verifyca", "validatecerts", "verifyssl"))
		h.setInsecure(all.take("insecure"))
	}
	bridging := cmp.Or(all.take("bridging"), all.take("targetaddress"))
	if bridging != nil && bridging.truth() != "false" {
		h.setBridged(bridging.place)
	}
}

var otherProtocol = lazy.Regexp(`(?i)amt|wsman|snmp|pdu|virsh|vmware|manual|wol|wake`)

// takeDriver finds what says how the BMC is spoken to. A maker's name doesn't, and stays to be reported.
func takeDriver(r record, present []string) *value {
	names := append([]string{"bmcprotocol", "powertype", "ironicdriver"},
		joined(present, []string{"protocol", "driver", "type"})...)
	for _, name := range r.present(names) {
		v := r[name].value
		protocol := protocolOf(v.str())
		isMaker := slices.Contains(bmcPrefixes, strings.TrimRight(fold(v.text), "0123456789")) &&
			protocol != "ipmi" && fold(v.text) != "redfish"
		switch {
		case v.opaque == aPlaceholder:
		case name == "powerdriver" && strings.HasPrefix(fold(v.text), "lan"): // MAAS's version of IPMI
		case strings.HasSuffix(name, "type") && name != "powertype":
			if protocol != "" && !isMaker || otherProtocol().MatchString(v.text) {
				return r.take(name)
			}
		case isMaker && protocol == "" && r.has([]string{"ipmiaddress", "redfishaddress"}):
		default:
			return r.take(name)
		}
	}
	return nil
}

// generation is what a column that is only called "iLO" or "iDRAC" often holds in place of an address.
var generation = lazy.Regexp(`(?i)^(?:(?:ilo ?-?[2-7]?|i?drac ?-?(?:[5-9]|10)?|xcc ?[23]?|imm ?2?|irmc(?: ?s\d)?|` +
	`cimc|ilom|bmc|openbmc|megarac|ipmi(?: ?v?[12](?:\.\d)?)?|redfish|ast2\d00|v?\d+(?:\.\d+){0,2}|v\d[\d.]*)[ -]?)?` +
	`(?:enterprise|express|basic|datacenter|advanced|standard|essentials|premium|platinum|dedicated|shared|` +
	`enabled|disabled|present|ok|on|off|[ynx]|dell|hpe?|lenovo|supermicro|cisco|intel|fujitsu)?$`)

// takeBMCAddress prefers a title that says "address" or "IP" to one that only names the BMC.
func (h *host) takeBMCAddress(r record, present []string) (prefix string, address *value) {
	for _, prefix := range present {
		if v := r.takeUsable(joined([]string{prefix}, bmcSuffixes)...); v != nil {
			return prefix, v
		}
	}
	for _, prefix := range present {
		f, ok := r[prefix]
		if !ok || prefix == "power" {
			continue
		}
		delete(r, prefix)
		if f.opaque == "" && f.kind == scalar && generation().MatchString(f.str()) {
			h.c.note(h, f.place, "if it is a host name, add "+mapFlag(f.name, "bmc.address"),
				"%s holds a kind of BMC and not its address, so bmc.address was left out", f.name)
			continue
		}
		return prefix, f.value
	}
	return "", nil
}

var mistypedPort = lazy.Regexp(`^\d{3}[^/:]*$`)

// takePort tells a TCP or UDP port from the socket that the BMC's cable is in, such as 17, Gi1/0/18 or "dedicated".
func (h *host) takePort(r record, names []string) *value {
	const mostSockets, httpPort = 128, 80
	present := r.present(names)
	if len(present) == 0 {
		return nil
	}
	f := r[present[0]]
	delete(r, present[0])
	besideSwitch := false
	for name := range r {
		besideSwitch = besideSwitch || strings.Contains(name, "switch")
	}
	number, err := strconv.Atoi(f.str())
	switch {
	case f.opaque == aPlaceholder:
		return nil
	case f.opaque != "", f.kind != scalar, err != nil && mistypedPort().MatchString(f.str()),
		err == nil && (number == 0 || number > mostSockets || number == httpPort && !besideSwitch):
		return f.value
	}
	h.c.note(h, f.place, "if it is the BMC's own, write the address as HOST:PORT",
		"%s seems to be a switch's port, and was left out", f.name)
	return nil
}
