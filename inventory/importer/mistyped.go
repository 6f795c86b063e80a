package importer

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

// standsForNothing finds what people type in a cell that they can't fill.
func standsForNothing(text string) bool {
	return text != "" && len(text) < 16 && (strings.Trim(text, "-?–—") == "" || slices.Contains([]string{
		"n/a", "n.a.", "tbd", "tba", "tbc", "unknown", "(none)", "<none>", "0.0.0.0",
	}, strings.ToLower(text)))
}

// isPlaceholder also finds words that could be a rack's name or a password, but are no address or serial.
func isPlaceholder(text string) bool {
	return standsForNothing(text) || slices.Contains([]string{
		"na", "none", "null", "nil", "nan", "dhcp", "static", "auto", "true", "false", "yes", "no", "todo", "pending",
		"changeme", "unassigned", "reserved", "not specified", "default string", "to be filled by o.e.m.",
	}, strings.ToLower(text))
}

// withoutPrefixLength makes 192.0.2.11 of 192.0.2.11/24. A network's own address stays as it is, and is refused later.
func withoutPrefixLength(text string) string {
	p, err := netip.ParsePrefix(text)
	if err != nil || p.Masked() == p && p.Bits() < p.Addr().BitLen()-1 {
		return text
	}
	return p.Addr().String()
}

var (
	numberOrBlank = lazy.Regexp(`^(?:\d+|(?i:x+|y+|z+|n+))$`)
	topLevel      = lazy.Regexp(`^\pL[\pL\d-]*\pL$`)
	digitsAndTypo = lazy.Regexp(`^[\dOoIl]*\d[\dOoIl]*$`)
	likeMAC       = lazy.Regexp(`^(?i:[\da-f]{2}(?:[:-][\da-f]{2}){5}|[\da-f]{4}(?:\.[\da-f]{4}){2}|[\da-f]{12})$`)
)

// whyNoHost finds text that would pass as a host name, but was surely meant as something else.
// A name such as 192.0.2.1.example.net is none of these.
func whyNoHost(text string) string {
	if _, err := netip.ParseAddr(text); err == nil {
		return ""
	}
	if _, err := netip.ParsePrefix(text); err == nil {
		return "is a network's"
	}
	labels := strings.Split(strings.TrimSuffix(text, "."), ".")
	numbers := 0
	for _, label := range labels {
		if numberOrBlank().MatchString(label) || digitsAndTypo().MatchString(label) {
			numbers++
		}
	}
	last := labels[len(labels)-1]
	inDomain := topLevel().MatchString(last) && !numberOrBlank().MatchString(last) && !isPlaceholder(last)
	switch {
	case isPlaceholder(text):
		return aPlaceholder
	case likeMAC().MatchString(text):
		return "is a MAC"
	case numbers > 1 && !inDomain, numbers == 3 && len(labels) == 4:
		return "looks like a mistyped IP address"
	}
	return ""
}
