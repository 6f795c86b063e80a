//go:build peers

package netboot

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

func TestPeerDnsmasqAcceptsTheExternalLines(t *testing.T) {
	r := newRig(t, inventory.NetbootExternal)
	r.inv.Nodes[0].Boot, r.inv.Nodes[1].Boot = securePXE, httpBoot
	_, err := exec.LookPath("dnsmasq")
	require.NoError(t, err, "apt-get install dnsmasq-base")
	lines, err := External(r.inv)
	require.NoError(t, err)
	lines, _, _ = strings.Cut(lines, "# ISC")
	out, err := exec.Command("dnsmasq", "--test", "--conf-file="+r.file("dnsmasq.conf", lines)).CombinedOutput()
	require.NoError(t, err, "%s", out)
}
