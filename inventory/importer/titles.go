package importer

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// The names of columns and variables, folded, and the likeliest first.
var (
	nameColumns = []string{
		"hostname", "name", "nodename", "servername", "node", "server", "host", "machine",
		"device", "devicename", "fqdn", "machinename", "computername", "xname", "dnsname",
		"rechnername", "主机名", "ホスト名",
	}
	addressColumns = []string{
		"ipaddress", "ip", "address", "ipaddr", "ipv4", "ipv4address", "hostip", "nodeip", "osip", "primaryip",
		"primaryip4", "primaryipv4", "adminip", "sship", "sshhost", "ansiblehost", "ipaddresses",
		"lanip", "mainip", "ipmain", "linuxip", "ubuntuip", "ipadresse", "adresseip", "ip地址",
		"ipv6", "ipv6address", "primaryip6", "primaryipv6",
	}
	// addressVariables lacks such names as "address", which an Ansible role may use for anything.
	addressVariables = []string{"ip", "ipaddress", "ipaddr", "ipv4address", "hostip", "nodeip", "primaryip", "adminip"}

	bmcPrefixes = []string{
		"bmc", "ipmi", "redfish", "idrac", "drac", "ilo", "xcc", "imm", "cimc", "irmc", "oob", "ilom",
	}
	// flatPrefixes has MAAS's too, as in power_address. A column that is just "Power" holds something else.
	flatPrefixes = append(slices.Clip(bmcPrefixes), "power")
	bmcSuffixes  = []string{
		"address", "ip", "ipaddress", "ipaddr", "addr", "ipv4", "ipv4address", "url", "uri", "endpoint", "host",
		"hostname", "fqdn",
	}
	bmcNames     = slices.Concat(joined(flatPrefixes, bmcSuffixes), bmcPrefixes)
	bmcMACTitles = joined(bmcPrefixes, []string{"mac", "macaddress", "macaddr", "lanmac", "mac1"})
	macNames     = joined(
		[]string{
			"boot", "pxe", "provision", "provisioning", "bootstrap", "admin", "primary", "main", "", "nic", "nic1",
			"eth0", "host", "lan", "eth", "ethernet", "onboard",
		},
		[]string{"mac", "macaddress", "macaddr", "macs", "macaddresses", "mac1", "mac2", "macadresse", "mac地址"})
	// numberedMAC takes NIC2 MAC, nic2_mac1, MAC ETH 1 and the like.
	numberedMAC = lazy.Regexp(`^(?:(?:onboard|embedded)?(?:nic|eth|eno|lom|lan|port)\d*)*mac(?:address|addr)?` +
		`(?:nic|eth|eno|lom|lan|port)?\d*$`)

	serialTitles = append(joined([]string{"", "system", "server", "chassis"},
		[]string{"servicetag", "serialnumber", "serialno", "serialnum", "serial", "sn", "svctag"}),
		"seriennummer", "序列号")
	firmwareNames = []string{"bootmode", "firmware"}
	diskNames     = []string{"installdisk", "osdisk", "rootdisk", "bootdisk", "diskpath", "disk"}
	roleNames     = []string{"role", "devicerole"}

	userWords     = []string{"user", "username", "login"}
	passwordWords = []string{"password", "pass", "passwd", "pwd", "pw"}
	factoryWords  = []string{"", "default", "factory", "unique", "initial"}
	// The first list of each pair names the BMC, and so counts before the second.
	passwordTitles = [2][]string{loginTitles(flatPrefixes, passwordWords), joined(factoryWords, passwordWords)}
	userTitles     = [2][]string{loginTitles(flatPrefixes, userWords), joined(factoryWords, userWords)}
)

func joined(prefixes, suffixes []string) []string {
	names := make([]string, 0, len(prefixes)*len(suffixes))
	for _, prefix := range prefixes {
		for _, suffix := range suffixes {
			names = append(names, prefix+suffix)
		}
	}
	return names
}

func loginTitles(prefixes, words []string) []string {
	return joined(slices.Concat(joined(prefixes, factoryWords), joined(factoryWords[1:], prefixes)), words)
}

// A use is what a column does for its row. Each does what those before it do.
type use int

const (
	unknownColumn use = iota
	describes
	identifies // it tells one server from another
	reaches    // it is an address or a MAC
)

var columnUses = sync.OnceValue(func() map[string]use {
	uses := map[string]use{}
	for u, lists := range map[use][][]string{
		describes: {
			sheet.RackTitles, sheet.SlotTitles, firmwareNames, diskNames, roleNames,
			passwordTitles[0], passwordTitles[1], userTitles[0], userTitles[1],
			joined([]string{"ssh"}, slices.Concat(userWords, passwordWords, []string{"port"})),
			joined(flatPrefixes, []string{"port", "protocol", "driver", "type", "systemid"}),
			{"labels", "tags", "diskserial", "diskwwn"},
		},
		identifies: {nameColumns, serialTitles},
		reaches:    {addressColumns, macNames, bmcNames, bmcMACTitles},
	} {
		for _, name := range slices.Concat(lists...) {
			uses[name] = u
		}
	}
	return uses
})

func useOf(name string) use {
	if isNumberedMAC(name) || strings.HasPrefix(name, mappedMAC) {
		return reaches
	}
	if strings.HasPrefix(name, labelPrefix) {
		return describes
	}
	return columnUses()[name]
}

func isNumberedMAC(name string) bool {
	return strings.Contains(name, "mac") && numberedMAC().MatchString(name)
}

// columnName is a title as the lists above have it, if they do.
func columnName(title string) string {
	name := withoutRemark(title)
	if useOf(name) != unknownColumn || name == "networkaddress" {
		return name
	}
	// NetBox puts cf before a custom field. The others change nothing, as in "Server IP" or "Location Rack".
	for _, word := range []string{"cf", "server", "node", "host", "system", "device", "os", "network", "location"} {
		if rest, ok := strings.CutPrefix(name, word); ok && useOf(rest) != unknownColumn {
			if word != "cf" && isLoginWord(rest) {
				return "ssh" + rest
			}
			return rest
		}
	}
	// The order may be the other way round, as in "IP iDRAC", and a generation may follow, as in "iLO5 IP".
	for _, prefix := range bmcPrefixes {
		rest, ok := strings.CutSuffix(name, prefix)
		if !ok {
			rest, ok = strings.CutPrefix(name, prefix)
			rest = strings.TrimLeft(rest, "0123456789")
		}
		if ok && rest != "" && useOf(prefix+rest) != unknownColumn {
			return prefix + rest
		}
	}
	return name
}

func isLoginWord(name string) bool {
	return slices.Contains(userWords, name) || slices.Contains(passwordWords, name)
}

// withoutRemark leaves out a remark, as in "MAC (boot NIC)", unless that may change the meaning, as in "IP (iDRAC)".
func withoutRemark(cell string) string {
	name, remark, remarked := strings.Cut(cell, "(")
	name = fold(name)
	if !remarked {
		return name
	}
	words := strings.FieldsFunc(strings.ToLower(remark), func(r rune) bool { return !unicode.IsLetter(r) })
	says := func(word string) bool { return slices.Contains(words, word) }
	own := slices.IndexFunc(bmcPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	switch said := slices.IndexFunc(bmcPrefixes, says); {
	case slices.ContainsFunc([]string{"switch", "pdu", "gateway", "old", "previous", "height", "console"}, says),
		ofAnotherPart(name, says):
		return fold(cell) // something else's
	case says("redfish") && !says("ipmi"):
		if own >= 0 {
			name = strings.TrimPrefix(name, bmcPrefixes[own])
		}
		return "redfish" + name
	case own >= 0:
		return name
	case said >= 0:
		return bmcPrefixes[said] + name
	case (says("os") || says("ssh")) && (name == "port" || isLoginWord(name)):
		return "ssh" + name
	case says("mgmt"), says("management"): // the BMC at one site, and the system at another
		return fold(cell)
	}
	return name
}

// ofAnotherPart reports whether a remark gives a column to some other disk, card or login than the one that its title
// alone would mean. The system's disk is overwritten, so there the remark must say that it is that one.
func ofAnotherPart(name string, says func(string) bool) bool {
	saysAny := func(words ...string) bool { return slices.ContainsFunc(words, says) }
	switch {
	case slices.Contains(diskNames, name) && name != "disk" && name != "diskpath":
		return false // as in "OS disk (SSD)"
	case strings.HasPrefix(name, "disk"):
		return !saysAny("os", "boot", "system", "root", "install", "path", "optional", "required") ||
			saysAny("data", "storage", "not", "non")
	case slices.Contains(serialTitles, name):
		return saysAny("disk", "drive", "ssd", "hdd", "nvme", "nic", "psu", "gpu", "cpu", "board", "motherboard",
			"mainboard", "enclosure")
	case isLoginWord(name):
		return saysAny("bios", "uefi", "grub", "luks", "disk", "vnc", "snmp", "db", "database")
	}
	return useOf(name) == reaches &&
		saysAny("storage", "iscsi", "san", "nfs", "ceph", "backup", "ib", "infiniband", "rdma", "vip", "floating")
}
