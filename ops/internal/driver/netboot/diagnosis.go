package netboot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

const (
	console      = "the node's console"
	secureAdvice = "If Secure Boot is on, it refuses iPXE: give the node boot: {secure: true}"
	// Some firmware trusts only Windows until this is switched on.
	trustCheck = "that the firmware trusts Microsoft's third-party UEFI CA and hasn't revoked this shim"
	// overloadCheck takes the place of a stage's own advice, since the machine may simply have given up on us.
	overloadCheck = "the load on this machine, its network link and the store's disk or server, and then try again"
)

// Diagnosis says in one line how far the boot came, and what to check.
func (g *Grant) Diagnosis() string {
	s := g.service
	_, unread := s.refresh(s.ctx, g.site.host, g)
	s.mu.Lock()
	silent := s.silent
	s.mu.Unlock()
	g.mu.Lock()
	defer g.mu.Unlock()

	// Once a node has its script, it needs only this process's own HTTP server.
	if isSuspension(silent) && !g.from.IsValid() {
		return "nobody is answering: " + silent.Error()
	}
	stage, check := g.stage()
	parts := []string{stage}
	overload := g.overload()
	switch {
	case overload == "":
	case g.spent: // it had all that it needed from us
		parts = append(parts, "rackhand was overloaded meanwhile: "+overload)
	default:
		parts = []string{"rackhand was overloaded: " + overload, "the boot stopped at " + stage}
		check = overloadCheck
	}
	if trouble := cmp.Or(g.trouble, g.heard.Trouble); trouble != "" {
		parts = append(parts, trouble)
	}
	if unread != nil && s.ctx.Err() == nil {
		parts = append(parts, unread.Error())
	}
	if silent != nil && !g.spent {
		parts = append(parts, "nobody is answering: "+silent.Error())
	}
	if len(g.heard.Strangers) > 0 && !g.spent {
		macs := slices.Clone(g.heard.Strangers)
		for i, mac := range macs {
			if j := slices.IndexFunc(s.inv.Nodes, func(n *inventory.Node) bool {
				return slices.Contains(n.MAC, mac)
			}); j >= 0 {
				macs[i] += " (listed for " + s.inv.Nodes[j].Name + ")"
			}
		}
		parts = append(parts, "unknown MACs heard: "+strings.Join(macs, ", "))
	}
	return fleet.Clean(strings.Join(parts, "; ") + ". Check " + check)
}

// overload says how the service has kept machines waiting while the grant was open, or is empty. It needs g.mu.
func (g *Grant) overload() string {
	queue := g.service.queue
	if took := max(g.heard.Late, queue.delays.worstSince(g.opened)); took > 0 {
		return fmt.Sprintf("it took up to %s to answer, and firmware soon gives up", took.Round(100*time.Millisecond))
	}
	if others := g.ticket.crowd(); others > 0 && g.from.IsValid() && !g.spent {
		return fmt.Sprintf("it was still sending this node's files, and serving %d other boots", others)
	}
	return ""
}

func (g *Grant) stage() (stage, check string) {
	at, h := g.site, g.heard
	if stage, check = g.signedStage(); stage != "" {
		return stage, check
	}
	switch {
	case g.installedKey != "":
		return "installed but no SSH: the installer reported its end", console +
			", and the address, user and keys that the answer file sets"
	case g.answered.IsValid():
		return fmt.Sprintf("no end of the install: %s fetched the answer file, and posted no host key", g.answered),
			console + " for a question or an error, and that the answer file posts the key to {{.DoneURL}}"
	case g.spent && g.config.installs():
		return fmt.Sprintf("kernel but no answer file: %s fetched all its boot files", g.from),
			console + ", that the cmdline names {{.AnswerURL}} or {{.SeedURL}}, and that the installer has a driver for the network card"
	case g.spent:
		return fmt.Sprintf("kernel but no SSH: %s fetched all its boot files", g.from),
			fmt.Sprintf(
				"%s, that the initrd has a driver for the network card, that the node's boot names any VLAN or bond "+
					"of its switch port, and that port %d is open to this machine",
				console, g.node.SSH.Port)
	case g.fetched > 0:
		return fmt.Sprintf("no initrd: %s fetched the kernel, and not %s", g.from, g.config.files[g.fetched].name),
			console + ", that the kernel suits its processor and firmware, and that it has memory for the initrd"
	case g.from.IsValid():
		return fmt.Sprintf("no kernel: %s fetched the boot script, and no more", g.from), console + " for iPXE's error"
	case h.Running:
		return fmt.Sprintf("no script: iPXE on %s was sent to %s, and didn't come", h.MAC, g.url),
			"that no firewall blocks that port, and that the node gets an address, a route here and no other server's boot file"
	case h.Fetched:
		return fmt.Sprintf("no script: %s fetched iPXE, which then asked for nothing", h.MAC),
			console + ", and that the switch port forwards at once. " + secureAdvice
	case h.MAC != "":
		first := "iPXE"
		if usesGRUB(g.node.Boot) {
			first = "shim"
		}
		check = "that no firewall blocks UDP to " + at.port(at.Ports.TFTP)
		if at.Mode == inventory.NetbootProxy {
			check += fmt.Sprintf(
				" or port %d, and that the site's DHCP server gives the node an address and no boot file",
				at.Ports.Proxy)
		} else {
			check += ", and that no other DHCP server answers the node"
		}
		return fmt.Sprintf("no TFTP: %s asked by DHCP, and didn't fetch %s", h.MAC, first), check
	}
	who := g.cards()
	if at.Mode == inventory.NetbootExternal {
		return fmt.Sprintf("no TFTP: %s didn't ask %s for a boot script", who, at.port(at.Ports.TFTP)),
			"the node's mac, that it boots from the network, the site's DHCP server's boot settings, and the " +
				"firewall. " + secureAdvice
	}
	return fmt.Sprintf("no DHCP: no boot request from %s was heard on %s", who, at.nic.Name),
		fmt.Sprintf("the node's mac, that PXE is on for that card, its cable and VLAN or DHCP relay, and that no firewall blocks UDP port %d",
			at.Ports.DHCP)
}

// signedStage has the stages that only a boot through shim and GRUB can stop at. It returns "" for the others.
func (g *Grant) signedStage() (stage, check string) {
	at, h := g.site, g.heard
	external := at.Mode == inventory.NetbootExternal
	switch {
	case !usesGRUB(g.node.Boot), g.spent && (!bootsByHTTP(g.node) || g.answered.IsValid() || g.installedKey != ""):
		return "", ""
	case bootsByHTTP(g.node):
		return g.httpStage()
	case g.from.IsValid() && g.fetched == 0:
		return fmt.Sprintf("no kernel: %s fetched the boot script, and no more", g.from), console + " for GRUB's error"
	case g.from.IsValid():
		return fmt.Sprintf("no initrd: %s fetched the kernel, and not the initrd", g.from),
			console + ", that the kernel is signed by the distribution that shim is from, and that it has memory " +
				"for the initrd"
	case h.Running:
		check = console + ", and that GRUB is from the same distribution as shim"
		if at.Mode == inventory.NetbootProxy {
			check = fmt.Sprintf("that the site's DHCP server gives the node %s as its next-server, since GRUB asks "+
				"only that one; then %s", at.addr, console)
		}
		return fmt.Sprintf("no script: %s fetched GRUB, which then asked for nothing", h.MAC), check
	case h.Fetched:
		return fmt.Sprintf("no GRUB: %s fetched shim, which then asked for nothing", h.MAC),
			console + ", and " + trustCheck
	case external:
		return fmt.Sprintf("no TFTP: %s didn't fetch shim from %s", g.cards(), at.port(at.Ports.TFTP)),
			"the node's mac, that the site's DHCP server has its lines of rackhand netboot-config, and the firewall"
	}
	return "", ""
}

func (g *Grant) httpStage() (stage, check string) {
	at, h := g.site, g.heard
	const enabled = "that the firmware has HTTP boot on for that card, and allows http:// addresses"
	switch {
	case g.spent:
		return fmt.Sprintf("CD but no SSH: %s fetched the boot CD", g.from),
			fmt.Sprintf("%s, %s, that the initrd has a driver for the network card, that the node's boot names any "+
				"VLAN or bond of its switch port, and that port %d is open to this machine",
				console, trustCheck, g.node.SSH.Port)
	case g.from.IsValid():
		return fmt.Sprintf("no CD: %s asked for the boot CD, and didn't fetch it all", g.from),
			console + ", and that its firmware can boot an ISO image from memory"
	case at.Mode == inventory.NetbootExternal:
		return fmt.Sprintf("no HTTP: %s didn't ask %s for the boot CD", g.cards(), at.port(at.relayPort())),
			enabled + ", that the site's DHCP server has its lines of rackhand netboot-config, and the firewall"
	case h.Firmware != "":
		return fmt.Sprintf("no HTTP: %s was sent to %s, and didn't come", h.MAC, g.url),
			"that no firewall blocks that port, that the node gets an address and a route here, and " + enabled
	}
	return fmt.Sprintf("no DHCP: no request for an HTTP boot from %s was heard on %s", g.cards(), at.nic.Name),
		fmt.Sprintf("the node's mac, %s, its cable and VLAN or DHCP relay, and that no firewall blocks UDP port %d. "+
			"Over IPMI, HTTP boot must be among the firmware's network boot entries", enabled, at.Ports.DHCP)
}

// cards names the MACs that the grant waits for.
func (g *Grant) cards() string {
	if g.discover {
		return "a new MAC"
	}
	return strings.Join(g.node.MAC, " or ")
}
