package netboot

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"
	"github.com/pin/tftp/v3"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = 20 * time.Second
	loginKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
)

var rigs atomic.Int32

// rig is an inventory of three nodes and a store, on a loopback network of its own.
type rig struct {
	*testing.T
	dir, net       string
	inv            *inventory.Inventory
	memory, distro *inventory.Profile
}

func newRig(t *testing.T, mode inventory.NetbootMode) *rig {
	t.Parallel()
	r := &rig{T: t, dir: t.TempDir(), net: fmt.Sprintf("127.%d.%d.", 1+os.Getpid()%250, rigs.Add(1)%256)}
	for _, name := range []string{"undionly.kpxe", "snponly.efi", "ipxe-arm64.efi"} {
		r.file(name, strings.Repeat(name, 300))
	}
	r.memory = &inventory.Profile{
		Name: "memory", Kernel: r.file("vmlinuz", "linux"), Initrd: []string{r.file("initrd.img", "files")},
		Cmdline: "name={{.Name}}\nquiet",
	}
	r.distro = &inventory.Profile{
		Name: "distro", Kernel: r.memory.Kernel, Initrd: r.memory.Initrd,
		Cmdline: "url={{.AnswerURL}} ds=nocloud;s={{.SeedURL}} --- quiet",
		Answer: r.file("preseed",
			"{{.DoneURL}} {{.User}} {{.Address}}/{{.Prefix}} {{.Netmask}} {{.Gateway}} {{index .DNS 0}} {{.BootMAC}} {{.Disk.Serial}} {{index .AuthorizedKeys 0}}"),
	}
	r.inv = &inventory.Inventory{Netboot: &inventory.Netboot{
		Listen: r.addr(1), Mode: mode, IPXE: r.dir,
		Ports:   inventory.NetbootPorts{DHCP: 10067, Proxy: 14011, TFTP: 10069, HTTP: 18069},
		Subnets: []inventory.Subnet{{CIDR: netip.PrefixFrom(r.addr(0), 24), Gateway: r.addr(254), DNS: []netip.Addr{r.addr(53)}}},
	}}
	for i := range 3 {
		r.inv.Nodes = append(r.inv.Nodes, &inventory.Node{
			Name: fmt.Sprint("n", i), Address: r.addr(10 + i).String(), MAC: []string{macOf(10 + i)}, Firmware: inventory.UEFI,
			SSH: inventory.SSH{User: "admin", Port: 2222}, Disk: inventory.DiskHints{Serial: "D1"},
		})
	}
	return r
}

func macOf(host int) string             { return fmt.Sprintf("02:00:00:00:00:%02x", host) }
func (r *rig) addr(host int) netip.Addr { return netip.MustParseAddr(fmt.Sprint(r.net, host)) }

func (r *rig) file(name, text string) string {
	path := filepath.Join(r.dir, name)
	require.NoError(r, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// process stands for one rackhand.
func (r *rig) process() *Service {
	board, err := store.Open(filepath.Join(r.dir, "store"))
	require.NoError(r, err)
	s := New(r.inv, board)
	r.Cleanup(func() {
		require.NoError(r, s.Close())
		require.NoError(r, board.Close())
	})
	return s
}

func (r *rig) request(node int) Request {
	return Request{Node: r.inv.Nodes[node], Profile: r.memory, AuthorizedKeys: []string{loginKey}}
}

func (r *rig) grant(s *Service, request Request) *Grant {
	g, err := s.Grant(r.ctx(), request)
	require.NoError(r, err)
	return g
}

func (r *rig) ctx() context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	r.Cleanup(cancel)
	return ctx
}

// machine is the firmware of the host at an address. Nodes n0 to n2 are hosts 10 to 12.
type machine struct {
	*rig
	host int
	arch iana.Arch
}

func (r *rig) machine(host int) machine { return machine{r, host, 7} }

func (m machine) packet(kind dhcpv4.MessageType, more ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	mac, _ := net.ParseMAC(macOf(m.host))
	p, err := dhcpv4.New(append([]dhcpv4.Modifier{dhcpv4.WithHwAddr(mac), dhcpv4.WithMessageType(kind)}, more...)...)
	require.NoError(m, err)
	return p
}

func (m machine) pxe(p *dhcpv4.DHCPv4) {
	p.UpdateOption(dhcpv4.OptClassIdentifier("PXEClient:Arch:00007"))
	p.UpdateOption(dhcpv4.OptClientArch(m.arch))
}

var asIPXE = dhcpv4.WithGeneric(dhcpv4.OptionUserClassInformation, []byte("iPXE"))

// exchange sends a packet through a relay, again and again, until there is a reply or the time is up.
func (m machine) exchange(port int, p *dhcpv4.DHCPv4, wait time.Duration) *dhcpv4.DHCPv4 {
	relay, err := net.ListenUDP("udp4", &net.UDPAddr{IP: m.addr(254).AsSlice()})
	require.NoError(m, err)
	defer relay.Close()
	p.GatewayIPAddr = m.addr(254).AsSlice()
	buffer := make([]byte, 1500)
	for start := time.Now(); time.Since(start) < wait; {
		_, err = relay.WriteToUDPAddrPort(p.ToBytes(), netip.AddrPortFrom(m.addr(1), uint16(port)))
		require.NoError(m, err)
		require.NoError(m, relay.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
		if n, err := relay.Read(buffer); err == nil {
			reply, err := dhcpv4.FromBytes(buffer[:n])
			require.NoError(m, err)
			require.Equal(m, p.TransactionID, reply.TransactionID)
			return reply
		}
	}
	return nil
}

func (m machine) ask(port int, kind dhcpv4.MessageType, more ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	m.Helper()
	reply := m.exchange(port, m.packet(kind, more...), patience)
	require.NotNil(m, reply, "no reply")
	return reply
}

func (m machine) discover(more ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	m.Helper()
	return m.ask(m.inv.Netboot.Ports.DHCP, dhcpv4.MessageTypeDiscover, append(more, m.pxe)...)
}

// ignored asks the service's own handler as well as the wire, where silence might be slowness.
func (m machine) ignored(s *Service, kind dhcpv4.MessageType, more ...dhcpv4.Modifier) {
	m.Helper()
	at, err := locate(m.inv.Netboot)
	require.NoError(m, err)
	p := m.packet(kind, more...)
	require.Nil(m, (&responder{listenConfig: at, ctx: m.ctx(), board: s.board, delays: newDelays()}).answer(p, false))
	require.Nil(m, m.exchange(at.Ports.DHCP, p, time.Millisecond))
}

func (m machine) tftp(name string) (string, error) {
	client, err := tftp.NewClient(fmt.Sprint(m.addr(1), ":", m.inv.Netboot.Ports.TFTP))
	require.NoError(m, err)
	from, err := client.Receive(name, "octet")
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	_, err = from.WriteTo(&out)
	return out.String(), err
}

func (m machine) http(method, url, body string) (int, string) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: m.addr(m.host).AsSlice()}}
	client := http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}
	req, err := http.NewRequestWithContext(m.ctx(), method, url, strings.NewReader(body))
	require.NoError(m, err)
	resp, err := client.Do(req)
	require.NoError(m, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(m, err)
	return resp.StatusCode, string(text)
}

func (m machine) get(url string) string {
	m.Helper()
	status, text := m.http(http.MethodGet, url, "")
	require.Equal(m, http.StatusOK, status, url)
	return text
}

func (m machine) refused(url string) {
	m.Helper()
	status, _ := m.http(http.MethodGet, url, "")
	require.Contains(m, []int{http.StatusNotFound, http.StatusForbidden}, status, url)
}

func urlsIn(script string) (urls []string) {
	for _, word := range strings.Fields(script) {
		if strings.HasPrefix(word, "http://") {
			urls = append(urls, word)
		}
	}
	return urls
}

// boot does what iPXE does, and returns the script and the files.
func (m machine) boot(url string) (script string, files []string) {
	m.Helper()
	script = m.get(url)
	for _, url := range urlsIn(script) {
		files = append(files, m.get(url))
	}
	return script, files
}
