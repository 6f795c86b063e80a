package netboot

import (
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/store"
)

func (r *rig) requireQuiet() {
	at, err := locate(r.inv.Netboot)
	require.NoError(r, err)
	ports, err := at.bind()
	require.NoError(r, err)
	ports.close()
	listener, err := at.listenHTTP(false)
	require.NoError(r, err)
	require.NoError(r, listener.Close())
}

func TestOneProcessAnswersForAllAndAnotherTakesOver(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	a, b := r.process(), r.process()
	r.grant(a, r.request(0))
	require.NoError(t, b.Check(r.inv.Nodes[1], r.memory, false))
	_, err := b.Grant(r.ctx(), r.request(0))
	require.ErrorContains(t, err, "already waiting for a network boot, as n0")
	first, second := r.grant(b, r.request(1)), r.grant(b, r.request(2))

	m, unknown := r.machine(11), r.machine(99)
	unknown.ignored(a, dhcpv4.MessageTypeDiscover, unknown.pxe)
	url := m.discover(asIPXE).BootFileName
	assert.Contains(t, url, ":18070/")
	assert.Regexp(t, "^no script.*"+macOf(99), first.Diagnosis())
	m.boot(url)
	_, err = first.Booted(r.ctx())
	require.NoError(t, err)
	m.ignored(a, dhcpv4.MessageTypeDiscover, m.pxe)
	first.Close()

	require.NoError(t, a.Close())
	m = r.machine(12)
	_, err = m.tftp(m.discover().BootFileName)
	require.NoError(t, err)
	second.Close()
	r.requireQuiet()
	_, err = a.Grant(r.ctx(), r.request(0))
	assert.ErrorIs(t, err, errClosed)
}

func TestGrantsDieWithTheirProcess(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	a, b, m := r.process(), r.process(), r.machine(11)
	r.grant(a, r.request(0))
	r.grant(b, r.request(1))
	m.discover()
	require.NoError(t, b.board.(*store.Store).Close())
	m.ignored(a, dhcpv4.MessageTypeDiscover, m.pxe)
	r.grant(a, r.request(1))
	m.discover()
}

func TestGrantsComeAndGoAtOnce(t *testing.T) {
	r := newRig(t, inventory.NetbootDHCP)
	services := []*Service{r.process(), r.process()}
	var working sync.WaitGroup
	for node := range 3 {
		working.Go(func() {
			for round := range 4 {
				g := r.grant(services[(node+round)%2], r.request(node))
				assert.Contains(t, r.machine(10+node).discover().BootFileName, g.id)
				g.Close()
			}
		})
	}
	working.Wait()
	r.requireQuiet()
}

func TestCheckNamesTheCause(t *testing.T) {
	for want, spoil := range map[string]func(*rig, *inventory.Node){
		"rackhand discover n0":     func(_ *rig, n *inventory.Node) { n.MAC = nil },
		"not an IPv4 address in":   func(_ *rig, n *inventory.Node) { n.Address = "n0.example" },
		"no netboot section":       func(r *rig, _ *inventory.Node) { r.inv.Netboot = nil },
		"vmlinuz is empty":         func(r *rig, _ *inventory.Node) { r.file("vmlinuz", "") },
		"is not a file":            func(r *rig, _ *inventory.Node) { r.distro.Initrd = []string{r.dir} },
		"gone doesn't exist":       func(r *rig, _ *inventory.Node) { r.distro.Answer = filepath.Join(r.dir, "gone") },
		`no entry for key "tier"`:  func(r *rig, _ *inventory.Node) { r.file("preseed", "{{.Vars.tier}}") },
		"cmdline of profile":       func(r *rig, _ *inventory.Node) { r.distro.Cmdline = "{{.Nope}}" },
		"iPXE would end it":        func(r *rig, _ *inventory.Node) { r.distro.Cmdline = "a ; b" },
		"install the package ipxe": func(r *rig, _ *inventory.Node) { r.inv.Netboot.IPXE = r.TempDir() },
		"no interface absent0":     func(r *rig, _ *inventory.Node) { r.inv.Netboot.Interface = "absent0" },
		"no iPXE for BIOS": func(r *rig, n *inventory.Node) {
			n.Firmware = inventory.BIOS
			require.NoError(r, os.Remove(filepath.Join(r.dir, "undionly.kpxe")))
		},
		"(dhcp): address already in use; another program": func(r *rig, _ *inventory.Node) {
			conn, err := net.ListenPacket("udp4", r.net+"1:10067")
			require.NoError(r, err)
			r.Cleanup(func() { _ = conn.Close() })
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, inventory.NetbootDHCP)
			request := r.request(0)
			request.Profile = r.distro
			require.NoError(t, r.process().Check(request.Node, r.distro, false))
			assert.NoDirExists(t, filepath.Join(r.dir, "store"))
			r.requireQuiet()

			spoil(r, request.Node)
			s := r.process()
			assert.ErrorContains(t, s.Check(request.Node, r.distro, false), want)
			_, err := s.Grant(r.ctx(), request)
			assert.ErrorContains(t, err, want)
		})
	}
	r := newRig(t, inventory.NetbootProxy)
	assert.ErrorContains(t, r.process().Check(r.inv.Nodes[0], r.distro, true), "would write a disk")
	assert.ErrorContains(t, listenConfig{}.cannotListen("dhcp", 67, syscall.EACCES), "CAP_NET_BIND_SERVICE")
	assert.ErrorContains(t, listenConfig{}.cannotListen("dhcp", 67, syscall.EPERM), "CAP_NET_RAW")
}
