package importer

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

// The order of a node's keys, and of the first within a section.
var (
	nodeOrder    = []string{"address", "mac", "bmc", "ssh", "firmware", "disk", "hardware", "rack", "slot", "labels"}
	sectionOrder = []string{"address", "user", "password", "previous_password"}
)

// render lets OpenSSH's configuration count if the hosts have systems that the operator logs in to already.
func render(hosts []*host, installed bool) string {
	var b strings.Builder
	b.WriteString("version: 1\n")
	defaults := extractDefaults(hosts)
	if installed && slices.ContainsFunc(hosts, func(h *host) bool { return h.values[addressKey] != nil }) {
		defaults[key{"ssh", "config"}] = &value{text: "true"} // so that the operator's own way to log in works
	}
	if len(defaults) > 0 {
		b.WriteString("\ndefaults:\n")
		writeKeys(&b, "  ", defaults, nil)
	}
	b.WriteString("\nnodes:\n")
	for _, h := range hosts {
		for _, warning := range h.warnings {
			b.WriteString("  # " + warning + "\n")
		}
		b.WriteString("  - name: " + quote(h.name) + "\n")
		writeKeys(&b, "    ", h.values, h.macs)
	}
	return b.String()
}

// extractDefaults moves shared values from the hosts to the defaults. It lifts only a key that every host sets,
// so that none gains a value: all must agree on it or, for a login and the firmware, most.
func extractDefaults(hosts []*host) map[key]*value {
	var withBMC []*host
	for _, h := range hosts {
		if h.values[bmcAddress] != nil || h.values[bmcUser] != nil || h.values[bmcPassword] != nil {
			withBMC = append(withBMC, h)
		}
	}
	defaults := map[key]*value{}
	for _, among := range [][]*host{hosts, withBMC} {
		if len(among) < 2 {
			continue
		}
		for _, k := range slices.Collect(maps.Keys(among[0].values)) {
			if k == addressKey || k == bmcAddress || len(among) < len(hosts) && k.section != "bmc" ||
				slices.ContainsFunc(among, func(h *host) bool { return h.values[k] == nil }) {
				continue
			}
			text, uses, _ := commonest(among, k)
			byMost := k.section == "bmc" || k.section == "ssh" || k == firmwareKey
			if uses < len(among) && (!byMost || 2*uses <= len(among)) {
				continue
			}
			for _, h := range among {
				if v := h.values[k]; v.text == text {
					defaults[k] = v
					delete(h.values, k)
				}
			}
		}
	}
	return defaults
}

func writeKeys(b *strings.Builder, indent string, values map[key]*value, macs []string) {
	rank := func(k key) int { return slices.Index(sectionOrder, k.name) & 0xff } // the others come last
	keys := slices.SortedFunc(maps.Keys(values), func(a, b key) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.name, b.name))
	})
	for _, name := range nodeOrder {
		var entries []string
		for _, k := range keys {
			if k.section == name {
				entries = append(entries, quote(k.name)+": "+spell(k, values[k].text))
			}
		}
		var text string
		switch single := (key{"", name}); {
		case single == macKey && len(macs) == 1:
			text = `"` + macs[0] + `"`
		case single == macKey && len(macs) > 1:
			text = `["` + strings.Join(macs, `", "`) + `"]`
		case values[single] != nil:
			text = spell(single, values[single].text)
		case name == "bmc" && len(entries) == 1 && values[bmcAddress] != nil:
			text = spell(bmcAddress, values[bmcAddress].text)
		case len(entries) > 0:
			text = "{" + strings.Join(entries, ", ") + "}"
		default:
			continue
		}
		b.WriteString(indent + name + ": " + text + "\n")
	}
}

func spell(k key, text string) string {
	switch k {
	case bmcPassword, previousPassword, sshPassword: // YAML already
		return text
	case sshPort, slotKey, key{"bmc", "cipher"}, key{"bmc", "insecure"}, key{"ssh", "sudo"}, key{"ssh", "config"},
		key{"disk", "rotational"}: // numbers and truths
		return text
	case bmcAddress:
		return quote(shortBMC(text))
	}
	return quote(text)
}

var (
	plainText = lazy.Regexp(`^(?:(?:[a-z+]+://[\w.-]+(?::\d+)?|[A-Za-z/]|~/)[\w./-]*|\d+(?:\.\d+){3}(?::\d+)?|\d+GiB)$`)
	retyped   = lazy.Regexp(`^(?i:y|n|yes|no|on|off|true|false|null|e\d+)$`)
)

// quote leaves plain only what every YAML reader takes for text. Go's escapes are all YAML's too.
func quote(text string) string {
	if plainText().MatchString(text) && !retyped().MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}
