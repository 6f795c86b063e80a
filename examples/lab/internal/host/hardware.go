package host

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"testing/fstest"
)

// findHardware lays out /dev and /sys. Each boot names the disks in another order, as real ones may.
func (s *system) findHardware(boot int) {
	config := s.host.config
	s.hardware, s.devices = fstest.MapFS{}, map[string]Disk{}
	for i, d := range config.Disks {
		name := fmt.Sprintf("sd%c", 'a'+(i+boot)%len(config.Disks))
		drive, link := s.host.drives[d.Serial], fmt.Sprint("pci-0000:00:17.0-ata-", i+1)
		drive.powerUp()
		if d.isNVMe() {
			first, namespace := slices.Index(config.Disks, drive.disks[0]), slices.Index(drive.disks, d)+1
			name = fmt.Sprintf("nvme%dn%d", (first+boot)%len(config.Disks), namespace)
			link = fmt.Sprintf("pci-0000:%02x:00.0-nvme-%d", first+1, namespace)
			s.provide("sys/block/"+name+"/wwid", fmt.Sprintf("eui.%x", d.Serial))
		}
		if d.isATA() {
			s.provide("sys/block/"+name+"/device/vendor", "ATA     ")
		}
		s.devices["/dev/"+name] = d
		s.hardware["dev/"+name] = &fstest.MapFile{Mode: fs.ModeDevice | 0o660}
		s.hardware["dev/disk/by-path/"+link] = &fstest.MapFile{
			Mode: fs.ModeSymlink, Data: []byte("../../" + name),
		}
		rotational := "0"
		if d.Rotational {
			rotational = "1"
		}
		for file, value := range map[string]string{
			"size": fmt.Sprint(d.Size / sector), "ro": "0", "removable": "0",
			"device/serial": drive.disks[0].Serial, "device/model": d.Model,
			"queue/rotational": rotational, "queue/logical_block_size": fmt.Sprint(sector),
		} {
			s.provide("sys/block/"+name+"/"+file, value)
		}
	}
	s.provide("sys/block/loop0/size", "0")
	s.provide("sys/class/net/lo/address", "00:00:00:00:00:00")
	for i, mac := range config.MACs {
		dir := fmt.Sprintf("sys/class/net/eth%d/", i)
		s.provide(dir+"address", mac)
		s.provide(dir+"type", "1")
		s.provide(dir+"device/vendor", "0x8086")
	}
}

func (s *system) provide(name, line string) {
	s.hardware[name] = &fstest.MapFile{Data: []byte(line + "\n"), Mode: 0o444, ModTime: s.started}
}

// route fills the kernel's routing table from a lease.
func (s *system) route(netmask, gateway string) {
	number := func(address string) uint32 {
		if ip := net.ParseIP(address).To4(); ip != nil {
			return binary.LittleEndian.Uint32(ip)
		}
		return 0
	}
	const row = "\neth0\t%08X\t%08X\t%04X\t0\t0\t0\t%08X\t0\t0\t0"
	table := "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT"
	if via := number(gateway); via != 0 {
		table += fmt.Sprintf(row, 0, via, 3, 0)
	}
	address, _, _ := net.SplitHostPort(s.host.config.Address)
	if mask := number(netmask); mask != 0 {
		table += fmt.Sprintf(row, number(address)&mask, 0, 1, mask)
	}
	s.provide("proc/net/route", table)
}
