package importer

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// A key is one of a node's, such as {"bmc", "user"} or {"", "rack"}.
type key struct{ section, name string }

func (k key) String() string { return strings.TrimPrefix(k.section+"."+showKey(k.name), ".") }

var (
	addressKey  = key{"", "address"}
	macKey      = key{"", "mac"}
	firmwareKey = key{"", "firmware"}
	bmcAddress  = key{"bmc", "address"}
	bmcUser     = key{"bmc", "user"}
	bmcPassword = key{"bmc", "password"}
	rackKey     = key{"", "rack"}
	sshUser     = key{"ssh", "user"}
	sshPort     = key{"ssh", "port"}
	sshPassword = key{"ssh", "password"}
	diskPath    = key{"disk", "path"}
)

// A host is a node in the making. It holds only what the inventory has accepted.
type host struct {
	c *converter
	place
	name   string
	macs   []string
	values map[key]*value
	// warnings go in the output as comments, as standard error is soon forgotten.
	warnings []string
}

func (c *converter) newHost(at place, name *value) *host {
	h := &host{c: c, place: at, values: map[key]*value{}}
	if h.usable("the name", name) {
		h.name = sanitizeName(name.str())
		if h.name != name.str() {
			c.note(h, name.place, "check it", "the name was changed to one that a node may have")
		}
	}
	if c.roomFor(at, len(c.hosts)+1) {
		c.hosts = append(c.hosts, h)
	}
	return h
}

var (
	notInName   = lazy.Regexp(`[^\pL\p{Nd}._-]+`)
	looseAccent = lazy.Regexp(`\pM`)
)

func sanitizeName(name string) string {
	const longest = 253
	if notInName().MatchString(name) {
		name = strings.TrimRight(notInName().ReplaceAllString(looseAccent().ReplaceAllString(name, ""), "-"), "-")
	}
	name = strings.TrimLeft(name, ".-")
	return strings.ToValidUTF8(name[:min(len(name), longest)], "")
}

const byHand = "set it in the inventory"

// usable reports whether v is plain text, and says why not unless it is empty.
func (h *host) usable(what string, v *value) bool {
	const longest = 4096
	var why string
	switch {
	case v.empty():
		return false
	case v.opaque != "":
		why = v.opaque
	case v.kind != scalar:
		why = "is not a single value"
	case strings.Contains(v.text, "PRIVATE KEY-----"):
		why = "holds a private key"
	case len(v.text) > longest:
		why = "is too long"
	case !utf8.ValidString(v.text):
		why = "is not text"
	default:
		return true
	}
	fix := byHand
	if v.opaque != "" && sheet.IsLost(v.str()) {
		fix = "type it again in a cell that is formatted as text"
	}
	h.c.note(h, v.place, fix, "%s %s, and was left out", what, why)
	return false
}

func (h *host) text(k key) string { return h.values[k].str() }

func (h *host) set(k key, v *value) {
	if text, ok := h.accept(k, v); ok {
		h.values[k] = v.with(text)
	}
}

// accept returns the value as the inventory would spell it.
func (h *host) accept(k key, v *value) (string, bool) {
	if v.empty() || !h.usable(k.String(), v) || v.str() == "" {
		return "", false
	}
	if k == addressKey {
		v = v.with(withoutPrefixLength(v.str()))
		if why := whyNoHost(v.text); why != "" {
			h.c.note(h, v.place, byHand, "address %s, and was left out", why)
			return "", false
		}
	}
	// Every host has its own of these two, and check is slow.
	if ip, err := netip.ParseAddr(v.str()); k == addressKey && err == nil && ip.Is4() {
		return ip.String(), true
	}
	if mac, err := net.ParseMAC(v.str()); k == macKey && err == nil && len(mac) == 6 {
		return mac.String(), true
	}
	result := h.c.verdict(setting{k, v.str()})
	if result.text == "" {
		h.c.note(h, v.place, result.fix, "%s is not valid, and was left out", k)
	}
	return result.text, result.text != ""
}

type setting struct {
	key
	text string
}

// A verdict has no text if the setting was refused.
type verdict struct{ text, fix string }

func (c *converter) verdict(s setting) verdict {
	result, known := c.checked[s]
	if !known {
		result = check(s)
		c.checked[s] = result
	}
	return result
}

// check asks the inventory's own parser, so that its rules are written once.
func check(s setting) verdict {
	entry := strconv.Quote(s.name) + ": " + strconv.Quote(s.text)
	if s.section != "" {
		entry = s.section + ": {" + entry + "}"
	}
	inv, err := inventory.Parse("/inventory.yaml", []byte("nodes: [{name: n, "+entry+"}]"))
	if problems, refused := errors.AsType[inventory.Problems](err); refused {
		return verdict{fix: problems[0].Fix}
	}
	switch n := inv.Nodes[0]; s.key {
	case addressKey:
		return verdict{text: n.Address}
	case macKey:
		return verdict{text: n.MAC[0]}
	case bmcAddress:
		return verdict{text: n.BMC.Address}
	case slotKey:
		return verdict{text: strconv.Itoa(n.Slot)}
	case sshPort:
		return verdict{text: strconv.Itoa(n.SSH.Port)}
	}
	return verdict{text: s.text}
}

func (h *host) setSecret(k key, v *value) {
	if !h.usable(k.String(), v) {
		return
	}
	if len(v.text) > 2 && strings.Trim(v.text, "*") == "" { // as Ironic's API gives it
		h.c.note(h, v.place, byHand, "%s is masked, and was left out", k)
		return
	}
	if v.text != v.str() {
		h.c.note(h, v.place, "check that it should", "%s starts or ends with white space", k)
	}
	h.values[k] = v.with(v.text)
	h.noteNumber(k, v)
}

func (h *host) setTruth(k key, v *value) {
	if h.usable(k.String(), v) {
		h.set(k, v.with(v.truth()))
	}
}

// addMAC keeps the order, as the first is the one that boots.
func (h *host) addMAC(v *value) {
	if mac := parseMAC(v.str()); mac != "" && v.opaque == "" { // its pairs may have spaces between them
		v = v.with(mac)
	}
	for _, part := range v.split("|,;/ \t\r\n\u00a0") {
		if mac, ok := h.accept(macKey, part); ok && !slices.Contains(h.macs, mac) {
			if len(h.macs) == maxListItems {
				h.c.fail(part.place, "list fewer", "a server has more than %d MACs", maxListItems)
				return
			}
			h.macs = append(h.macs, mac)
		}
	}
}

func (h *host) setLabel(name string, v *value) {
	k := key{"labels", strings.TrimSpace(name)}
	switch old := h.values[k]; {
	case secretWord().MatchString(name):
		h.c.note(h, v.place, byHand, "%s may be a secret, and was left out", k)
	case old != nil && old.text != v.str():
		h.c.note(h, v.place, "check it", "%s has two values, and the first was kept", k)
	case v.empty(): // common in Kubernetes
		if _, ok := h.accept(k, v.with("true")); ok {
			h.values[k] = v.with("")
		}
	default:
		h.set(k, v)
	}
}

// setLabels takes a map, or text such as "a=1|b=2" whose pairs are joined by between. A word alone is true.
func (h *host) setLabels(v *value, between string) {
	if v != nil && v.kind == mapping {
		for name, item := range v.pairs {
			item.read = true
			h.setLabel(name, item)
		}
		return
	}
	for _, part := range v.split("|,;\n") {
		if !h.usable("labels", part) {
			continue
		}
		if name, text, ok := strings.Cut(part.text, between); ok {
			h.setLabel(name, part.with(text))
		} else if part.str() != "" { // a tag
			name := sanitizeName(part.str())
			if name != part.str() {
				h.c.note(h, part.place, "check it", "a tag was changed to a name that a label may have")
			}
			h.setLabel(name, part.with("true"))
		}
	}
}

func (h *host) setFirmware(v *value) {
	if !h.usable("firmware", v) {
		return
	}
	switch mode := fold(v.text); mode {
	case "uefisecureboot":
		h.c.note(h, v.place, "turn it off for a network boot", "Secure Boot was not carried over")
		fallthrough
	case "uefi", "efi":
		h.set(firmwareKey, v.with("uefi"))
	case "bios", "legacy", "legacybios":
		h.set(firmwareKey, v.with("bios"))
	default:
		h.c.note(h, v.place, "use uefi or bios", "firmware is not valid, and was left out")
	}
}

// nameHosts names those that lack a name after what identifies them, which a new order in the file doesn't change.
func (c *converter) nameHosts() {
	named := map[string]*host{}
	for i, h := range c.hosts {
		if h.name == "" {
			id := cmp.Or(h.text(addressKey), strings.TrimPrefix(shortBMC(h.text(bmcAddress)), "redfish://"),
				strconv.Itoa(i+1))
			if len(h.macs) > 0 {
				id = strings.ReplaceAll(h.macs[0], ":", "")
			}
			h.name = sanitizeName("node-" + cmp.Or(strings.ToLower(h.text(serialKey)), id))
			c.note(h, h.place, "rename it if you like", "there was no name, so one was made")
		}
		if first := named[strings.ToLower(h.name)]; first != nil {
			fix := "give each server its own name"
			if first.file != h.file && len(c.sheetsSeen) > 1 {
				fix += ", or choose a sheet with --sheet NAME"
			}
			c.fail(h.place, fix, "duplicate name %q, also at %s:%d",
				h.name, first.file, first.line)
		}
		named[strings.ToLower(h.name)] = h
	}
}

// dropShared takes what only one node may have from all that claim it: to pick one could wipe the wrong machine.
func (c *converter) dropShared() {
	claims, divided := map[setting]int{}, map[setting]bool{}
	for _, h := range c.hosts {
		for _, s := range h.claims() {
			claims[s]++
			if whole, isPart := wholeBMC(s); isPart {
				divided[whole] = true
			}
		}
	}
	for _, h := range c.hosts {
		for _, s := range h.claims() {
			switch whole, _ := wholeBMC(s); {
			case divided[whole] && claims[whole] > 0:
				c.note(h, h.place, "give each its system's path",
					"%s %s is there with and without a system, and was left out of each", s.key, whole.text)
			case claims[s] > 1:
				fix := "give it to the one that has it"
				if s.key == bmcAddress && strings.HasPrefix(s.text, "redfish") {
					fix += ", or give each its system's path"
				}
				c.note(h, h.place, fix, "duplicate %s %s was left out of each", s.key, s.text)
			default:
				continue
			}
			h.warnings = append(h.warnings,
				fmt.Sprintf("%s %s was left out, as another node has it too.", s.key, s.text))
			delete(h.values, s.key)
			h.macs = slices.DeleteFunc(h.macs, func(mac string) bool { return s == setting{macKey, mac} })
		}
	}
}

// wholeBMC cuts the system off a BMC's address. An address with none claims them all.
func wholeBMC(s setting) (whole setting, isPart bool) {
	s.text, _, isPart = strings.Cut(s.text, "/redfish/v1/Systems/")
	return s, isPart
}

func (h *host) claims() []setting {
	var all []setting
	for _, mac := range h.macs {
		all = append(all, setting{macKey, mac})
	}
	if address := strings.ToLower(strings.TrimSuffix(h.text(addressKey), ".")); address != "" {
		if port := h.text(sshPort); port != "" && port != "22" {
			address += " port " + port
		}
		all = append(all, setting{addressKey, address})
	}
	if serial := h.text(serialKey); serial != "" {
		all = append(all, setting{serialKey, strings.ToUpper(serial)})
	}
	if address := h.text(bmcAddress); address != "" {
		all = append(all, setting{bmcAddress, strings.Replace(address, ".:", ":", 1)})
	}
	return all
}
