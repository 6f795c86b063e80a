package netboot

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

func TestProxyOffersEachFirmwareItsIPXEAndNoAddress(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	s := r.process()
	g := r.grant(s, r.request(0))
	circuit := []byte{1, 2, 'p', '7'}
	for arch, file := range map[iana.Arch]string{0: "undionly.kpxe", 7: "snponly.efi", 9: "snponly.efi", 11: "ipxe-arm64.efi"} {
		m := machine{r, 10, arch}
		offer := m.discover(dhcpv4.WithGeneric(dhcpv4.OptionRelayAgentInformation, circuit))
		assert.Equal(t, dhcpv4.MessageTypeOffer, offer.MessageType())
		assert.Equal(t, "PXEClient", offer.ClassIdentifier())
		assert.True(t, offer.YourIPAddr.IsUnspecified() && offer.IsBroadcast())
		assert.False(t, offer.Options.Has(dhcpv4.OptionVendorSpecificInformation))
		assert.Equal(t, circuit, offer.Options.Get(dhcpv4.OptionRelayAgentInformation))
		assert.Equal(t, r.addr(254).String(), offer.GatewayIPAddr.String())

		ack := m.ask(r.inv.Netboot.Ports.Proxy, dhcpv4.MessageTypeRequest, m.pxe)
		assert.Equal(t, dhcpv4.MessageTypeAck, ack.MessageType())
		assert.Equal(t, r.addr(1).String(), ack.ServerIPAddr.String())
		binary, err := m.tftp(ack.BootFileName)
		require.NoError(t, err)
		assert.Len(t, binary, 300*len(file))
		assert.Contains(t, binary, file)
	}
	m := r.machine(10)
	m.ignored(s, dhcpv4.MessageTypeDiscover)
	m.ignored(s, dhcpv4.MessageTypeRequest, m.pxe)
	m.arch = 6
	m.ignored(s, dhcpv4.MessageTypeDiscover, m.pxe)
	assert.Contains(t, g.Diagnosis(), "(architecture 6) is not BIOS")
}

func TestDHCPLeasesOnlyTheNodesAddressUntilClose(t *testing.T) {
	r := newRig(t, inventory.NetbootDHCP)
	r.inv.Nodes[0].MAC = []string{macOf(10), macOf(20)}
	s, m, port := r.process(), r.machine(10), r.inv.Netboot.Ports.DHCP
	g := r.grant(s, r.request(0))
	r.grant(s, r.request(1))
	wants := func(host int) dhcpv4.Modifier {
		return dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(r.addr(host).AsSlice()))
	}
	offer := m.discover()
	assert.Equal(t, r.addr(10).String(), offer.YourIPAddr.String())
	assert.Equal(t, net.CIDRMask(24, 32), offer.SubnetMask())
	assert.Equal(t, r.addr(254).String(), offer.Router()[0].String())
	assert.Equal(t, r.addr(53).String(), offer.DNS()[0].String())
	assert.Empty(t, offer.ClassIdentifier(), "firmware would go on to the proxy port")
	assert.Equal(t, offer.BootFileName, m.ask(port, dhcpv4.MessageTypeRequest, m.pxe, wants(10)).BootFileName)
	assert.Equal(t, dhcpv4.MessageTypeNak, m.ask(port, dhcpv4.MessageTypeRequest, wants(11)).MessageType())
	m.ignored(s, dhcpv4.MessageTypeRequest, wants(77), dhcpv4.WithOption(dhcpv4.OptServerIdentifier(r.addr(2).AsSlice())))
	r.machine(20).ignored(s, dhcpv4.MessageTypeDiscover)
	r.machine(12).ignored(s, dhcpv4.MessageTypeDiscover)
	m.ignored(s, dhcpv4.MessageTypeDecline)
	assert.Contains(t, g.Diagnosis(), "declined "+r.addr(10).String())

	url := m.discover(asIPXE).BootFileName
	r.machine(11).refused(url)
	m.boot(url)
	_, err := g.Booted(r.ctx())
	require.NoError(t, err)
	for _, again := range []*dhcpv4.DHCPv4{m.discover(), m.discover(asIPXE), m.ask(port, dhcpv4.MessageTypeRequest, wants(10))} {
		assert.Equal(t, offer.YourIPAddr, again.YourIPAddr)
		assert.Empty(t, again.BootFileName)
	}

	next := r.grant(s, r.request(0))
	assert.NotEmpty(t, m.discover().BootFileName, "a new grant counts for more than a spent one")
	next.Close()
	g.Close()
	m.ignored(s, dhcpv4.MessageTypeDiscover)
}

func TestRepliesGoWhereTheClientCanHearThem(t *testing.T) {
	r := newRig(t, inventory.NetbootDHCP)
	lan := &responder{listenConfig: listenConfig{}}
	ip, m := net.IPv4(192, 0, 2, 7), r.machine(10)
	ack, nak := m.packet(dhcpv4.MessageTypeAck), m.packet(dhcpv4.MessageTypeNak)
	fresh, renewal := m.packet(dhcpv4.MessageTypeRequest), m.packet(dhcpv4.MessageTypeRequest, dhcpv4.WithClientIP(ip))
	relayed := m.packet(dhcpv4.MessageTypeRequest, dhcpv4.WithGatewayIP(net.IPv4(192, 0, 2, 1)))
	assert.Equal(t, "255.255.255.255:68", lan.destination(fresh, ack, &net.UDPAddr{IP: net.IPv4zero, Port: 68}).String())
	assert.Equal(t, "192.0.2.7:68", lan.destination(renewal, ack, &net.UDPAddr{IP: ip, Port: 68}).String())
	assert.Equal(t, "255.255.255.255:68", lan.destination(renewal, nak, &net.UDPAddr{IP: ip, Port: 68}).String())
	assert.Equal(t, "192.0.2.1:67", lan.destination(relayed, ack, &net.UDPAddr{IP: ip, Port: 67}).String())
	from := &net.UDPAddr{IP: r.addr(10).AsSlice(), Port: 5000}
	assert.Equal(t, from, (&responder{listenConfig: listenConfig{addr: r.addr(1)}}).destination(fresh, ack, from))
}

func TestDiscoveryTakesOneUnknownMachine(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	r.inv.Nodes[0].MAC = nil
	s, request := r.process(), r.request(0)
	request.Discover = true
	g := r.grant(s, request)
	request.Node = r.inv.Nodes[2]
	_, err := r.process().Grant(r.ctx(), request)
	require.ErrorContains(t, err, "n0 is being discovered")

	known := r.machine(11)
	known.ignored(s, dhcpv4.MessageTypeDiscover, known.pxe)
	r.machine(30).ignored(s, dhcpv4.MessageTypeDiscover)
	var racing sync.WaitGroup
	var winners, winner atomic.Int32
	for host := 40; host < 48; host++ {
		racing.Go(func() {
			m := r.machine(host)
			if s.active.responder.answer(m.packet(dhcpv4.MessageTypeDiscover, m.pxe), false) != nil {
				winners.Add(1)
				winner.Store(int32(host))
			}
		})
	}
	racing.Wait()
	require.EqualValues(t, 1, winners.Load())

	m, late := r.machine(int(winner.Load())), r.machine(50)
	late.ignored(s, dhcpv4.MessageTypeDiscover, late.pxe)
	late.refused(g.url + "/" + g.id + "/02-00-00-00-00-32.ipxe")
	m.boot(m.discover(asIPXE).BootFileName)
	booted, err := g.Booted(r.ctx())
	require.NoError(t, err)
	assert.Equal(t, macOf(m.host), booted.MAC)

	r.grant(s, request)
	m.ignored(s, dhcpv4.MessageTypeDiscover, m.pxe)
}
