package netboot

import (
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
