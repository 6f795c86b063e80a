package importer

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

// protocols maps other tools' schemes and drivers to ours. Plain idrac is WS-Man, and ilo, ilo4
// and irmc are their makers' own, so those are absent. libvirt is VirtualBMC, which speaks IPMI.
var protocols = map[string]string{
	"ipmi": "ipmi", "ipmitool": "ipmi", "lanplus": "ipmi", "libvirt": "ipmi", "intel-ipmi": "ipmi",
	"pxe_ipmitool": "ipmi", "agent_ipmitool": "ipmi",
	"redfish": "redfish", "redfish-virtualmedia": "redfish", "redfish-uefihttp": "redfish",
	"idrac-redfish": "redfish", "idrac-virtualmedia": "redfish",
	"ilo5": "redfish", "ilo5-redfish": "redfish", "ilo5-virtualmedia": "redfish",
}

// An endpoint is a BMC's address, in the pieces that other tools keep it in. All but address may be nil.
type endpoint struct {
	address, driver, port, system *value
	namedIPMI                     bool // as ipmi_address is
}

var ipmiVersion = lazy.Regexp(`^(?:ipmi|lan)(?:v?[12]\d?|overlan|lan|lanplus)$`)

// protocolOf also takes a driver as people write it, such as "IPMI 2.0". It is empty for any other protocol.
func protocolOf(driver string) string {
	switch folded := fold(driver); {
	case ipmiVersion().MatchString(folded):
		return "ipmi"
	case folded == "redfishapi", folded == "https":
		return "redfish"
	}
	return protocols[strings.ToLower(driver)]
}

const unspoken = "if the BMC also speaks IPMI or Redfish, set bmc.address"

func (h *host) setBMC(e endpoint) {
	if !h.usable("bmc.address", e.address) || e.address.str() == "" {
		return
	}
	// Without any one of its pieces, the address could be another machine's.
	for _, piece := range []*value{e.driver, e.port, e.system} {
		if !piece.empty() && !h.usable("a part of bmc.address", piece) {
			h.c.note(h, e.address.place, byHand, "bmc.address is incomplete, and was left out")
			return
		}
	}
	refuse := func(fix, why string) { h.c.note(h, e.address.place, fix, "bmc.address %s, and was left out", why) }
	u := parseURL(withoutPrefixLength(e.address.str()))
	if why := whyNoHost(withoutPrefixLength(e.address.str())); why != "" && !strings.Contains(e.address.text, ":") {
		refuse(byHand, why)
		return
	}
	if u == nil {
		refuse("use a host, HOST:PORT or a URL", "is not valid")
		return
	}
	if why := whyNoHost(u.Hostname()); why != "" {
		refuse(byHand, why)
		return
	}
	if port := e.port.str(); port != "" && port != "0" {
		if u.Port() != "" && u.Port() != port {
			refuse("keep one", "has two ports")
			return
		}
		u.Host = net.JoinHostPort(u.Hostname(), port)
	}
	scheme := ourScheme(u, cmp.Or(e.driver.str(), h.guessDriver(u, e)))
	if scheme == "" {
		refuse(unspoken, "has a scheme or driver that is not known to be IPMI or Redfish")
		return
	}
	if system := e.system.str(); system != "" && scheme == "ipmi" {
		h.c.note(h, e.system.place, "if the BMC has several systems, use Redfish",
			"a system's ID means nothing to IPMI, and was left out")
	} else if system != "" {
		u.Path = "/" + strings.TrimPrefix(system, "/")
		if !strings.Contains(system, "/") {
			u.Path = "/redfish/v1/Systems/" + system
		}
	}
	if scheme == "ipmi" && webPorts[u.Port()] != "" {
		h.c.note(h, e.address.place, "for Redfish, write redfish:// before it",
			"bmc.address is IPMI as the file says, but on a web server's port")
	}
	h.set(bmcAddress, e.address.with((&url.URL{Scheme: scheme, Host: u.Host, Path: u.Path}).String()))
	if password, ok := u.User.Password(); ok {
		h.setSecret(bmcPassword, e.address.with(password))
	}
	h.set(bmcUser, e.address.with(u.User.Username()))
	if level, ok := strings.CutPrefix(strings.ToLower(u.RawQuery), "privilegelevel="); ok {
		h.setPrivilege(e.address.with(level))
	} else if u.RawQuery != "" || u.Fragment != "" {
		h.c.note(h, e.address.place, "check that the rest is enough", "what follows ? or # in bmc.address was left out")
	}
}

// webPorts has the transport that each of a web server's usual ports means.
var webPorts = map[string]string{"443": "https", "8443": "https", "80": "http"}

// guessDriver is for an address that neither its scheme nor a driver explains, and may change the URL to suit.
// It is empty for IPMI, which a bare host means.
func (h *host) guessDriver(u *url.URL, e endpoint) string {
	const fix = "if the BMC has only IPMI, write just its host"
	isWeb := u.Scheme == "http" || u.Scheme == "https"
	switch {
	case !e.driver.empty(), u.Scheme != "" && !isWeb, strings.HasPrefix(u.Path, "/redfish"):
		return ""
	case isWeb:
		// This is the address of its pages. Those on port 80 only lead to TLS, and a password must not go there.
		if u.Port() == "" {
			u.Scheme = "https"
		}
		u.Path, u.RawQuery, u.Fragment = "", "", ""
		h.c.note(h, e.address.place, fix, "bmc.address is a web address, and its host was taken for Redfish")
	case webPorts[u.Port()] != "":
		u.Scheme = webPorts[u.Port()]
		h.c.note(h, e.address.place, fix, "bmc.address has a web server's port, and was taken for Redfish")
	case !e.system.empty():
		h.c.note(h, e.address.place, fix, "bmc.address has a system's ID, and was taken for Redfish")
	default:
		// VirtualBMC's ports follow 623, as in 6230.
		if u.Port() != "" && !e.namedIPMI && !strings.HasPrefix(u.Port(), "62") {
			h.c.note(h, e.address.place, "for Redfish, write redfish:// before it",
				"bmc.address has an unusual port, and was taken for IPMI")
		}
		return ""
	}
	return "redfish"
}

// parseURL also takes a bare host. It returns nil for what is neither.
func parseURL(text string) *url.URL {
	if ip, err := netip.ParseAddr(text); err == nil && ip.Is6() {
		return &url.URL{Host: "[" + text + "]"}
	}
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	u, err := url.Parse(text)
	// A password with a / or # in it ends the host early.
	if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil
	}
	return u
}

// ourScheme is empty where the protocol is another, or unknown.
func ourScheme(u *url.URL, driver string) string {
	name, transport, _ := strings.Cut(u.Scheme, "+")
	if name == "http" || name == "https" {
		name, transport = "", name
	}
	name = cmp.Or(name, driver)
	if name == "" && strings.HasPrefix(u.Path, "/redfish") {
		name = "redfish"
	}
	switch protocol := protocolOf(cmp.Or(name, "ipmi")); {
	case transport == "", protocol == "redfish" && transport == "https":
		return protocol
	case protocol == "redfish" && transport == "http":
		return "redfish+http"
	}
	return ""
}

func (h *host) setPrivilege(v *value) {
	if h.usable("bmc.privilege", v) {
		h.set(key{"bmc", "privilege"}, v.with(strings.ToLower(v.text)))
	}
}

func (h *host) setInsecure(v *value) {
	if v.truth() != "false" && !strings.HasPrefix(h.text(bmcAddress), "ipmi:") {
		h.setTruth(key{"bmc", "insecure"}, v)
	}
}

// setVerify takes Ironic's verify_ca: a truth, or the path of the authorities.
func (h *host) setVerify(v *value) {
	switch v.truth() {
	case "true":
	case "false":
		h.setInsecure(v.with("true"))
	default:
		h.set(key{"bmc", "ca"}, v)
	}
}

// dropLongUsers applies the one rule that check can't, as it spans two keys.
func (c *converter) dropLongUsers() {
	const longest = 16
	for _, h := range c.hosts {
		if strings.HasPrefix(h.text(bmcAddress), "ipmi:") && len(h.text(bmcUser)) > longest {
			c.note(h, h.values[bmcUser].place, "use the name as the BMC lists it",
				"bmc.user is longer than the %d bytes that IPMI allows, and was left out", longest)
			delete(h.values, bmcUser)
		}
	}
}

// setBridged withholds the login: without the bridge, a command would switch the controller in front of the node.
func (h *host) setBridged(at place) {
	delete(h.values, bmcUser)
	delete(h.values, bmcPassword)
	h.c.note(h, at, "give it a BMC that is its own, or remove bmc",
		"IPMI bridging is not supported, so bmc.address may be another machine's; its login was left out")
	h.warnings = append(h.warnings,
		"This BMC was reached through IPMI bridging, which is not supported. The address may be another machine's.")
}

var usualPort = lazy.Regexp(`^(?:ipmi://([^\[/]+):623|ipmi://([^\[/]+)|(ipmi://[^/]+):623|(redfish://[^/]+):443(/.*)?|(redfish\+http://[^/]+):80(/.*)?)$`)

// shortBMC leaves out of a full URL what the inventory assumes.
func shortBMC(address string) string { return usualPort().ReplaceAllString(address, "$1$2$3$4$5$6$7") }
