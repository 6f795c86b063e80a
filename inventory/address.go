package inventory

import (
	"encoding/hex"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
)

// parseHost takes a host name or an IP address, which comes back in its usual form and without brackets.
func parseHost(text string) (string, *valueError) {
	const fix = "use a host name or an IP address"
	bare := text
	if len(text) > 2 && text[0] == '[' && text[len(text)-1] == ']' && strings.Contains(text, ":") {
		bare = text[1 : len(text)-1]
	}
	if ip, err := netip.ParseAddr(bare); err == nil {
		if ip.Zone() != "" && checkName(ip.Zone()) != nil {
			return "", &valueError{"has a bad zone", "put an interface's name after the %"}
		}
		return ip.Unmap().String(), nil
	}
	if _, err := netip.ParsePrefix(text); err == nil {
		return "", &valueError{"has a prefix length", "remove the / and what follows it"}
	}
	if f := checkName(text); f != nil {
		return "", &valueError{f.what, fix}
	}
	if strings.Trim(text, "0123456789.") == "" {
		return "", &valueError{"is not an IP address", "use four numbers from 0 to 255, without leading zeros"}
	}
	if strings.Contains(text, "..") || strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return "", &valueError{"is not a host name", fix}
	}
	return text, nil
}

// hostKey is the same for all spellings of a parsed host.
func hostKey(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

// hostWithoutPort is parseHost for a key whose port is set elsewhere.
func hostWithoutPort(portFix string) func(string) (string, *valueError) {
	return func(text string) (string, *valueError) {
		host, f := parseHost(text)
		if f != nil {
			if _, portFlaw := parseHostPort(text, 0); portFlaw == nil {
				f = &valueError{"has a port", portFix}
			}
		}
		return host, f
	}
}

// parseHostPort takes host[:port], and returns host:port. With no usual port, one must be given.
func parseHostPort(text string, usual uint64) (string, *valueError) {
	number := usual
	if host, digits, err := net.SplitHostPort(text); err == nil {
		text = host
		if number, err = strconv.ParseUint(digits, 10, 16); err != nil {
			number = 0
		}
	}
	host, f := parseHost(text)
	if f != nil {
		return "", f
	}
	if number == 0 {
		return "", &valueError{"has no valid port", "use HOST:PORT, with a port from 1 to 65535"}
	}
	if !strings.Contains(host, "%") { // an interface's name keeps its case
		host = strings.ToLower(host)
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

func parseMAC(text string) (string, *valueError) {
	mac, err := net.ParseMAC(text)
	if err != nil {
		mac, err = hex.DecodeString(text)
	}
	if err != nil || len(mac) != 6 {
		return "", &valueError{"is not a MAC address", "use six pairs of hex digits, such as 52:54:00:00:00:11"}
	}
	return mac.String(), nil
}
