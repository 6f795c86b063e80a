package firmware

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"
)

// An offer says what to load next.
type offer struct {
	server netip.Addr
	file   string
}

// dhcp asks what to boot. Its packets look relayed, which lets them go by unicast.
func (b *boot) dhcp(ctx context.Context, asIPXE bool, wait time.Duration) (offer, error) {
	s, err := b.open(ctx)
	if err != nil {
		return offer{}, err
	}
	defer s.close()
	own, server := net.IP(b.Address.Addr().AsSlice()), netip.AddrPortFrom(b.Server, b.DHCPPort)
	identity, relayed := b.identify(asIPXE), dhcpv4.WithGatewayIP(own)
	reply, err := exchange(s, server, wait, dhcpv4.MessageTypeDiscover, identity, relayed)
	if err != nil {
		return offer{}, err
	}
	switch {
	case !reply.YourIPAddr.IsUnspecified():
		reply, err = exchange(s, server, patience, dhcpv4.MessageTypeRequest, identity, relayed,
			dhcpv4.WithTransactionID(reply.TransactionID),
			dhcpv4.WithOptionCopied(reply, dhcpv4.OptionServerIdentifier),
			dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(reply.YourIPAddr)))
		if err == nil {
			err = b.lease(reply)
		}
	case !strings.HasPrefix(reply.ClassIdentifier(), b.class()):
		err = errors.New("the DHCP offer has no address, and is not from a PXE proxy")
	case b.byHTTP: // the offer has the URL
	case !asIPXE || bootFile(reply) == "":
		// The address is the site's to give. A ROM then asks the proxy again, on its own port.
		reply, err = exchange(s, netip.AddrPortFrom(b.Server, b.ProxyPort), patience,
			dhcpv4.MessageTypeRequest, identity, dhcpv4.WithClientIP(own))
	}
	if err != nil {
		return offer{}, err
	}
	if bootFile(reply) == "" || b.byHTTP && reply.ClassIdentifier() != b.class() {
		return offer{}, errors.New("DHCP gave no boot file")
	}
	next, _ := netip.AddrFromSlice(reply.ServerIPAddr.To4())
	return offer{next, bootFile(reply)}, nil
}

func (b *boot) class() string {
	if b.byHTTP {
		return "HTTPClient"
	}
	return "PXEClient"
}

func (b *boot) identify(asIPXE bool) dhcpv4.Modifier {
	arch := iana.INTEL_X86PC
	switch {
	case b.byHTTP:
		arch = iana.EFI_X86_64_HTTP
	case b.uefi:
		arch = iana.EFI_X86_64
	}
	return func(p *dhcpv4.DHCPv4) {
		p.ClientHWAddr = b.MAC
		p.UpdateOption(dhcpv4.OptClassIdentifier(fmt.Sprintf("%s:Arch:%05d:UNDI:002001", b.class(), uint16(arch))))
		p.UpdateOption(dhcpv4.OptClientArch(arch))
		p.UpdateOption(dhcpv4.OptParameterRequestList(dhcpv4.OptionSubnetMask, dhcpv4.OptionRouter,
			dhcpv4.OptionDomainNameServer, dhcpv4.OptionClassIdentifier, dhcpv4.OptionTFTPServerName,
			dhcpv4.OptionBootfileName))
		if asIPXE {
			p.UpdateOption(dhcpv4.OptUserClass("iPXE"))
		}
	}
}

func (b *boot) lease(ack *dhcpv4.DHCPv4) error {
	if !ack.YourIPAddr.Equal(b.Address.Addr().AsSlice()) {
		return fmt.Errorf("DHCP gave %s, but a node of the lab can only have its own address, %s",
			ack.YourIPAddr, b.Address.Addr())
	}
	if mask := ack.SubnetMask(); mask != nil {
		b.netmask = mask
	}
	b.Gateway = netip.Addr{}
	if routers := ack.Router(); len(routers) > 0 {
		b.Gateway, _ = netip.AddrFromSlice(routers[0].To4())
	}
	return nil
}

func exchange(
	s *socket, to netip.AddrPort, wait time.Duration, kind dhcpv4.MessageType, with ...dhcpv4.Modifier,
) (reply *dhcpv4.DHCPv4, _ error) {
	request, err := dhcpv4.New(append(with, dhcpv4.WithMessageType(kind))...)
	if err != nil {
		return nil, err
	}
	want := dhcpv4.MessageTypeAck
	if kind == dhcpv4.MessageTypeDiscover {
		want = dhcpv4.MessageTypeOffer
	}
	err = s.ask(to, request.ToBytes(), wait, func(packet []byte, _ netip.AddrPort) bool {
		var bad error
		reply, bad = dhcpv4.FromBytes(packet)
		return bad == nil && reply.TransactionID == request.TransactionID && reply.MessageType() == want
	})
	if err != nil {
		return nil, fmt.Errorf("DHCP %s to %s: %w", kind, to, err)
	}
	return reply, nil
}

func bootFile(p *dhcpv4.DHCPv4) string { return cmp.Or(p.BootFileNameOption(), p.BootFileName) }
