package importer

import (
	"cmp"
	"strings"
)

// readHardware takes both v1alpha1 and v1alpha2, which share no key that is read here.
func (h *host) readHardware(o *object) {
	spec := o.get("spec")
	for _, card := range bootFirst(spec.get("interfaces").list(), "netboot", "allowPXE") {
		h.addMAC(card.get("dhcp", "mac"))
		if card.peek("dhcp", "hostname").str() == h.name {
			card.get("dhcp", "hostname")
		}
		if h.values[addressKey] == nil {
			h.set(addressKey, card.get("dhcp", "ip", "address"))
		}
		if uefi := card.peek("dhcp", "uefi"); h.values[firmwareKey] == nil && uefi != nil {
			if mode, ok := map[string]string{"true": "uefi", "false": "bios"}[uefi.truth()]; ok {
				h.setFirmware(card.get("dhcp", "uefi").with(mode))
			}
		}
	}
	cards := spec.get("networkInterfaces")
	for mac, card := range cards.pairs {
		cards.kind = sequence // so that its leftovers are named once, and not for each MAC
		card.read = true
		h.addMAC(card.with(mac))
		for _, version := range []string{"ipv4", "ipv6"} {
			if h.values[addressKey] == nil {
				h.set(addressKey, card.get("ipam", version, "address"))
			}
		}
	}
	// Tinkerbell's templates install to the first.
	if disks := cmp.Or(spec.get("disks"), spec.get("storageDevices")).list(); len(disks) > 0 {
		h.set(diskPath, cmp.Or(disks[0].get("device"), disks[0].get("name")))
	}
	h.setFirmware(spec.get("bmc", "bootMode"))
	if inline := spec.get("bmc", "connection"); inline != nil {
		h.readConnection(inline, o.namespace)
	} else if machine := h.find(rufioMachine, spec.get("bmcRef", "name"), o.namespace, "the BMC"); machine != nil {
		spec.get("bmcRef", "kind")
		spec.get("bmcRef", "apiGroup")
		h.readConnection(machine.get("spec", "connection"), cmp.Or(machine.namespace, o.namespace))
	}
}

// providers maps bmclib's names to drivers. Its dell and openbmc speak Redfish too.
var providers = map[string]string{
	"ipmitool": "ipmi", "gofish": "redfish", "redfish": "redfish", "dell": "redfish", "openbmc": "redfish",
}

func (h *host) readConnection(conn *value, namespace string) {
	address, port, options := conn.get("host"), conn.get("port"), conn.get("providerOptions")
	if address.empty() {
		h.c.note(h, h.place, byHand, "its BMC has no host")
		return
	}
	var driver string
	switch preferred := options.get("preferredOrder").split(","); {
	case len(preferred) > 0:
		driver = cmp.Or(providers[strings.ToLower(preferred[0].str())], "another")
	case options.peek("rpc") != nil, options.peek("intelAMT") != nil:
		driver = "another"
	case options.peek("ipmitool") != nil:
		driver = "ipmi"
	case options.peek("redfish") != nil, port.str() == "443",
		strings.HasPrefix(address.str(), "http") && strings.Contains(address.str(), "://"):
		driver = "redfish"
	default:
		driver = "ipmi"
		h.c.note(h, address.place, "write redfish:// before it if IPMI is off",
			"Tinkerbell tries each protocol, and bmc.address was written for IPMI")
	}
	if driver == "redfish" {
		if port.str() == "623" { // the field's default, which only IPMI uses
			port = nil
		}
		port = cmp.Or(options.get("redfish", "port"), port)
	} else {
		port = cmp.Or(options.get("ipmitool", "port"), port)
		h.set(key{"bmc", "cipher"}, options.get("ipmitool", "cipherSuite"))
	}
	h.setBMC(endpoint{address: address, driver: address.with(driver), port: port})
	if name := options.peek("redfish", "systemName"); driver == "redfish" && !name.empty() {
		h.askForSystemPath(options.get("redfish", "systemName").place)
	}
	h.setInsecure(conn.get("insecureTLS"))
	ref := cmp.Or(conn.get("authSecretRef"), conn.get("credentialsRef"))
	h.readSecret(ref.get("name"), cmp.Or(ref.get("namespace").str(), namespace), false)
}

// askForSystemPath withholds a BMC whose system is chosen by its Name. Only the BMC knows which path has that name,
// and without a path a command could reach another of its systems.
func (h *host) askForSystemPath(at place) {
	if h.values[bmcAddress] == nil || strings.Contains(h.text(bmcAddress), "/Systems/") {
		return
	}
	address := shortBMC(h.text(bmcAddress)) + "/redfish/v1/Systems/ID"
	delete(h.values, bmcAddress)
	h.c.note(h, at, "give each its system's path, as in "+address,
		"systemName is a system's name and not its path, so bmc.address was left out")
	h.warnings = append(h.warnings, "Set bmc.address to "+address+", with the ID of this node's system.")
}
