//go:build metal

// Package metal runs virtual servers for tests: QEMU machines behind ipmi_sim BMCs, on a bridge in a
// network namespace.
package metal

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/netns"
)

// The network is the one that the examples describe.
const (
	Bridge = "eno1"
	Host   = "192.0.2.1"
)

// Network is a namespace with a bridge, which leads nowhere else.
type Network struct {
	t *testing.T
	// Wrap is a command that runs its arguments in the namespace.
	Wrap []string
}

// NewNetwork moves the calling goroutine, which must be the test's own, into a new namespace for good.
// The namespace ends with the test.
func NewNetwork(t *testing.T) *Network {
	t.Helper()
	for program, pkg := range map[string]string{
		"ip": "iproute2", "nsenter": "util-linux", "qemu-system-x86_64": "qemu-system-x86", "ssh": "openssh-client",
	} {
		need(t, program, pkg)
	}
	n := &Network{t: t, Wrap: []string{"nsenter", "--net=" + netns.Enter(t)}}
	n.ip("link set lo up")
	// A bridge with no address of its own takes its lowest port's, and changes it as ports come.
	n.ip("link add %s address 00:00:5e:00:53:01 up type bridge", Bridge)
	n.ip("address add %s/24 broadcast + dev %s", Host, Bridge)
	return n
}

func need(t *testing.T, program, pkg string) {
	t.Helper()
	_, err := exec.LookPath(program)
	require.NoError(t, err, "install it with: apt-get install "+pkg)
}

// Command prepares a program to run in the namespace.
func (n *Network) Command(words ...string) *exec.Cmd {
	cmd := exec.Command(n.Wrap[0], slices.Concat(n.Wrap[1:], words)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (n *Network) ip(format string, args ...any) {
	n.t.Helper()
	run(n.t, n.Command(strings.Fields("ip "+fmt.Sprintf(format, args...))...))
}

func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s: %s", cmd, out)
}

// StartDHCP runs dnsmasq as the site's DHCP server, which knows nothing of network boot. It has an address
// of its own in a second namespace, as it would on another host. It names itself and 192.0.2.3 for DNS,
// and knows mirror.example as 192.0.2.80. The options are for dnsmasq. The result reads its log.
func (n *Network) StartDHCP(options ...string) (log func() string) {
	t := n.t
	t.Helper()
	need(t, "dnsmasq", "dnsmasq-base")
	// It also advertises IPv6, for which iPXE would otherwise wait a quarter of a minute.
	log = n.Serve(append([]string{"unshare", "--net", "sh", "-ec", `
		ip link add site type veth peer name site-port netns "$0"
		ip address add 192.0.2.2/24 broadcast + dev site
		ip address add 2001:db8::2/64 dev site nodad
		ip link set site up
		exec dnsmasq --no-daemon --conf-file=/dev/null --leasefile-ro --no-ping --log-dhcp --interface=site \
			--no-resolv --no-hosts --host-record=mirror.example,192.0.2.80 --dhcp-option=6,192.0.2.2,192.0.2.3 \
			--dhcp-range=192.0.2.200,192.0.2.250 --dhcp-range=2001:db8::,ra-only "$@"`,
		strings.TrimPrefix(n.Wrap[1], "--net=")}, options...)...)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Contains(c, log(), "DHCP, IP range")
	}, time.Minute, 20*time.Millisecond)
	n.ip("link set site-port master %s up", Bridge)
	return log
}

// Serve runs a program in the namespace until the test ends. The result reads its output.
func (n *Network) Serve(words ...string) (log func() string) {
	t := n.t
	t.Helper()
	path := filepath.Join(t.TempDir(), "log")
	file, err := os.Create(path)
	require.NoError(t, err)
	defer file.Close()
	cmd := n.Command(words...)
	cmd.Stdout, cmd.Stderr = file, file
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return func() string { return readFile(path) }
}

// readFile returns what has been written so far, which may be nothing.
func readFile(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
