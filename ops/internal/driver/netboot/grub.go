package netboot

import (
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// The signed boot programs, which lie beside a profile's kernel. The firmware trusts shim, and shim trusts its own
// distribution's GRUB and kernels, so they all have to come from one place.
const (
	shimFile    = "shimx64.efi"
	cdGRUBFile  = "gcdx64.efi"
	netGRUBFile = "grubnetx64.efi"
	// shimNext is the name under which shim looks for GRUB, in the folder that it came from itself.
	shimNext = "grubx64.efi"
)

// usesGRUB reports whether a node boots through shim and GRUB. The others boot through iPXE, which isn't signed.
func usesGRUB(b inventory.Boot) bool {
	return b.Secure || b.Via == inventory.ViaHTTP || b.Via == inventory.ViaMedia
}

// signedPrograms returns the paths of a profile's shim, and of the given build of GRUB.
func signedPrograms(p *inventory.Profile, grubFile string) (shim, grub string, err error) {
	dir := filepath.Dir(p.Kernel)
	shim, grub = filepath.Join(dir, shimFile), filepath.Join(dir, grubFile)
	for _, path := range []string{shim, grub} {
		if err := usable(path); err != nil {
			return "", "", fmt.Errorf("profile %s: %w. This way of booting needs a signed shim and GRUB beside the "+
				"kernel; rackhand-build-installer FOLDER puts Debian's there", p.Name, err)
		}
	}
	return shim, grub, nil
}

// kernelWord is one argument as the kernel reads it: spaces between double quotes don't end it.
var kernelWord = lazy.Regexp(`(?:[^\s"]|"[^"]*"?)+`)

// grubArgs returns the profile's cmdline as arguments for GRUB, which itself quotes one that has a space.
func (c *bootConfig) grubArgs(base, mac string) ([]string, error) {
	cmdline, err := c.cmdline(base, mac)
	if err != nil {
		return nil, err
	}
	args := kernelWord().FindAllString(cmdline, -1)
	for i, arg := range args {
		if strings.ContainsAny(arg, `'\`) {
			return nil, fmt.Errorf("%s has the word %q, and GRUB would put a backslash before each ' and \\ in it",
				c.cmdlineName(), arg)
		}
		args[i] = strings.ReplaceAll(arg, `"`, "")
	}
	return args, nil
}

// grubConfig returns the grub.cfg that boots the files in folder, with the card and the address that are given.
// A transfer can break, as when the rackhand that answers TFTP ends, so it tries again. At last GRUB exits, and the
// firmware goes on to its next boot entry.
func (c *bootConfig) grubConfig(folder string, initrds []string, base, mac string, lease fleet.Lease) (string, error) {
	args, err := c.grubArgs(base, mac)
	if err != nil {
		return "", err
	}
	args = insertArgs(args, c.networkArgs(hyphens(mac), ipArg(lease), dnsArg(lease.DNS)))
	boot := "boot"
	if len(initrds) > 0 {
		boot = "if initrd " + folder + strings.Join(initrds, " "+folder) + "; then boot; fi"
	}
	return fmt.Sprintf("for try in 1 2 3; do\nif linux %s%s '%s'; then\n%s\nfi\nsleep 3\ndone\nexit\n",
		folder, kernelName, strings.Join(args, "' '"), boot), nil
}

func (c *bootConfig) initrdNames() (names []string) {
	for _, f := range c.files[1:] {
		names = append(names, f.name)
	}
	return names
}

// ipArg leaves out the netmask of an address whose prefix is 0, which stands for one that isn't known.
func ipArg(lease fleet.Lease) string {
	var netmask, gateway string
	if bits := lease.Address.Bits(); bits > 0 {
		netmask = net.IP(net.CIDRMask(bits, 32)).String()
	}
	if lease.Gateway.IsValid() {
		gateway = lease.Gateway.String()
	}
	return lease.Address.Addr().String() + ":" + netmask + ":" + gateway
}

func dnsArg(servers []netip.Addr) string {
	var octets []string
	for _, server := range servers {
		for _, octet := range server.AsSlice() {
			octets = append(octets, fmt.Sprintf("%02x", octet))
		}
	}
	return strings.Join(octets, "-")
}
