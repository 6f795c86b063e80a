package importer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// A record is a flat set of named values: a row, a host's variables, or a node's driver_info.
// Names match in any case and with any separators. What isn't taken from it is reported.
type record map[string]field

type field struct {
	name string // as a message shows it
	*value
}

func fold(name string) string { return sheet.Fold(name) }

func (r record) add(prefix, name string, v *value) {
	if v.empty() {
		return
	}
	folded := fold(name)
	if _, taken := r[folded]; taken {
		folded = " " + prefix + name // matches nothing, and so is reported
	}
	r[folded] = field{prefix + showKey(name), v}
}

// take removes the first that is there.
func (r record) take(names ...string) *value {
	for _, name := range names {
		if f, ok := r[name]; ok {
			delete(r, name)
			return f.value
		}
	}
	return nil
}

func (r record) has(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return r[name].value != nil })
}

func (c *converter) leaveRest(r record) {
	for _, f := range r {
		c.leave(f.file, f.name)
	}
}

// The names of things, folded, and the likeliest first.
var (
	bmcPrefixes = []string{"bmc", "ipmi", "redfish", "idrac", "drac", "ilo", "xcc", "imm", "cimc", "irmc", "oob"}
	bmcSuffixes = []string{"address", "ip", "ipaddress", "ipaddr", "addr", "url", "host", "hostname", ""}
	bmcNames    = joined(bmcPrefixes, bmcSuffixes)
	macNames    = joined([]string{"boot", "pxe", "provision", "provisioning", "", "nic", "nic1", "eth0", "host"},
		[]string{"mac", "macaddress", "macaddr", "macs", "macaddresses", "mac1", "mac2"})
	userWords     = []string{"user", "username", "login"}
	passwordWords = []string{"password", "pass", "passwd", "pwd", "pw"}
)

func joined(prefixes, suffixes []string) []string {
	var names []string
	for _, prefix := range prefixes {
		for _, suffix := range suffixes {
			names = append(names, prefix+suffix)
		}
	}
	return names
}

// A family is the names in a record that start with one of its prefixes.
type family struct {
	record
	prefixes []string
}

func (f family) take(suffixes ...string) *value {
	return f.record.take(joined(f.prefixes, suffixes)...)
}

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
	i := slices.IndexFunc(present, func(prefix string) bool { return r.has(joined([]string{prefix}, bmcSuffixes)) })
	if i < 0 {
		return
	}
	prefix := present[i]
	own, all := family{r, []string{prefix, "bmc"}}, family{r, append([]string{prefix}, present...)}
	e := endpoint{address: own.take(bmcSuffixes...), system: all.take("systemid", "systempath")}
	e.driver = cmp.Or(driver, own.take("protocol", "driver", "type"))
	if e.driver == nil && prefix == "redfish" {
		e.driver = e.address.with(prefix)
	}
	// ipmi_port is not the port of a Redfish address.
	e.port = own.take("port")
	if e.port == nil && e.driver == nil && !strings.Contains(e.address.text, "/") {
		e.port = r.take("ipmiport")
	}
	h.setBMC(e)
	h.set(bmcUser, all.take(userWords...))
	h.setSecret(bmcPassword, all.take(passwordWords...))
	h.set(key{"bmc", "cipher"}, all.take("ciphersuite", "cipher"))
	h.setPrivilege(all.take("privlevel", "privilege"))
	h.setVerify(all.take("verifyca"))
	bridging := cmp.Or(all.take("bridging"), all.take("targetaddress"))
	if bridging != nil && bridging.truth() != "false" {
		h.setBridged(bridging.place)
	}
}

// readCommon takes what a row and a host's variables spell alike.
func (h *host) readCommon(r record) {
	for _, name := range macNames {
		h.addMAC(r.take(name))
	}
	h.readBMC(r, bmcPrefixes, nil)
	h.setFirmware(r.take("bootmode", "firmware"))
	h.set(key{"", "rack"}, r.take(sheet.RackTitles...))
	h.setLabels(r.take("labels", "tags"), "=")
	if role := r.take("role"); role != nil {
		h.setLabel("role", role)
	}
	h.set(key{"disk", "serial"}, r.take("diskserial"))
	h.set(key{"disk", "wwn"}, r.take("diskwwn"))
	if disk := r.take("installdisk", "osdisk", "rootdisk", "bootdisk", "diskpath",
		"disk"); h.usable("disk.path", disk) {
		if strings.HasPrefix(disk.str(), "/dev/") {
			h.set(diskPath, disk)
		} else {
			h.c.note(h, disk.place, "set disk in the inventory", "the disk is not a path under /dev, and was left out")
		}
	}
}
