//go:build peers && bench

package bench

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// subnet makes a /22 in which every nth address has a BMC, up to a count. Packets for the others
// leave by a cable that leads nowhere, so those are silent, and don't refuse as loopback would.
func subnet(b *testing.B, link string, prefix netip.Prefix, count, nth int) func() cost {
	commands := fmt.Sprintf("link add %s arp off type veth peer name %[1]s-end\nlink set %[1]s up\nlink set %[1]s-end up\n"+
		"route add %s dev %[1]s\n", link, prefix)
	var want []string
	for i, ip := 0, prefix.Addr().Next(); len(want) < count; i, ip = i+1, ip.Next() {
		if i%nth == 0 {
			want, commands = append(want, ip.String()), commands+fmt.Sprintf("addr add %s/32 dev lo\n", ip)
		}
	}
	ip := exec.Command("ip", "-batch", "-")
	ip.Stdin = strings.NewReader(commands)
	timed(b, ip)
	for _, address := range want {
		answerPings(b, address+":623")
	}
	return func() cost {
		cmd := exec.Command(rackhand(), "scan", prefix.String(), "--json")
		cmd.Dir = b.TempDir()
		out, c := timed(b, cmd)
		var found struct{ BMCs []struct{ IP string } }
		require.NoError(b, json.Unmarshal([]byte(out), &found))
		var got []string
		for _, bmc := range found.BMCs {
			got = append(got, bmc.IP)
		}
		require.Equal(b, want, got)
		return c
	}
}

// answerPings gives each presence ping the pong of a BMC that has IPMI.
func answerPings(b *testing.B, address string) {
	conn, err := net.ListenPacket("udp4", address)
	require.NoError(b, err)
	b.Cleanup(func() { conn.Close() })
	go func() {
		for ping := make([]byte, 64); ; {
			_, from, err := conn.ReadFrom(ping)
			if err != nil {
				return
			}
			pong := [28]byte{6, 0, 0xff, 6, 0, 0, 0x11, 0xbe, 0x40, ping[9], 0, 16, 0, 0, 0x11, 0xbe, 20: 0x81}
			_, _ = conn.WriteTo(pong[:], from)
		}
	}()
}

func BenchmarkScan(b *testing.B) {
	links, err := net.Interfaces()
	require.NoError(b, err)
	for _, link := range links {
		require.True(b, link.Flags&net.FlagUp == 0 || link.Flags&net.FlagLoopback != 0,
			"this must run in a network namespace of its own, as under make bench")
	}
	costs := race(min(*rounds, 3),
		subnet(b, "sparse", netip.MustParsePrefix("10.9.0.0/22"), 200, 5),
		subnet(b, "full", netip.MustParsePrefix("10.9.4.0/22"), 1022, 1))
	const allowed = 3 // seconds more
	compare("scan of a /22 with 200 BMCs", costs[0].wall, "with 1,022", costs[1].wall, 1+allowed/costs[1].wall.Seconds())
}
