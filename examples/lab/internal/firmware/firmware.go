// Package firmware simulates what runs before a server's disk: PXE or HTTP boot, and the iPXE, or shim and
// GRUB, that it loads.
// It sends real DHCP, TFTP and HTTP packets, from the node's own address and only to loopback addresses.
package firmware

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	faultPXEFirst   = "pxe-first"
	faultNoPXE      = "no-pxe"
	faultNoCD       = "no-cd"
	faultNoTFTP     = "no-tftp"
	faultWrongMAC   = "wrong-mac"
	faultPanic      = "kernel-panic"
	faultSecureBoot = "secure-boot"
	faultHTTPBoot   = "http-boot"

	// patience is how long a server may stay silent. A boot that nobody asked for waits only a glance.
	patience = 5 * time.Second
	glance   = time.Second
	resend   = 250 * time.Millisecond
)

// Faults describes what SetFault can switch on.
var Faults = map[string]string{
	faultPXEFirst:   "the machine always tries the network before its disk",
	faultNoPXE:      "the machine never asks to boot from the network",
	faultNoCD:       "the machine passes over its virtual CD, and boots from its disk",
	faultNoTFTP:     "the machine gets its DHCP answer, but its TFTP requests are lost",
	faultWrongMAC:   "the machine boots from a network card that the inventory doesn't list",
	faultPanic:      "a kernel from the network panics once it is loaded",
	faultSecureBoot: "the machine has Secure Boot on, and so refuses iPXE",
	faultHTTPBoot:   "the machine's network boot entry is HTTP boot, and not PXE",
}

// The contents of the stand-ins for programs. Nothing else will run, so a wrong or damaged file shows.
const (
	IPXEForBIOS = "rackhand-lab: iPXE for BIOS\n"
	IPXEForUEFI = "rackhand-lab: iPXE for x86-64 UEFI\n"
	Kernel      = "rackhand-lab: kernel\n"
)

// Config describes a server's firmware, and the network that it is plugged into.
type Config struct {
	MAC net.HardwareAddr
	// Address is the node's own. Its prefix and Gateway hold when no DHCP server gives others.
	Address netip.Prefix
	Gateway netip.Addr
	// Server is where the network relays DHCP to.
	Server                        netip.Addr
	DHCPPort, ProxyPort, TFTPPort uint16
	// Override takes the BMC's choice for this boot: "pxe", "http", another device, or "" for none.
	Override func() (device string, uefi bool)
	// CD gives what is in the BMC's virtual drive, for the override "cd".
	CD func() (*io.SectionReader, error)
	// Console is the serial port. It may be nil.
	Console io.Writer
}

// System is a Linux that was loaded into memory.
type System struct {
	Files            map[string][]byte // of its last initrd, by absolute path
	Netmask, Gateway string
}

// Firmware is one server's.
type Firmware struct {
	config Config

	mu     sync.Mutex
	faults map[string]bool
	bios   bool // the mode of the last override
}

// New returns firmware that boots from the disk unless it is told otherwise.
func New(config Config) *Firmware { return &Firmware{config: config, faults: map[string]bool{}} }

// SetFault switches one of Faults on or off, from the next boot.
func (f *Firmware) SetFault(name string, on bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults[name] = on
}

var errPanic = errors.New("kernel panic")

// Boot returns the system that it loaded from the network. With none, the disk is next, and the
// error is what the console would show. After a panic it returns only when ctx ends.
func (f *Firmware) Boot(ctx context.Context) (*System, error) {
	b := f.begin()
	if b == nil {
		return nil, nil
	}
	if b.fromCD {
		f.show("Booting from the virtual CD")
	} else {
		f.show("Booting from the network, with MAC " + b.MAC.String())
	}
	system, err := b.run(ctx)
	switch {
	case errors.Is(err, errPanic):
		f.show("Kernel panic - not syncing: Attempted to kill init!")
		<-ctx.Done()
	case err != nil && ctx.Err() == nil:
		f.show(err.Error())
	}
	return system, err
}

func (f *Firmware) show(line string) {
	if f.config.Console != nil {
		fmt.Fprint(f.config.Console, line, "\r\n")
	}
}

// A boot is one attempt to start from the network.
type boot struct {
	Config
	uefi, noTFTP, panics bool
	secure, byHTTP       bool
	fromCD, noCD         bool
	firstWait            time.Duration
	netmask              net.IPMask
}

func (f *Firmware) begin() *boot {
	device, uefi := f.config.Override()
	f.mu.Lock()
	defer f.mu.Unlock()
	if device != "" {
		f.bios = !uefi
	}
	b := &boot{
		Config: f.config, uefi: !f.bios, noTFTP: f.faults[faultNoTFTP], panics: f.faults[faultPanic],
		secure: f.faults[faultSecureBoot], byHTTP: device == "http" || f.faults[faultHTTPBoot],
		firstWait: patience, netmask: net.CIDRMask(f.config.Address.Bits(), 32),
	}
	asked := device == "pxe" || device == "http"
	switch {
	case device == "cd":
		b.fromCD, b.noCD = true, f.faults[faultNoCD]
	case f.faults[faultNoPXE], !asked && !f.faults[faultPXEFirst]:
		return nil
	case !asked:
		b.firstWait = glance
	}
	if f.faults[faultWrongMAC] {
		b.MAC = slices.Clone(b.MAC)
		b.MAC[0] ^= 0x04
	}
	return b
}

func (b *boot) run(ctx context.Context) (*System, error) {
	if b.fromCD {
		return b.runCD()
	}
	offer, err := b.dhcp(ctx, false, b.firstWait)
	if err != nil {
		return nil, fmt.Errorf("PXE: %w", err)
	}
	if b.byHTTP {
		return b.httpBoot(ctx, offer)
	}
	if b.noTFTP {
		return nil, errors.New("PXE: no answer from TFTP")
	}
	program, err := b.tftp(ctx, offer.server, offer.file)
	if err != nil {
		return nil, fmt.Errorf("PXE: TFTP of %s: %w", offer.file, err)
	}
	if b.uefi && string(program) == Shim {
		return b.shim(ctx, offer)
	}
	if b.uefi && b.secure {
		return nil, fmt.Errorf("PXE: %s: Access Denied", offer.file)
	}
	want := IPXEForBIOS
	if b.uefi {
		want = IPXEForUEFI
	}
	if !bytes.Equal(program, []byte(want)) {
		return nil, fmt.Errorf("PXE: %s is not a program for this firmware", offer.file)
	}
	if offer, err = b.dhcp(ctx, true, patience); err != nil {
		return nil, fmt.Errorf("iPXE: %w", err)
	}
	system, err := (&ipxe{boot: b}).start(ctx, offer)
	if err != nil {
		return nil, fmt.Errorf("iPXE: %w", err)
	}
	return system, nil
}
