//go:build metal

package metal

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
)

const (
	ovmfCode = "/usr/share/OVMF/OVMF_CODE_4M.fd"
	ovmfVars = "/usr/share/OVMF/OVMF_VARS_4M.fd"
	// These have Microsoft's keys enrolled, as a server does.
	secureCode = "/usr/share/OVMF/OVMF_CODE_4M.ms.fd"
	secureVars = "/usr/share/OVMF/OVMF_VARS_4M.ms.fd"
)

// Password is that of every BMC's user "admin".
const Password = "hunter22"

// Config describes a machine.
type Config struct {
	// Number, from 10 to 99, ends its MAC 00:00:5e:00:53:NN and its BMC's address 198.51.100.NN.
	Number int
	// UEFI machines boot by the firmware's own PXE. The others have iPXE in their card's ROM.
	UEFI bool
	// SecureBoot makes a UEFI machine run only what is signed.
	SecureBoot bool
	// HTTPBoot makes a UEFI machine's network boot an HTTP boot, as its setup would.
	HTTPBoot bool
	// Redfish has its BMC speak Redfish too, and gives it a virtual CD drive.
	Redfish bool
	// NetworkFirst makes the machine ignore its BMC's boot device, and always try the network and then the disk.
	NetworkFirst bool
	// Trunk gives it a second card, 00:00:5e:00:54:NN, and a switch that wants both in an LACP bond, with the tag VLAN.
	Trunk     bool
	MemoryMiB int // 512 by default
	// System is for a machine whose install is not what is tested. It takes the place of Disks.
	System *Preinstalled
	// Disks start blank. A BIOS boots from the first; UEFI follows its boot entries, and then tries each in turn.
	Disks []Disk
}

// Disk describes a disk.
type Disk struct {
	Device string // QEMU's name: virtio-blk-pci, nvme or ide-hd, which is on AHCI
	Serial string
	Size   int64
	Sector int // 512 by default
	// Pulled leaves the disk out of the machine. Change it only while that is off.
	Pulled bool
	// IgnoresErase makes an NVMe disk report that a format has succeeded, and keep its data.
	IgnoresErase bool
}

// Machine is a server with a BMC. It starts off.
type Machine struct {
	Config
	BMC     *ipmisim.BMC
	network *Network
	dir     string
	trunk   *trunk
	cd      virtualCD
}

// Add plugs a machine in until the test ends. Only the test's own goroutine may call it.
func (n *Network) Add(config Config) *Machine {
	t := n.t
	t.Helper()
	m := &Machine{Config: config, network: n, dir: t.TempDir()}
	for i, disk := range m.Disks {
		require.NoError(t, os.WriteFile(m.DiskPath(i), nil, 0o600))
		require.NoError(t, os.Truncate(m.DiskPath(i), disk.Size))
		if disk.IgnoresErase {
			m.serveLyingDisk(i)
		}
	}
	if m.System != nil {
		m.makeOverlay()
	}
	if m.UEFI {
		template := ovmfVars
		if m.SecureBoot {
			template = secureVars
		}
		vars, err := os.ReadFile(template)
		require.NoError(t, err, "install it with: apt-get install ovmf")
		require.NoError(t, os.WriteFile(m.path("vars"), vars, 0o600))
	}
	address := fmt.Sprint("198.51.100.", m.Number)
	n.ip("tuntap add tap%d mode tap", m.Number)
	if m.Trunk {
		m.trunk = newTrunk(m)
	} else {
		n.ip("link set tap%d master %s up", m.Number, Bridge)
	}
	n.ip("address add %s/32 dev lo", address)
	m.BMC = ipmisim.Start(t, ipmisim.Config{
		Address: address, Port: 623, Password: Password, OnPower: m.writeHook(), Button: true,
		SerialPort: m.serialPort(),
	})
	m.supplyPower()
	if m.Redfish {
		m.serveRedfish(address)
	}
	t.Cleanup(func() {
		if t.Failed() {
			console := m.Console()
			t.Logf("machine %d, after %q:\n%s", m.Number, m.BMC.Calls(), console[max(0, len(console)-6000):])
		}
	})
	return m
}

// DiskPath returns the file that holds a disk.
func (m *Machine) DiskPath(index int) string { return m.path(fmt.Sprint("disk", index)) }

var escapes = regexp.MustCompile(`\x1b(\[[0-9;=?]*[A-Za-z]|[()].|c)|[\r\x00\x0e\x0f]`)

// Console returns all that the machine has written to its serial port, and QEMU's own complaints.
func (m *Machine) Console() string { return escapes.ReplaceAllString(readFile(m.path("console")), "") }

// COM2 returns all that the machine has written to its second serial port.
func (m *Machine) COM2() string { return escapes.ReplaceAllString(readFile(m.path("com2")), "") }

func (m *Machine) path(name string) string { return filepath.Join(m.dir, name) }

// fromNetwork says where the boot that begins now looks first. A boot device holds for one boot.
func (m *Machine) fromNetwork() bool {
	calls := m.BMC.Calls()
	for i := len(calls) - 2; i >= 0 && calls[i] != "power 1"; i-- {
		if device, ok := strings.CutPrefix(calls[i], "boot "); ok {
			return m.NetworkFirst || device == "pxe"
		}
	}
	return m.NetworkFirst
}

// qemu returns the command for one boot. It emulates the CPU, since /dev/kvm can exist and not work.
func (m *Machine) qemu() []string {
	words := []string{
		"qemu-system-x86_64", "-accel", "tcg", "-machine", "q35", "-nodefaults", "-nographic",
		"-m", fmt.Sprint(cmp.Or(m.MemoryMiB, 512)),
		"-uuid", m.BMC.UUID, "-smbios", "type=1,serial=" + m.BMC.Serial, "-boot", "menu=on,splash-time=0",
		"-chardev", "file,id=console,append=on,path=" + m.path("console"), "-serial",
		"chardev:console", "-monitor", "stdio",
		"-chardev", "file,id=com2,append=on,path=" + m.path("com2"), "-serial", "chardev:com2",
		"-device", "virtio-rng-pci",
	}
	var options string
	if m.fromNetwork() {
		options = ",bootindex=1"
	}
	if m.UEFI {
		options += ",romfile="
		if m.HTTPBoot {
			words = append(words, "-fw_cfg", "name=opt/org.tianocore/IPv4PXESupport,string=n",
				"-fw_cfg", "name=opt/org.tianocore/IPv6PXESupport,string=n")
		}
		code := ovmfCode
		if m.SecureBoot {
			code = secureCode
			words = append(words, "-machine", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on")
		}
		words = append(words, "-drive", "if=pflash,format=raw,readonly=on,file="+code,
			"-drive", "if=pflash,format=raw,file="+m.path("vars"))
	}
	words = append(words, card(fmt.Sprint("tap", m.Number), fmt.Sprint("00:00:5e:00:53:", m.Number), options)...)
	if m.Trunk {
		words = append(words, card(m.trunk.second, fmt.Sprint("00:00:5e:00:54:", m.Number), ",romfile=")...)
	}
	if m.Redfish {
		words = append(words, m.cdOptions()...)
	}
	if m.System != nil {
		words = append(words, m.preinstalledOptions()...)
	}
	first := slices.IndexFunc(m.Disks, func(d Disk) bool { return !d.Pulled })
	for i, disk := range m.Disks {
		if disk.Pulled {
			continue
		}
		device := fmt.Sprintf("%s,drive=disk%d,serial=%s", disk.Device, i, disk.Serial)
		if disk.Sector != 0 {
			device += fmt.Sprintf(",logical_block_size=%d,physical_block_size=%[1]d", disk.Sector)
		}
		if i == first && !m.UEFI { // OVMF would rewrite its boot order to suit
			device += ",bootindex=2"
		}
		words = append(words, "-drive",
			fmt.Sprintf("if=none,id=disk%d,format=raw,cache=unsafe,file=%s", i, m.diskSource(i)), "-device", device)
	}
	return words
}

// card has a speed, without which LACP won't use it, and leaves no checksums to a switch that can't finish them.
func card(tap, mac, options string) []string {
	return []string{
		"-netdev", fmt.Sprintf("tap,id=%s,ifname=%[1]s,script=no,downscript=no,vnet_hdr=off", tap),
		"-device", fmt.Sprintf("virtio-net-pci,netdev=%s,mac=%s,speed=1000,duplex=full%s", tap, mac, options),
	}
}
