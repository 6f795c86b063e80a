package netboot

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"
	"golang.org/x/net/ipv4"
	"golang.org/x/sync/errgroup"

	"github.com/rackhand/rackhand/ops/fleet"
)

const (
	// Firmware begins its class identifier with one of these, and heeds only a server that answers with the same.
	pxeClient  = "PXEClient"
	httpClient = "HTTPClient"
	// leaseTime is long, because nobody renews a lease once its grant is closed.
	leaseTime = 24 * time.Hour
	// Requests are handled side by side, so that they share the store's reads and commits.
	maxRequests = 1024
	// socketBuffer has room for a request from each machine of a hall. The kernel may allow less.
	socketBuffer = 4 << 20
)

// requestKey is the same for a request and its repeats.
type requestKey struct {
	mac         string
	transaction dhcpv4.TransactionID
	kind        dhcpv4.MessageType
	from        string
}

// serveDHCP answers on the DHCP port or, as a PXE boot server, on the proxy port.
func (r *responder) serveDHCP(conn *net.UDPConn, bootServer bool) {
	var handlers errgroup.Group
	handlers.SetLimit(maxRequests)
	var pending sync.Map                                  // of requestKey
	_ = conn.SetReadBuffer(socketBuffer)                  // the client asks again
	source := &ipv4.ControlMessage{Src: r.addr.AsSlice()} // the interface may have several addresses
	buffer := make([]byte, 4096)
	for {
		n, from, err := conn.ReadFromUDP(buffer)
		if errors.Is(err, net.ErrClosed) {
			_ = handlers.Wait()
			return
		}
		req := readRequest(buffer[:max(n, 0)])
		if req == nil {
			continue
		}
		// Firmware repeats itself when we are slow, and working on each repeat would make us slower still.
		key := requestKey{req.ClientHWAddr.String(), req.TransactionID, req.MessageType(), from.String()}
		if _, repeat := pending.LoadOrStore(key, true); repeat {
			continue
		}
		answered := r.delays.begin()
		handlers.Go(func() error {
			reply := r.answer(req, bootServer)
			pending.Delete(key)
			if reply != nil {
				to := from
				if !bootServer {
					to = r.destination(req, reply, from)
				}
				_, _, _ = conn.WriteMsgUDP(reply.ToBytes(), source.Marshal(), to) // the client asks again
			}
			r.recordDelay(key.mac, answered())
			return nil
		})
	}
}

// readRequest returns nil for anything but a request from an Ethernet card.
func readRequest(datagram []byte) *dhcpv4.DHCPv4 {
	req, err := dhcpv4.FromBytes(bytes.Clone(datagram))
	if err != nil || req.OpCode != dhcpv4.OpcodeBootRequest || len(req.ClientHWAddr) != 6 {
		return nil
	}
	return req
}

func (r *responder) destination(req, reply *dhcpv4.DHCPv4, from *net.UDPAddr) *net.UDPAddr {
	switch {
	case isSet(req.GatewayIPAddr):
		return &net.UDPAddr{IP: req.GatewayIPAddr, Port: from.Port} // 67, or the relay's own (RFC 8357)
	case r.addr.IsLoopback(), isSet(req.ClientIPAddr) && isSet(from.IP) && reply.MessageType() != dhcpv4.MessageTypeNak:
		return from
	}
	// A client with no address can't answer ARP.
	return &net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ClientPort}
}

func isSet(ip net.IP) bool { return ip != nil && !ip.IsUnspecified() }

// answer returns the reply to a request, or nil for silence.
func (r *responder) answer(req *dhcpv4.DHCPv4, bootServer bool) *dhcpv4.DHCPv4 {
	us, kind, mac := net.IP(r.addr.AsSlice()), req.MessageType(), req.ClientHWAddr.String()
	if server := req.ServerIdentifier(); isSet(server) && !server.Equal(us) && !bootServer {
		return nil
	}
	discover, request := kind == dhcpv4.MessageTypeDiscover, kind == dhcpv4.MessageTypeRequest
	booting := (discover || request) &&
		(strings.HasPrefix(req.ClassIdentifier(), pxeClient) || isIPXE(req) || isHTTPBoot(req))
	g := r.grantFor(mac, booting)
	if g == nil {
		return nil
	}
	reply, err := dhcpv4.NewReplyFromRequest(req, // it echoes the relay's option 82
		dhcpv4.WithMessageType(dhcpv4.MessageTypeAck), dhcpv4.WithOption(dhcpv4.OptServerIdentifier(us)),
		dhcpv4.WithOptionCopied(req, dhcpv4.OptionClientMachineIdentifier))
	if err != nil {
		return nil
	}
	if discover {
		reply.UpdateOption(dhcpv4.OptMessageType(dhcpv4.MessageTypeOffer))
	} else {
		reply.ClientIPAddr = req.ClientIPAddr
	}

	if g.Lease == nil {
		// A request on the DHCP port is for the site's server, even if it doesn't say so.
		if !booting || discover == bootServer || !r.offerBoot(req, reply, g) {
			return nil
		}
		if !g.HTTP {
			reply.UpdateOption(dhcpv4.OptClassIdentifier(pxeClient))
		}
		if discover {
			reply.SetBroadcast() // a relay has no address to send it to
		}
		return reply
	}

	address := net.IP(g.Lease.Address.Addr().AsSlice())
	wanted := req.RequestedIPAddress()
	if wanted == nil {
		wanted = req.ClientIPAddr
	}
	switch {
	case !booting && g.MAC != "" && g.MAC != mac:
		return nil // the node's other cards don't get the same address
	case kind == dhcpv4.MessageTypeDecline:
		r.recordRequest(g, mac, func(h *fleet.Heard) {
			h.Trouble = fmt.Sprintf("it declined %s, which another machine may have", address)
		})
		return nil
	case !discover && !request:
		return nil
	case request && !wanted.Equal(address):
		reply.UpdateOption(dhcpv4.OptMessageType(dhcpv4.MessageTypeNak))
		reply.ClientIPAddr = net.IPv4zero
		reply.SetBroadcast()
		return reply
	case booting && !g.Spent && !r.offerBoot(req, reply, g):
		return nil
	}
	offerLease(reply, g)
	return reply
}

func isIPXE(req *dhcpv4.DHCPv4) bool {
	return bytes.Contains(req.Options.Get(dhcpv4.OptionUserClassInformation), []byte("iPXE"))
}

func isHTTPBoot(req *dhcpv4.DHCPv4) bool { return strings.HasPrefix(req.ClassIdentifier(), httpClient) }

// offerSigned names shim, or the CD of an HTTP boot. Firmware that asks in the other way than its node says gets no
// answer, and so goes on to its next boot entry, which may be the right one.
func (r *responder) offerSigned(req, reply *dhcpv4.DHCPv4, g *fleet.Grant) bool {
	mac, arch := req.ClientHWAddr.String(), append(req.ClientArch(), 0)[0]
	var trouble string
	switch {
	case isHTTPBoot(req) && !g.HTTP:
		trouble = "it asked for an HTTP boot, which needs boot: {via: http}"
	case !isHTTPBoot(req) && g.HTTP:
		trouble = "it asked for a PXE boot, and the node has boot: {via: http}"
	case arch != iana.EFI_X86_64_HTTP && !slices.Contains(uefi.archs, arch):
		trouble = fmt.Sprintf("its firmware (architecture %d) is not x86-64 UEFI, which shim and GRUB are for", arch)
	}
	if trouble != "" && g.Discover && g.MAC == "" {
		return false // a machine that can't use a discovery mustn't keep it from the one that can
	}
	ours := r.recordRequest(g, mac, func(h *fleet.Heard) {
		switch {
		case trouble == "":
			h.Firmware, h.Trouble = uefi.firmware, ""
		case h.Firmware == "": // else it has asked in the right way too, and this is only its next boot entry
			h.Trouble = trouble
		}
	})
	if !ours || trouble != "" {
		return false
	}
	if g.HTTP {
		reply.UpdateOption(dhcpv4.OptClassIdentifier(httpClient))
		reply.BootFileName = ownerURL(g, mac, isoName)
	} else {
		reply.ServerIPAddr, reply.BootFileName = r.addr.AsSlice(), nodeFile(mac, shimFile)
	}
	return true
}

// offerBoot names the next file: iPXE for firmware, and the script for iPXE,
// which would otherwise load itself for ever.
func (r *responder) offerBoot(req, reply *dhcpv4.DHCPv4, g *fleet.Grant) bool {
	if g.RelayKey != "" || isHTTPBoot(req) {
		return r.offerSigned(req, reply, g)
	}
	mac, running := req.ClientHWAddr.String(), isIPXE(req)
	archs := append(req.ClientArch(), 0) // old cards don't say
	l := findLoader(func(l *loader) bool { return slices.Contains(l.archs, archs[0]) })
	var firmware, trouble string
	if l == nil {
		firmware = fmt.Sprintf("architecture %d", archs[0])
		trouble = fmt.Sprintf("its firmware (%s) is not BIOS, x86-64 UEFI or ARM64 UEFI", firmware)
	} else {
		firmware = l.firmware
		if _, err := l.path(r.Netboot); err != nil {
			trouble = err.Error()
		}
	}
	if running {
		trouble = ""
	}
	ours := r.recordRequest(g, mac, func(h *fleet.Heard) {
		h.Firmware, h.Trouble, h.Running = firmware, trouble, h.Running || running
	})
	if !ours || trouble != "" {
		return false
	}
	reply.ServerIPAddr = r.addr.AsSlice()
	if running {
		reply.BootFileName = scriptURL(g, mac)
	} else {
		reply.BootFileName = g.ID + "/" + l.name
	}
	return true
}

func offerLease(reply *dhcpv4.DHCPv4, g *fleet.Grant) {
	lease := g.Lease
	reply.YourIPAddr = lease.Address.Addr().AsSlice()
	reply.UpdateOption(dhcpv4.OptSubnetMask(net.CIDRMask(lease.Address.Bits(), 32)))
	reply.UpdateOption(dhcpv4.OptIPAddressLeaseTime(leaseTime))
	reply.UpdateOption(dhcpv4.OptHostName(g.Node))
	if lease.Gateway.Is4() {
		reply.UpdateOption(dhcpv4.OptRouter(lease.Gateway.AsSlice()))
	}
	var servers []net.IP
	for _, server := range lease.DNS {
		if server.Is4() {
			servers = append(servers, server.AsSlice())
		}
	}
	if len(servers) > 0 {
		reply.UpdateOption(dhcpv4.OptDNS(servers...))
	}
}
