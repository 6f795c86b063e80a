package netboot

import (
	"bytes"
	"debug/pe"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// A node that boots by PXE with Secure Boot on fetches shim, GRUB, its grub.cfg, the kernel and one initrd.
// One that boots by HTTP fetches a CD that holds them all, since Debian 12's signed GRUB speaks no HTTP.
const (
	grubConfigName = "grub.cfg"
	// joinedInitrd is all the initrds as one file. GRUB opens all that it is given before it reads the first, and the
	// transfers of the others would time out meanwhile.
	joinedInitrd = "initrd"

	// Firmware knows a CD by either of these.
	isoName = "boot.iso"
	isoType = "application/vnd.efi-iso"
)

func bootsByHTTP(n *inventory.Node) bool { return n.Boot.Via == inventory.ViaHTTP }

// checkPrograms says why the node can't be given the boot programs that it needs.
func checkPrograms(b *inventory.Netboot, r Request) error {
	n, grub := r.Node, netGRUBFile
	switch {
	case !usesGRUB(n.Boot):
		return checkLoader(b, n.Firmware)
	case b.Mode == inventory.NetbootExternal && len(n.MAC) == 0:
		return errors.New("it has no mac, by which the site's DHCP server must know a node that boots by HTTP or " +
			"with Secure Boot. Add it, and give that server the lines of: rackhand netboot-config")
	case bootsByHTTP(n):
		grub = cdGRUBFile
	}
	_, _, err := signedPrograms(r.Profile, grub)
	return err
}

// NeedsSecureBootOff reports whether the node would be given an iPXE that nobody has signed.
// A site may have signed its own.
func NeedsSecureBootOff(b *inventory.Netboot, n *inventory.Node) bool {
	if b == nil || n.Firmware == inventory.BIOS || usesGRUB(n.Boot) {
		return false
	}
	for _, l := range []*loader{uefi, arm64} {
		if path, err := l.path(b); err == nil && hasSignature(path) {
			return false
		}
	}
	return true
}

func hasSignature(path string) bool {
	program, err := pe.Open(path)
	if err != nil {
		return false
	}
	defer program.Close()
	header, ok := program.OptionalHeader.(*pe.OptionalHeader64)
	return ok && header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY].Size > 0
}

// serveSigned serves what a card asks for before it knows the grant's token.
func (g *Grant) serveSigned(w http.ResponseWriter, r *http.Request, name string, from netip.Addr) bool {
	card, name, _ := strings.Cut(name, "/")
	mac := strings.ReplaceAll(card, "-", ":")
	if !g.isCard(mac) || g.isSpent() {
		return false
	}
	if bootsByHTTP(g.node) {
		return name == isoName && (g.refuseAddress(w, from) || g.serveISO(w, r, mac, from))
	}
	switch name {
	case shimFile, shimNext:
		g.serveProgram(w, r, name)
		return true
	case grubConfigName:
		return g.refuseAddress(w, from) || g.serveGRUBConfig(w, mac, from)
	}
	return false
}

func (g *Grant) isSpent() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.spent
}

func (g *Grant) serveProgram(w http.ResponseWriter, r *http.Request, name string) {
	shim, grub, err := signedPrograms(g.config.profile, netGRUBFile)
	switch {
	case err != nil:
		g.reportError(w, http.StatusInternalServerError, err.Error())
	case name == shimFile:
		http.ServeFile(w, r, shim)
	default:
		http.ServeFile(w, r, grub)
	}
}

// leaseOf is what is known of the lease that a machine has booted with. Of a site's, that is only the address.
func (g *Grant) leaseOf(from netip.Addr) fleet.Lease {
	if g.site.Mode == inventory.NetbootDHCP {
		return *leaseFor(g.site.Netboot, g.node)
	}
	return fleet.Lease{Address: netip.PrefixFrom(from, 0)}
}

func (g *Grant) serveGRUBConfig(w http.ResponseWriter, mac string, from netip.Addr) bool {
	folder := "/" + nodeFile(mac, g.token) + "/"
	config, err := g.config.grubConfig(folder, []string{joinedInitrd}, g.base(), mac, g.leaseOf(from))
	if err != nil {
		g.reportError(w, http.StatusInternalServerError, err.Error())
		return true
	}
	if !g.begin(mac, from) {
		return false
	}
	g.reportStage("fetched the boot script")
	send(w, config)
	return true
}

// serveJoinedInitrd serves the profile's initrds and then the overlay, to the address that fetched the kernel.
func (g *Grant) serveJoinedInitrd(w http.ResponseWriter, from netip.Addr) bool {
	g.mu.Lock()
	ok, overlay := g.fetched > 0 && !g.spent && from == g.from, g.overlay
	g.mu.Unlock()
	if !ok {
		return false
	}
	var parts []io.Reader
	var size int64
	for _, path := range g.config.profile.Initrd {
		f, n, err := openFile(path)
		if err != nil {
			g.reportError(w, http.StatusInternalServerError, err.Error())
			return true
		}
		defer f.Close()
		parts = append(parts, io.LimitReader(f, n), bytes.NewReader(padding(n)))
		size += n + int64(len(padding(n)))
	}
	w.Header().Set("Content-Length", strconv.FormatInt(size+int64(len(overlay)), 10))
	g.sendLastFile(w, from, io.MultiReader(append(parts, bytes.NewReader(overlay))...), size, "fetched the initrd")
	return true
}

func (g *Grant) serveISO(w http.ResponseWriter, r *http.Request, mac string, from netip.Addr) bool {
	g.mu.Lock()
	overlay := g.overlay
	g.mu.Unlock()
	iso := &ISO{shared: g.cd}
	config, err := g.config.grubConfig("/", g.config.initrdNames(), g.base(), mac, g.leaseOf(from))
	if err == nil {
		iso.patches, err = g.cd.patchesFor(config, overlay)
	}
	if err != nil {
		g.reportError(w, http.StatusInternalServerError, err.Error())
		return true
	}
	if !g.begin(mac, from) {
		return false
	}
	g.reportStage("asked for the boot CD")
	w.Header().Set("Content-Type", isoType)
	w.Header().Set("Content-Length", strconv.FormatInt(iso.Size(), 10))
	// Firmware asks for the size first, to set memory aside.
	if r.Method == http.MethodGet {
		g.sendLastFile(w, from, io.NewSectionReader(iso, 0, iso.Size()), g.cd.overlayAt, "fetched the boot CD")
	}
	return true
}

// sendLastFile sends the file that uses the grant up. That happens at secretAt, where the host key may begin: a
// transfer that breaks before can be tried again, and only one ever gets further.
func (g *Grant) sendLastFile(w http.ResponseWriter, from netip.Addr, file io.Reader, secretAt int64, stage string) {
	if _, err := io.CopyN(w, file, secretAt); err != nil {
		return
	}
	g.mu.Lock()
	won := !g.spent && from == g.from
	if won {
		g.overlay, g.spent = nil, true
	}
	g.mu.Unlock()
	if won {
		_, _ = io.Copy(w, file) // if this breaks, the node doesn't boot, and the diagnosis says so
		g.reportStage(stage)
		g.finish(w)
	}
}
