package inventory

import (
	"encoding/hex"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

var netbootKeys = table[Netboot]{what: "netboot", blank: Netboot{Mode: NetbootProxy, Ports: portKeys.blank},
	keys: []key[Netboot]{
		field("interface", checked(checkName), func(b *Netboot) *string { return &b.Interface }),
		field("listen", ipv4, func(b *Netboot) *netip.Addr { return &b.Listen }),
		field("mode", choice(NetbootProxy, NetbootDHCP, NetbootExternal), func(b *Netboot) *NetbootMode {
			return &b.Mode
		}),
		field("ports", portKeys.read, func(b *Netboot) *NetbootPorts { return &b.Ports }),
		field("ipxe", localPath, func(b *Netboot) *string { return &b.IPXE }),
		field("subnets", list(readSubnet), func(b *Netboot) *[]Subnet { return &b.Subnets }),
		field("profiles", named(readProfile), func(b *Netboot) *map[string]*Profile { return &b.Profiles }).required(),
	}}

var portKeys = table[NetbootPorts]{what: "ports", blank: NetbootPorts{DHCP: 67, Proxy: 4011, TFTP: 69, HTTP: 8069},
	keys: []key[NetbootPorts]{
		field("dhcp", port, func(p *NetbootPorts) *int { return &p.DHCP }),
		field("proxy", port, func(p *NetbootPorts) *int { return &p.Proxy }),
		field("tftp", port, func(p *NetbootPorts) *int { return &p.TFTP }),
		field("http", port, func(p *NetbootPorts) *int { return &p.HTTP }),
	}}

var subnetKeys = table[Subnet]{what: "a subnet", keys: []key[Subnet]{
	field("cidr", cidr, func(s *Subnet) *netip.Prefix { return &s.CIDR }).required(),
	field("gateway", ipv4, func(s *Subnet) *netip.Addr { return &s.Gateway }),
	field("dns", list(ipv4), func(s *Subnet) *[]netip.Addr { return &s.DNS }),
}}

var profileKeys = table[Profile]{what: "a profile", keys: []key[Profile]{
	field("kernel", localPath, func(p *Profile) *string { return &p.Kernel }).required(),
	field("initrd", list(localPath), func(p *Profile) *[]string { return &p.Initrd }),
	field("cmdline", oneLine, func(p *Profile) *string { return &p.Cmdline }),
	field("answer", localPath, func(p *Profile) *string { return &p.Answer }),
}}

var imageKeys = table[Image]{what: "write_image", keys: []key[Image]{
	field("source", imageSource, func(i *Image) *Image { return i }).required(),
	field("sha256", sha256Sum, func(i *Image) *string { return &i.SHA256 }),
}}

var bootKeys = table[Boot]{what: "boot", keys: []key[Boot]{
	field("via", choice(ViaPXE, ViaHTTP, ViaMedia), func(b *Boot) *BootVia { return &b.Via }),
	field("secure", boolean, func(b *Boot) *bool { return &b.Secure }),
	field("vlan", number(1, 4094), func(b *Boot) *int { return &b.VLAN }),
	field("bond", choice("802.3ad", "active-backup", "balance-xor"), func(b *Boot) *string { return &b.Bond }),
}}

var hintKeys = []key[DiskHints]{
	field("serial", oneLine, func(h *DiskHints) *string { return &h.Serial }),
	field("wwn", oneLine, func(h *DiskHints) *string { return &h.WWN }),
	field("path", oneLine, func(h *DiskHints) *string { return &h.Path }),
	field("model", oneLine, func(h *DiskHints) *string { return &h.Model }),
	field("min_size", size, func(h *DiskHints) *int64 { return &h.MinSize }),
	field("max_size", size, func(h *DiskHints) *int64 { return &h.MaxSize }),
	field("rotational", optionalBoolean, func(h *DiskHints) **bool { return &h.Rotational }),
}

// checkBoot refuses what only UEFI can do on a node that boots by BIOS.
func checkBoot(d *decoder, e *entry) {
	switch {
	case e.Firmware != BIOS:
	case e.Boot.Secure:
		d.report(e.line, "set firmware: uefi, or boot: {secure: false}",
			"node %s has firmware bios, and Secure Boot needs UEFI", quote(e.name.text))
	case e.Boot.Via == ViaHTTP || e.Boot.Via == ViaMedia:
		d.report(e.line, "set firmware: uefi, or boot: {via: pxe}",
			"node %s has firmware bios, and a boot via %s needs UEFI", quote(e.name.text), e.Boot.Via)
	}
}

func optionalBoolean(d *decoder, n *yaml.Node, into **bool) {
	*into = new(bool)
	boolean(d, n, *into)
}

func readNetboot(d *decoder, n *yaml.Node, into **Netboot) {
	before := len(d.problems)
	netbootKeys.fresh(d, n, into)
	switch b := *into; {
	case len(d.problems) > before:
	case b.Interface == "" && !b.Listen.IsValid():
		d.noInterfaceAt = n.Line
	case b.Mode == NetbootDHCP && len(b.Subnets) == 0:
		d.report(n.Line, "add subnets: [{cidr: 192.0.2.0/24, gateway: 192.0.2.1}]",
			"netboot in mode dhcp has no subnets")
	}
}

// checkInterface comes after the nodes have been read, since virtual media needs no interface.
func checkInterface(d *decoder) {
	viaMedia := func(n *Node) bool { return n.Boot.Via == ViaMedia }
	if d.noInterfaceAt > 0 && !slices.ContainsFunc(d.inv.Nodes, viaMedia) {
		d.report(d.noInterfaceAt, "add interface: with the one that is on the servers' network",
			"netboot has no interface")
	}
}

func readSubnet(d *decoder, n *yaml.Node, into *Subnet) {
	subnetKeys.read(d, n, into)
	if into.CIDR.IsValid() && into.Gateway.IsValid() && !into.CIDR.Contains(into.Gateway) {
		d.report(n.Line, "give a router on that network", "gateway %s is not in %s", into.Gateway, into.CIDR)
	}
}

func readProfile(d *decoder, name string, n *yaml.Node) *Profile {
	p := &Profile{Name: name}
	profileKeys.read(d, n, p)
	return p
}

var profileName = definedIn("profiles", func(d *decoder) map[string]*Profile {
	if d.inv.Netboot == nil {
		return nil
	}
	return d.inv.Netboot.Profiles
})

var ipv4 = scalar(func(_ *decoder, text string) (netip.Addr, *valueError) {
	ip, err := netip.ParseAddr(text)
	if err != nil || !ip.Is4() || ip.IsUnspecified() {
		return netip.Addr{}, &valueError{
			"is not a host's IPv4 address", "write one such as 192.0.2.1; network boot is IPv4 only",
		}
	}
	return ip, nil
})

var cidr = scalar(func(_ *decoder, text string) (netip.Prefix, *valueError) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil || !prefix.Addr().Is4() {
		return netip.Prefix{}, &valueError{"is not an IPv4 network", "write one such as 192.0.2.0/24"}
	}
	return prefix.Masked(), nil
})

var sha256Sum = scalar(func(_ *decoder, text string) (string, *valueError) {
	text = strings.TrimPrefix(strings.ToLower(text), "sha256:")
	if sum, err := hex.DecodeString(text); err != nil || len(sum) != 32 {
		return "", &valueError{"is not a SHA-256 sum", "write the 64 hex digits that sha256sum prints"}
	}
	return text, nil
})

func imageSource(d *decoder, n *yaml.Node, into *Image) {
	into.written = n.Value
	if !strings.Contains(n.Value, "://") {
		localPath(d, n, &into.Source)
		return
	}
	switch u, err := url.Parse(n.Value); {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		d.report(n.Line, "give a file, or an http or https URL", "source is a URL of a kind that can't be fetched")
	case u.User != nil:
		d.report(n.Line, "download the image, and give its path",
			"source holds a login, which would show in plans and logs")
	default:
		into.Source = n.Value
	}
}

// readImage takes a map, or just the source.
func readImage(d *decoder, n *yaml.Node, into **Image) {
	*into = new(Image)
	if n.Kind == yaml.MappingNode {
		imageKeys.read(d, n, *into)
	} else {
		imageSource(d, n, *into)
	}
	if strings.Contains((*into).Source, "://") && lookup(n, "sha256") == nil {
		d.report(n.Line, "add sha256: with its sum", "an image from a URL has no sha256")
	}
}
