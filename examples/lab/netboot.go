package lab

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/rackhand/rackhand/examples/lab/internal/firmware"
	"github.com/rackhand/rackhand/examples/lab/internal/host"
)

const (
	bootFolder = "boot"
	imageFile  = bootFolder + "/os.img.zst"
)

const netbootSection = `netboot:
  listen: %[1]s
  mode: dhcp
  ports: {dhcp: %[3]d, proxy: %[4]d, tftp: %[5]d, http: %[6]d}
  ipxe: boot/ipxe
  subnets: [{cidr: %[2]s, gateway: %[1]s}]
  profiles:
    installer: {kernel: boot/vmlinuz, initrd: [boot/initrd.img]}
`

func (n *network) netbootSection() string {
	return fmt.Sprintf(netbootSection, n.router(), n.subnet, n.dhcp, n.proxy, n.tftp, n.http)
}

// Image returns the path of the lab's disk image, which is compressed with zstd.
func (r *Rack) Image() string { return filepath.Join(r.dir, imageFile) }

// writeBootFiles writes what the netboot section names, and the image, whose SHA-256 it returns.
func (r *Rack) writeBootFiles() (sum string, err error) {
	image, err := osImage()
	if err != nil {
		return "", fmt.Errorf("making the disk image: %w", err)
	}
	if err := os.MkdirAll(filepath.Join(r.dir, bootFolder, "ipxe"), 0o700); err != nil {
		return "", err
	}
	for name, content := range map[string]string{
		"ipxe/undionly.kpxe": firmware.IPXEForBIOS,
		"ipxe/snponly.efi":   firmware.IPXEForUEFI,
		"shimx64.efi":        firmware.Shim,
		"gcdx64.efi":         firmware.GRUBForCD,
		"grubnetx64.efi":     firmware.GRUBForTFTP,
		"vmlinuz":            firmware.Kernel,
		"initrd.img":         "rackhand-lab: initrd\n",
	} {
		if err := os.WriteFile(filepath.Join(r.dir, bootFolder, name), []byte(content), 0o600); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(image)), os.WriteFile(r.Image(), image, 0o600)
}

func (n *network) firmware(
	address string, mac net.HardwareAddr, console io.Writer, override func() (string, bool),
	cd func() (*io.SectionReader, error),
) *firmware.Firmware {
	router := netip.MustParseAddr(n.router())
	return firmware.New(firmware.Config{
		MAC: mac, Address: netip.PrefixFrom(netip.MustParseAddr(address), n.subnet.Bits()),
		Gateway: router, Server: router,
		DHCPPort: uint16(n.dhcp), ProxyPort: uint16(n.proxy), TFTPPort: uint16(n.tftp),
		Override: override, CD: cd, Console: console,
	})
}

// bootFromNetwork runs the firmware, and notes on the machine's console why that came to nothing.
func (m *machine) bootFromNetwork(ctx context.Context) *host.Memory {
	system, err := m.firmware.Boot(ctx)
	if err != nil {
		// The note is a courtesy, and the boot goes on without it.
		_ = os.WriteFile(m.console, fmt.Appendf(nil, "%s %v\n", time.Now().Format(time.TimeOnly), err), 0o600)
	}
	if system == nil {
		return nil
	}
	return &host.Memory{Files: system.Files, Netmask: system.Netmask, Gateway: system.Gateway}
}
