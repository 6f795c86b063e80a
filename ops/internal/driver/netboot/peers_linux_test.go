//go:build peers

package netboot

import (
	"net"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

// The test runs itself again in a new network namespace, where a client with no address broadcasts over a veth pair.
func TestPeerKernelCarriesBroadcasts(t *testing.T) {
	const outer = "RACKHAND_TEST_OUTER_NETNS"
	namespace, err := os.Readlink("/proc/self/ns/net")
	require.NoError(t, err)
	if os.Getenv(outer) == "" {
		_, err := exec.LookPath("ip")
		require.NoError(t, err, "apt-get install iproute2")
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.SysProcAttr = append(os.Environ(), outer+"="+namespace), &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWNET,
		}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	require.NotEqual(t, os.Getenv(outer), namespace)
	out, err := exec.Command("sh", "-ec", `ip link add boot type veth peer name node
		ip addr add 192.0.2.1/24 dev boot; ip addr add 192.0.2.2/24 dev boot; ip link set boot up; ip link set node up
		cd /proc/sys/net/ipv4/conf; echo 1 >all/accept_local; echo 0 | tee all/rp_filter boot/rp_filter node/rp_filter`).CombinedOutput()
	require.NoError(t, err, "%s", out)

	r := newRig(t, inventory.NetbootProxy)
	b := r.inv.Netboot
	b.Listen, b.Ports.DHCP = netip.MustParseAddr("192.0.2.2"), dhcpv4.ServerPort
	r.grant(r.process(), r.request(0))
	client, err := listenConfig{nic: net.Interface{Name: "node"}}.listenUDP("client", dhcpv4.ClientPort, true)
	require.NoError(t, err)
	defer client.Close()

	m, buffer := r.machine(10), make([]byte, 1500)
	var from netip.AddrPort
	var n int
	require.Eventually(t, func() bool {
		_, _ = client.WriteToUDP(m.packet(dhcpv4.MessageTypeDiscover, m.pxe).ToBytes(),
			&net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ServerPort})
		_ = client.SetReadDeadline(time.Now().Add(time.Second))
		n, from, err = client.ReadFromUDPAddrPort(buffer)
		return err == nil
	}, patience, time.Millisecond)
	assert.Equal(t, "192.0.2.2:67", from.String())
	offer, err := dhcpv4.FromBytes(buffer[:n])
	require.NoError(t, err)
	assert.Contains(t, offer.BootFileName, "ipxe.efi")
}
