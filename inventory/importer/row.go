package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

var notAServer = lazy.Regexp(`(?i)(switch|router|firewall|pdu|\bups|patch.?panel|console.?server|\bleaf|\bspine)$`)

// readRow makes a host of a table's row, or of one of NetBox's devices.
func (c *converter) readRow(at place, r record) *host {
	h := c.newHost(at, r.take(nameColumns...))
	h.set(addressKey, r.takeUsable(addressColumns...))
	for _, name := range r.present(addressColumns) { // NetBox has it both as the primary one and under its family
		if withoutPrefixLength(r[name].str()) == h.text(addressKey) && r[name].kind == scalar {
			delete(r, name)
		}
	}
	h.setSerial(r.take(serialTitles...))
	// A vendor's sheet has each BMC's MAC and login, but nobody knows its address yet.
	unaddressed := !r.has(bmcNames) && (r.has(bmcMACTitles) || h.values[serialKey] != nil)
	h.findLogin(r, r.has(bmcNames) || r.has(bmcMACTitles))
	if unaddressed && (r.has(bmcMACTitles) || r.has([]string{"bmcuser", "bmcpassword"})) {
		h.set(bmcUser, r.take("bmcuser"))
		h.setSecret(bmcPassword, r.take("bmcpassword"))
		c.note(h, at, "rackhand scan CIDR --match FILE finds it", "the BMC's address is not in the sheet")
	}
	if notAServer().MatchString(r.peek(roleNames...).str()) {
		c.note(h, at, "remove it if it isn't one", "by its role, it may not be a server")
	}
	h.readCommon(r)
	ssh := family{r, []string{"ssh"}}
	h.set(sshUser, ssh.take(userWords...))
	h.set(sshPort, ssh.take("port"))
	h.setSecret(sshPassword, ssh.take(passwordWords...))
	h.leaveFields(r)
	return h
}

// findLogin gives the BMC's user and password one name each, whatever their titles.
// A plain user or password is the BMC's only if the row has a BMC and no other login for it.
func (h *host) findLogin(r record, hasBMC bool) {
	plain := hasBMC && !r.has(userTitles[0]) && !r.has(passwordTitles[0]) ||
		hasBMC && h.c.rules.maps("bmc.user") != h.c.rules.maps("bmc.password")
	for _, login := range []struct {
		name   string
		titles [2][]string
	}{{"bmcuser", userTitles}, {"bmcpassword", passwordTitles}} {
		own := r.present(login.titles[0])
		if len(own) == 0 && plain {
			if own = r.present(login.titles[1]); len(own) > 0 {
				h.c.note(nil, h.place, "if they are for SSH, call them ssh_user and ssh_password",
					"the user and password columns were taken as the BMC's")
			}
		}
		// Of several, readBMC takes the one that goes with the address.
		if len(own) == 1 {
			f := r[own[0]]
			delete(r, own[0])
			r[login.name] = f
		}
	}
}

// readNextRow is for a server whose name is merged over several rows: one for each card, or each unit of its height.
func (h *host) readNextRow(r record) {
	h.readMACs(r)
	for _, name := range slices.Sorted(maps.Keys(r)) {
		f := r[name]
		h.c.note(h, f.place, "check it", "%s has a value in another of its rows, which was left out", f.name)
	}
}

func (h *host) setSerial(v *value) {
	if isPlaceholder(v.str()) {
		v = &value{place: v.place, text: v.text, opaque: aPlaceholder}
	}
	h.set(serialKey, v)
	h.noteNumber(serialKey, v)
}

// noteNumber warns of what can't be seen any more: a spreadsheet makes 123 of 0123.
func (h *host) noteNumber(k key, v *value) {
	if h.values[k] != nil && v != nil && v.number {
		h.c.note(h, v.place, "check it", "%s is stored as a number, so zeros in front of it may be lost", k)
	}
}

var slotNumber = lazy.Regexp(`^(?i:r?u)? ?0*(\d+)(?:[.,]0+)?$`)

// readPlace takes where the server stands.
func (h *host) readPlace(r record) {
	h.set(rackKey, r.take(sheet.RackTitles...))
	if slot := r.take(sheet.SlotTitles...); h.usable("slot", slot) {
		h.set(slotKey, slot.with(slotNumber().ReplaceAllString(slot.str(), "$1")))
	}
}

func (h *host) readMACs(r record) {
	var mapped, numbered []string
	for name := range r {
		if strings.HasPrefix(name, mappedMAC) {
			mapped = append(mapped, name)
		} else if isNumberedMAC(name) {
			numbered = append(numbered, name)
		}
	}
	slices.Sort(mapped)
	slices.Sort(numbered)
	for _, name := range slices.Concat(mapped, r.present(macNames), numbered) {
		h.addMAC(r.take(name))
	}
}

var diskName = lazy.Regexp(`^(?:(?:sd|vd|xvd|hd)[a-z]{1,2}|nvme\d+n\d+|mmcblk\d+)$`)

// readCommon takes what a row and a host's variables spell alike.
func (h *host) readCommon(r record) {
	h.readMACs(r)
	h.readBMC(r, flatPrefixes, nil)
	h.setFirmware(r.take(firmwareNames...))
	h.readPlace(r)
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if label, ok := strings.CutPrefix(name, labelPrefix); ok {
			h.setLabel(label, r.take(name))
		}
	}
	h.setLabels(r.take("labels"), "=")
	h.setLabels(r.take("tags"), "=")
	if role := r.take(roleNames...); role != nil {
		h.setLabel("role", role)
	}
	h.set(key{"disk", "serial"}, r.take("diskserial"))
	h.set(key{"disk", "wwn"}, r.take("diskwwn"))
	switch disk := r.take(diskNames...); {
	case !h.usable("disk.path", disk):
	case strings.HasPrefix(disk.str(), "/dev/"):
		h.set(diskPath, disk)
	case diskName().MatchString(disk.str()):
		h.set(diskPath, disk.with("/dev/"+disk.str()))
	default:
		h.c.note(h, disk.place, "set disk in the inventory", "the disk is not a path under /dev, and was left out")
	}
}
