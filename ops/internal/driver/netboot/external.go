package netboot

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rackhand/rackhand/inventory"
)

// External returns what the site's DHCP server must be told in mode external.
func External(inv *inventory.Inventory) (string, error) {
	b := inv.Netboot
	if b == nil {
		return "", errNoSettings
	}
	if b.Mode != inventory.NetbootExternal {
		return "", errors.New("the site's DHCP server needs no change unless netboot.mode is external")
	}
	at := listenConfig{Netboot: b, addr: b.Listen}
	if !at.addr.IsValid() {
		var err error
		if at, err = locate(b); err != nil {
			return "", err
		}
	}
	var own cardLines
	for _, n := range inv.Nodes {
		for _, mac := range n.MAC {
			switch {
			case bootsByHTTP(n):
				own.addHTTP(mac, "http://"+at.port(at.relayPort())+"/"+nodeFile(mac, isoName))
			case n.Boot.Secure && n.Boot.Via != inventory.ViaMedia:
				own.addShim(mac, at.addr.String())
			}
		}
	}
	return fmt.Sprintf(externalLines, at.addr, at.tftpURL(entryScript), bios.name, uefi.name, arm64.name,
		&own.dnsmasq, &own.isc, &own.kea), nil
}

// cardLines are for the cards that aren't given iPXE. Their requests look like any other's, so each is named.
// Of the lines that match, dnsmasq and ISC dhcpd take the last, and Kea the first.
type cardLines struct{ dnsmasq, isc, kea strings.Builder }

func (c *cardLines) addShim(mac, server string) {
	id, file := strings.ReplaceAll(mac, ":", ""), nodeFile(mac, shimFile)
	// shim finds its folder in the reply's file field, which dnsmasq would otherwise empty in favour of option 67.
	if !strings.Contains(c.dnsmasq.String(), shimFile) {
		c.dnsmasq.WriteString("dhcp-no-override\n")
	}
	fmt.Fprintf(&c.dnsmasq, "dhcp-mac=set:card%s,%s\ndhcp-boot=tag:card%[1]s,%[3]s,,%s\n", id, mac, file, server)
	fmt.Fprintf(&c.isc, "if hardware = 01:%s { filename %q; }\n", mac, file)
	fmt.Fprintf(&c.kea,
		`  {"name": "card%s", "test": "pkt4.mac == 0x%[1]s", "next-server": %q, "boot-file-name": %q},`+"\n",
		id, server, file)
}

// addHTTP has the server call itself HTTPClient too, without which firmware ignores the URL.
func (c *cardLines) addHTTP(mac, url string) {
	id := strings.ReplaceAll(mac, ":", "")
	if !strings.Contains(c.dnsmasq.String(), httpClient) {
		c.dnsmasq.WriteString("dhcp-vendorclass=set:http,HTTPClient\n")
	}
	fmt.Fprintf(&c.dnsmasq, "dhcp-mac=set:card%s,%s\ndhcp-option-force=tag:card%[1]s,tag:http,60,HTTPClient\n"+
		"dhcp-boot=tag:card%[1]s,tag:http,%[3]s\n", id, mac, url)
	fmt.Fprintf(&c.isc, `if hardware = 01:%s and substring(option vendor-class-identifier, 0, 10) = "HTTPClient" `+
		`{ option vendor-class-identifier "HTTPClient"; filename %q; }`+"\n", mac, url)
	fmt.Fprintf(&c.kea, `  {"name": "card%s", "test": "pkt4.mac == 0x%[1]s and substring(option[60].hex, 0, 10) == `+
		`'HTTPClient'", "boot-file-name": %q, "option-data": [{"name": "vendor-class-identifier", `+
		`"data": "HTTPClient", "always-send": true}]},`+"\n", id, url)
}

const externalLines = `# dnsmasq
dhcp-userclass=set:ipxe,iPXE
dhcp-match=set:bios,option:client-arch,0
dhcp-match=set:uefi,option:client-arch,7
dhcp-match=set:uefi,option:client-arch,9
dhcp-match=set:arm64,option:client-arch,11
dhcp-boot=tag:ipxe,%[2]s,,%[1]s
dhcp-boot=tag:!ipxe,tag:bios,%[3]s,,%[1]s
dhcp-boot=tag:!ipxe,tag:uefi,%[4]s,,%[1]s
dhcp-boot=tag:!ipxe,tag:arm64,%[5]s,,%[1]s
%[6]s
# ISC dhcpd
option client-arch code 93 = unsigned integer 16;
next-server %[1]s;
if exists user-class and option user-class = "iPXE" { filename "%[2]s"; }
elsif option client-arch = 00:00 { filename "%[3]s"; }
elsif option client-arch = 00:07 or option client-arch = 00:09 { filename "%[4]s"; }
elsif option client-arch = 00:0b { filename "%[5]s"; }
%[7]s
# Kea, in "Dhcp4"
"client-classes": [
%[8]s  {"name": "ipxe", "test": "option[77].hex == 'iPXE'", "next-server": "%[1]s", "boot-file-name": "%[2]s"},
  {"name": "bios", "test": "not member('ipxe') and option[93].hex == 0x0000", "next-server": "%[1]s", "boot-file-name": "%[3]s"},
  {"name": "uefi", "test": "not member('ipxe') and (option[93].hex == 0x0007 or option[93].hex == 0x0009)", "next-server": "%[1]s", "boot-file-name": "%[4]s"},
  {"name": "arm64", "test": "not member('ipxe') and option[93].hex == 0x000b", "next-server": "%[1]s", "boot-file-name": "%[5]s"}
]
`
