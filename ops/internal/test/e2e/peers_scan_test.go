//go:build peers

package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
	"github.com/rackhand/rackhand/ops/internal/test/peers/netns"
)

// newBMCSubnet leaves the test in a network of BMCs, which a cable joins to the one in which rackhand runs.
// The commands are ip's, for the BMCs' side.
func newBMCSubnet(t *testing.T, commands string) *site {
	near := netns.Enter(t)
	netns.Enter(t)
	ip := func(commands string, words ...string) {
		cmd := exec.Command(words[0], append(words[1:], "-batch", "-")...)
		cmd.Stdin = strings.NewReader(commands)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	ip("link set lo up\nlink add far type veth peer name near netns "+near+"\nlink set far up\n"+commands, "ip")
	s := &site{t: t, inventory: filepath.Join(t.TempDir(), "inventory.yaml")}
	s.wrap = []string{"nsenter", "--net=" + near}
	ip("link set lo up\naddr add 10.9.0.1/22 dev near\nlink set near up\n", append(s.wrap, "ip")...)
	write(t, s.inventory, "")
	return s
}

// answerPings answers each datagram with a pong that has these entities, and counts them.
func answerPings(t *testing.T, address string, entities byte) *atomic.Int32 {
	conn, err := net.ListenPacket("udp4", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	var count atomic.Int32
	go func() {
		for ping := make([]byte, 64); ; {
			_, from, err := conn.ReadFrom(ping)
			if err != nil {
				return
			}
			count.Add(1)
			_, _ = conn.WriteTo([]byte{
				6, 0, 0xff, 6, 0, 0, 0x11, 0xbe, 0x40, ping[9], 0, 16,
				0, 0, 0x11, 0xbe, 0, 0, 0, 0, entities, 0, 0, 0, 0, 0, 0, 0,
			}, from)
		}
	}()
	return &count
}

func TestPeerScanFindsExactlyTheBMCsAndTheirMACs(t *testing.T) {
	s := newBMCSubnet(t, "link set far address 00:00:5e:00:53:81\n"+
		"addr add 10.9.3.130/22 dev far\naddr add 10.9.3.131/22 dev far\naddr add 10.9.3.140/22 dev far\n"+
		"addr add 10.9.3.254/22 dev far\naddr add 10.9.2.5/22 dev far\n")
	for _, address := range []string{"10.9.3.130", "10.9.3.254", "10.9.2.5"} {
		ipmisim.Start(t, ipmisim.Config{Address: address, Port: 623, NoChassis: true})
	}
	desktop, broadcasts := answerPings(t, "10.9.3.140:623", 0x01), answerPings(t, "10.9.3.255:623", 0x81)

	found := s.scan("10.9.3.128/25")
	require.Len(t, found.BMCs, 2, found.Inventory)
	assert.Equal(t, []string{"10.9.3.130", "10.9.3.254"}, []string{found.BMCs[0].IP, found.BMCs[1].IP})
	assert.NotZero(t, desktop.Load())
	assert.Zero(t, broadcasts.Load())

	write(t, s.path("sheet.csv"), "Name,BMC MAC,User\nw1,00005E005381,admin\n")
	write(t, s.inventory, s.scan("10.9.3.130", "--match", s.path("sheet.csv")).Inventory)
	s.env = []string{"BMC_PASSWORD=secret"}
	assert.Contains(t, s.run(0, "power", "status"), "w1")
	assert.Contains(t, s.run(3, "scan", "10.8.0.0/24"), "network is unreachable")
}

func TestPeerScanMissesNoBMCAmongSilentAddresses(t *testing.T) {
	var addresses []string
	commands := ""
	for i := range 200 {
		addresses = append(addresses, fmt.Sprintf("10.9.%d.%d", i/50, 2+i%50*5))
		commands += "addr add " + addresses[i] + "/22 dev far\n"
	}
	s := newBMCSubnet(t, commands)
	for _, address := range addresses {
		answerPings(t, address+":623", 0x81)
	}
	var got []string
	for _, b := range s.scan("10.9.0.0/22").BMCs {
		got = append(got, b.IP)
	}
	assert.Equal(t, addresses, got)
}
