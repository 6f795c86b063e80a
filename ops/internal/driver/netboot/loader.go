package netboot

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/insomniacslk/dhcp/iana"

	"github.com/rackhand/rackhand/inventory"
)

// loader is the iPXE binary for one kind of firmware.
type loader struct {
	firmware string
	archs    []iana.Arch // DHCP option 93
	name     string      // over TFTP
	// files are its names in the distributions' packages. Builds that use the firmware's own driver
	// come first, since they work with every card that the firmware can boot from.
	files []string
}

var (
	bios = &loader{"BIOS", []iana.Arch{0}, "undionly.kpxe", []string{"undionly.kpxe"}}
	uefi = &loader{
		"UEFI", []iana.Arch{7, 9}, "ipxe.efi",
		[]string{"snponly.efi", "ipxe-snponly-x86_64.efi", "ipxe.efi", "ipxe-x86_64.efi"},
	}
	arm64 = &loader{
		"ARM64 UEFI", []iana.Arch{11}, "ipxe-arm64.efi",
		[]string{"snponly-arm64.efi", "arm64-efi/snponly.efi", "ipxe-arm64.efi", "arm64-efi/ipxe.efi"},
	}
	loaders = []*loader{bios, uefi, arm64}
)

func findLoader(match func(*loader) bool) *loader {
	if i := slices.IndexFunc(loaders, match); i >= 0 {
		return loaders[i]
	}
	return nil
}

func (l *loader) path(b *inventory.Netboot) (string, error) {
	dirs := []string{"/usr/lib/ipxe", "/usr/share/ipxe"}
	if b.IPXE != "" {
		dirs = []string{b.IPXE}
	}
	for _, dir := range dirs {
		for _, file := range l.files {
			if path := filepath.Join(dir, file); usable(path) == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("no iPXE for %s (%s) can be read in %s; install the package ipxe (ipxe-bootimgs on Fedora and RHEL), or point netboot.ipxe at a folder that has it",
		l.firmware, l.name, strings.Join(dirs, " or "))
}

func checkLoader(b *inventory.Netboot, firmware inventory.Firmware) error {
	if firmware == inventory.BIOS {
		_, err := bios.path(b)
		return err
	}
	// The inventory doesn't say which processor a node has.
	if _, err := arm64.path(b); err == nil {
		return nil
	}
	_, err := uefi.path(b)
	return err
}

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
	return fmt.Sprintf(externalLines, at.addr, at.tftpURL(entryScript), bios.name, uefi.name, arm64.name), nil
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

# ISC dhcpd
option client-arch code 93 = unsigned integer 16;
next-server %[1]s;
if exists user-class and option user-class = "iPXE" { filename "%[2]s"; }
elsif option client-arch = 00:00 { filename "%[3]s"; }
elsif option client-arch = 00:07 or option client-arch = 00:09 { filename "%[4]s"; }
elsif option client-arch = 00:0b { filename "%[5]s"; }

# Kea, in "Dhcp4"
"client-classes": [
  {"name": "ipxe", "test": "option[77].hex == 'iPXE'", "next-server": "%[1]s", "boot-file-name": "%[2]s"},
  {"name": "bios", "test": "not member('ipxe') and option[93].hex == 0x0000", "next-server": "%[1]s", "boot-file-name": "%[3]s"},
  {"name": "uefi", "test": "not member('ipxe') and (option[93].hex == 0x0007 or option[93].hex == 0x0009)", "next-server": "%[1]s", "boot-file-name": "%[4]s"},
  {"name": "arm64", "test": "not member('ipxe') and option[93].hex == 0x000b", "next-server": "%[1]s", "boot-file-name": "%[5]s"}
]
`
