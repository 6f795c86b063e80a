package scan

import (
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// neighbours gives the MACs that Linux has learned of addresses on this machine's own IPv4 networks.
// Other systems have no such file, and give none.
func neighbours() map[netip.Addr]string {
	text, _ := os.ReadFile("/proc/net/arp")
	return parseNeighbours(string(text))
}

func parseNeighbours(text string) map[netip.Addr]string {
	const complete = 0x2
	macs := map[netip.Addr]string{}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line) // address, type, flags, MAC, mask, device
		if len(fields) < 4 {
			continue
		}
		ip, err := netip.ParseAddr(fields[0])
		flags, _ := strconv.ParseUint(fields[2], 0, 32)
		if err != nil || flags&complete == 0 || fields[3] == "00:00:00:00:00:00" {
			continue
		}
		if other, seen := macs[ip]; seen && other != fields[3] {
			macs[ip] = "" // two networks have this address, and either may have answered
		} else {
			macs[ip] = fields[3]
		}
	}
	return macs
}
