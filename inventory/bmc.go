package inventory

import (
	"encoding/hex"
	"net/url"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	maxIPMIUser = 16
	systemsPath = "/redfish/v1/Systems/"
)

// bmcPorts holds the usual port of each scheme.
var bmcPorts = map[string]uint64{"ipmi": 623, "redfish": 443, "redfish+http": 80}

// parseBMC returns a BMC's full URL.
func parseBMC(text string) (string, *valueError) {
	if strings.Contains(text, "@") {
		return "", &valueError{"holds a login", "move it to the keys user and password of bmc"}
	}
	scheme, rest, isURL := strings.Cut(text, "://")
	if isURL {
		scheme, rest = strings.ToLower(scheme), strings.TrimSuffix(rest, "/")
	} else {
		scheme, rest = "ipmi", text
	}
	usual, known := bmcPorts[scheme]
	if !known {
		return "", &valueError{
			"has an unsupported scheme",
			"use HOST or ipmi://HOST for IPMI, redfish://HOST for Redfish, or redfish+http://HOST for Redfish without TLS",
		}
	}
	address := url.URL{Scheme: scheme}
	var f *valueError
	if host, path, ok := strings.Cut(rest, "/"); ok && scheme != "ipmi" {
		address.Path, f = parseSystemPath(path)
		if f != nil {
			return "", f
		}
		rest = host
	}
	if isURL {
		rest = strings.Replace(rest, "%25", "%", 1)
	}
	address.Host, f = parseHostPort(rest, usual)
	return address.String(), f
}

// parseSystemPath takes what follows the host. The paths above a system name none, and come back empty.
func parseSystemPath(text string) (string, *valueError) {
	path, err := url.PathUnescape("/" + text + "/")
	n := min(len(path), len(systemsPath))
	id := strings.TrimSuffix(path[n:], "/")
	switch {
	case err != nil || !strings.EqualFold(path[:n], systemsPath[:n]) || strings.ContainsAny(id, "/?#") ||
		hasControl(id) || id == "." || id == "..":
		return "", &valueError{
			"has a path that is not a system's",
			"use redfish://HOST" + systemsPath + "ID, or no path if the BMC has one system",
		}
	case id == "":
		return "", nil
	}
	return systemsPath + id, nil
}

// bmcKey is the same for all spellings of a parsed BMC address.
func bmcKey(address string) string { return strings.Replace(address, ".:", ":", 1) }

// readBMC takes a map, or just the address.
func readBMC(d *decoder, n *yaml.Node, into *bmcDraft) {
	if n.Kind != yaml.MappingNode {
		ranged(d, n, &into.address)
		return
	}
	// The ways to check a certificate are one choice, so a node's replaces that of its defaults.
	var chosen []string
	for _, name := range []string{"ca", "fingerprint", "insecure"} {
		if v := lookup(n, name); v != nil {
			if on, _ := parseBool(v.Value); on || name != "insecure" {
				chosen = append(chosen, name)
				into.CA, into.Fingerprint, into.Insecure = "", "", false
			}
		}
	}
	if len(chosen) > 1 {
		d.report(n.Line, "keep one", "bmc has both %s and %s", chosen[0], chosen[1])
	}
	bmcKeys.read(d, n, into)
}

// certificateSum takes a SHA-256 as openssl, a browser or rackhand shows it.
var certificateSum = scalar(func(_ *decoder, text string) (string, *valueError) {
	digits := strings.NewReplacer("sha256", "", "fingerprint", "", "=", "", ":", "", " ",
		"").Replace(strings.ToLower(text))
	if sum, err := hex.DecodeString(digits); err != nil || len(sum) != 32 {
		return "", &valueError{
			"is not a SHA-256 fingerprint", "use the 64 hex digits that rackhand shows when it refuses the certificate",
		}
	}
	return "sha256:" + digits, nil
})

func (d *decoder) checkIPMIUser(e *entry, b *BMC) {
	if strings.HasPrefix(b.Address, "ipmi:") && len(b.User) > maxIPMIUser && e.firstFailure("bmc user") {
		d.report(e.near(e.bmc.address.line), "use the name as the BMC lists it",
			"bmc user %s is longer than the %d bytes that IPMI allows", quote(b.User), maxIPMIUser)
	}
}
