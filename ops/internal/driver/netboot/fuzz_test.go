package netboot

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// oneGrant is a board that holds a grant for host 10, and forgets every change.
type oneGrant struct {
	Board
	lease *fleet.Lease
}

func (b oneGrant) Grants(context.Context, string) ([]fleet.Grant, error) {
	return []fleet.Grant{{ID: "granted", Node: "n0", MACs: []string{macOf(10)}, URL: "http://192.0.2.1", Lease: b.lease}}, nil
}

func (b oneGrant) ChangeGrants(ctx context.Context, host string, change func(*fleet.Grant) bool) error {
	grants, err := b.Grants(ctx, host)
	change(&grants[0])
	return err
}

func (b oneGrant) ChangeGrant(ctx context.Context, _ string, change func(*fleet.Grant) bool) error {
	return b.ChangeGrants(ctx, "", change)
}

func fuzzResponder(t *testing.T, mode inventory.NetbootMode, lease *fleet.Lease) *responder {
	at := listenConfig{Netboot: &inventory.Netboot{Mode: mode, IPXE: "testdata/none"}, addr: netip.MustParseAddr("192.0.2.1")}
	return &responder{listenConfig: at, ctx: t.Context(), board: oneGrant{lease: lease}, delays: newDelays()}
}

func FuzzDHCP(f *testing.F) {
	mac, _ := net.ParseMAC(macOf(10))
	for _, kind := range []dhcpv4.MessageType{dhcpv4.MessageTypeDiscover, dhcpv4.MessageTypeRequest} {
		p, err := dhcpv4.New(dhcpv4.WithHwAddr(mac), dhcpv4.WithMessageType(kind), asIPXE, machine{arch: 7}.pxe)
		require.NoError(f, err)
		f.Add(p.ToBytes(), true, false)
		f.Add(p.ToBytes(), false, kind == dhcpv4.MessageTypeRequest)
	}
	f.Fuzz(func(t *testing.T, data []byte, leases, bootServer bool) {
		req := readRequest(data)
		if req == nil {
			return
		}
		r := fuzzResponder(t, inventory.NetbootProxy, nil)
		if leases {
			r = fuzzResponder(t, inventory.NetbootDHCP, &fleet.Lease{Address: netip.MustParsePrefix("192.0.2.10/24")})
		}
		if reply := r.answer(req, bootServer); reply != nil {
			require.Equal(t, macOf(10), req.ClientHWAddr.String(), "a machine with no grant was answered")
			require.NotNil(t, r.destination(req, reply, &net.UDPAddr{}))
			_, err := dhcpv4.FromBytes(reply.ToBytes())
			require.NoError(t, err)
		}
	})
}

func FuzzTFTPName(f *testing.F) {
	for _, name := range []string{
		entryScript, macFolder + "02-00-00-00-00-0a", macFolder + "02-00-00-00-00-0b", "granted/snponly.efi", "/../x",
		grubEntryName, nodeFile(macOf(10), shimFile), nodeFile(macOf(10), "../kernel"),
	} {
		f.Add(name, true)
		f.Add(name, false)
	}
	f.Fuzz(func(t *testing.T, name string, external bool) {
		r := fuzzResponder(t, inventory.NetbootProxy, nil)
		if external {
			r.Mode = inventory.NetbootExternal
		}
		var sent bytes.Buffer
		if err := r.sendFile(name, &sent); err != nil {
			require.ErrorIs(t, err, errNoFile)
			return
		}
		if sent.String() == grubEntry {
			return
		}
		require.True(t, external && strings.HasPrefix(sent.String(), "#!ipxe\n"), "there are no files here but scripts")
		if strings.Contains(sent.String(), "granted") {
			mac, _ := net.ParseMAC(strings.TrimPrefix(strings.TrimPrefix(name, "/"), macFolder))
			require.Equal(t, macOf(10), mac.String())
		}
	})
}
