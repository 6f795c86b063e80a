package netboot

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// unpack reads a newc archive into "name mode" and contents.
func unpack(t *testing.T, archive string) map[string]string {
	files := map[string]string{}
	for at := 0; at < len(archive); {
		require.Equal(t, "070701", archive[at:at+6])
		field := func(i int) int {
			n, err := strconv.ParseInt(archive[at+6+8*i:][:8], 16, 32)
			require.NoError(t, err)
			return int(n)
		}
		body := (at + 110 + field(11) + 3) &^ 3
		files[archive[at+110:][:field(11)-1]+" "+strconv.FormatInt(int64(field(1)), 8)] = archive[body:][:field(6)]
		at = (body + field(6) + 3) &^ 3
	}
	return files
}

func TestAGrantBootsOnce(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	s, m, request := r.process(), r.machine(10), r.request(0)
	var said []string
	request.Progress = func(stage string) { said = append(said, stage) }
	g := r.grant(s, request)
	loader := m.discover().BootFileName
	_, err := m.tftp(loader)
	require.NoError(t, err)
	url := m.discover(asIPXE).BootFileName
	m.get(urlsIn(m.get(url))[0]) // a first try that gets no further
	script, files := m.boot(url)
	assert.Equal(t, `#!ipxe
kernel /kernel name=n0 quiet initrd=initrd0 initrd=rackhand.cpio BOOTIF=01-${netX/mac:hexhyp} rackhand.ip=${netX/ip}:${netX/netmask}:${netX/gateway} rackhand.dns=${netX/dns:hexhyp}
initrd --name initrd0 /initrd0
initrd --name rackhand.cpio /rackhand.cpio
boot
`, strings.ReplaceAll(script, g.base(), "/"))
	assert.Equal(t, []string{"linux", "files\x00\x00\x00"}, files[:2])
	assert.Zero(t, len(files[2])%4)
	overlay := unpack(t, files[2])
	private := overlay["etc/rackhand/host_key 100600"]
	assert.Equal(t, map[string]string{
		"etc 40755": "", "etc/rackhand 40755": "", "etc/rackhand/host_key 100600": private,
		"etc/rackhand/authorized_keys 100644": loginKey + "\n", "etc/rackhand/port 100644": "2222\n", "TRAILER!!! 0": "",
	}, overlay)
	key, err := ssh.ParsePrivateKey([]byte(private))
	require.NoError(t, err)
	booted, err := g.Booted(r.ctx())
	require.NoError(t, err)
	assert.Equal(t, fleet.Installer{Address: r.addr(10).String(), MAC: macOf(10), HostKey: keyLine(key.PublicKey())}, booted)

	m.ignored(s, dhcpv4.MessageTypeDiscover, m.pxe)
	_, err = m.tftp(loader)
	assert.ErrorContains(t, err, "no such file")
	assert.Equal(t, exitScript, m.get(url))
	for _, url := range urlsIn(script) {
		m.refused(url)
	}
	g.Close()
	assert.Equal(t, []string{
		"DHCP from " + macOf(10) + " (UEFI)", "fetched iPXE", "fetched the boot script",
		"fetched the kernel", "fetched the initrd",
	}, said)

	paths, _ := filepath.Glob(filepath.Join(r.dir, "store", "*.db*"))
	require.NotEmpty(t, paths)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.False(t, strings.Contains(string(content), "PRIVATE KEY") || strings.Contains(string(content), g.token), path)
	}
}

func TestOnlyTheProfilesFilesAreServedAndOnlyToTheNode(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	s, m := r.process(), r.machine(10)
	g := r.grant(s, r.request(0))
	m.refused(g.base() + "kernel")
	script := m.discover(asIPXE).BootFileName
	m.get(script)
	for _, url := range []string{
		g.url + "/", g.url + "/" + g.id + "/kernel", g.base() + overlayName, g.base() + "preseed",
		g.base() + "answer", g.base() + "../vmlinuz",
	} {
		m.refused(url)
	}
	r.machine(11).refused(g.base() + "kernel")
	for _, name := range []string{"ipxe.efi", "other/ipxe.efi", g.id + "/vmlinuz", g.id + "/../preseed", entryScript} {
		_, err := m.tftp(name)
		assert.ErrorContains(t, err, "no such file", name)
	}
	r.grant(s, r.request(1))
	g.Close()
	m.refused(script)
	m.refused(g.base() + "kernel")
	_, err := g.Booted(r.ctx())
	assert.ErrorIs(t, err, errClosed)
}

func TestDiagnosisFollowsTheBoot(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	s, m := r.process(), r.machine(10)
	g := r.grant(s, r.request(0))
	for _, other := range []machine{r.machine(11), r.machine(99)} {
		other.ignored(s, dhcpv4.MessageTypeDiscover, other.pxe)
	}
	assert.Regexp(t, `^no DHCP: .*:0a .*unknown MACs heard: \S+:0b \(listed for n1\), \S+:63\. Check the node's mac`,
		g.Diagnosis())
	loader := m.discover().BootFileName

	// OVMF asks for the size, and aborts.
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: r.addr(10).AsSlice()})
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = conn.WriteToUDPAddrPort([]byte("\x00\x01"+loader+"\x00octet\x00tsize\x000\x00"),
		netip.AddrPortFrom(r.addr(1), uint16(r.inv.Netboot.Ports.TFTP)))
	require.NoError(t, err)
	buffer := make([]byte, 600)
	n, server, err := conn.ReadFromUDP(buffer)
	require.NoError(t, err)
	assert.Equal(t, "\x00\x06tsize\x003300\x00", string(buffer[:n]))
	_, err = conn.WriteToUDP([]byte("\x00\x05\x00\x08aborted\x00"), server)
	require.NoError(t, err)
	assert.Regexp(t, "^no TFTP", g.Diagnosis())

	_, err = m.tftp(loader)
	require.NoError(t, err)
	assert.Regexp(t, "^no script.*Secure Boot", g.Diagnosis())
	url := m.discover(asIPXE).BootFileName
	assert.Regexp(t, "^no script.*"+g.url, g.Diagnosis())
	urls := urlsIn(m.get(url))
	assert.Regexp(t, "^no kernel", g.Diagnosis())
	m.get(urls[0])
	require.NoError(t, os.Remove(r.memory.Initrd[0]))
	status, _ := m.http(http.MethodGet, urls[1], "")
	assert.Equal(t, http.StatusInternalServerError, status)
	assert.Regexp(t, "^no initrd.*initrd.img doesn't exist", g.Diagnosis())
	ended, end := context.WithCancel(t.Context())
	end()
	_, err = g.Booted(ended)
	require.ErrorIs(t, err, context.Canceled)

	r.file("initrd.img", "back")
	m.boot(url)
	g.Close()
	assert.Regexp(t, "^kernel but no SSH: [^;]*port 2222", g.Diagnosis())
}

func TestADistributionsInstallerReportsItsHostKey(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	request := r.request(0)
	request.Profile = r.distro
	g, m := r.grant(r.process(), request), r.machine(10)
	m.refused(g.base() + "answer")
	// iPXE and the installer each get an address of their own from the site.
	script, files := r.machine(100).boot(m.discover(asIPXE).BootFileName)
	assert.Len(t, files, 2)
	assert.Contains(t, strings.ReplaceAll(script, g.base(), "/"), "url=/answer ds=nocloud;s=/ initrd=initrd0 BOOTIF")
	assert.Contains(t, script, "${netX/dns:hexhyp} --- quiet\n")
	booted, err := g.Booted(r.ctx())
	require.NoError(t, err)
	assert.Equal(t, fleet.Installer{Address: r.addr(100).String(), MAC: macOf(10)}, booted)
	assert.Regexp(t, "^kernel but no answer file", g.Diagnosis())

	installer, other, done := r.machine(101), r.machine(102), g.base()+"done"
	answer := installer.get(g.base() + "answer")
	assert.Equal(t, []string{
		done, "admin", r.net + "10/24", "255.255.255.0", r.net + "254", r.net + "53", macOf(10), "D1", loginKey,
	}, strings.SplitN(answer, " ", 9))
	assert.Equal(t, answer, m.get(g.base()+"user-data"))
	assert.Contains(t, m.get(g.base()+"meta-data"), `local-hostname: "n0"`)
	assert.Empty(t, m.get(g.base()+"vendor-data"))
	m.refused(g.base() + overlayName)
	other.refused(g.base() + "answer")

	post := func(m machine, body string) int {
		status, _ := m.http(http.MethodPost, done, body)
		return status
	}
	assert.Equal(t, http.StatusForbidden, post(other, loginKey))
	assert.Equal(t, http.StatusBadRequest, post(installer, "done"))
	assert.Regexp(t, "^no end of the install.*not a public key", g.Diagnosis())
	assert.Equal(t, http.StatusOK, post(installer, loginKey+" root@n0\n"))
	assert.Equal(t, http.StatusNotFound, post(installer, loginKey))
	key, err := g.Installed(r.ctx())
	require.NoError(t, err)
	assert.Equal(t, loginKey, key)
}

func TestExternalModeChecksTheMACInTheScript(t *testing.T) {
	r := newRig(t, inventory.NetbootExternal)
	g, m := r.grant(r.process(), r.request(0)), r.machine(10)
	fetch := func(name string) string {
		text, err := m.tftp(name)
		require.NoError(t, err)
		return text
	}
	lines, err := External(r.inv)
	require.NoError(t, err)
	server := "tftp://" + r.net + "1:10069/"
	assert.Equal(t, 3, strings.Count(lines, server+entryScript))
	assert.Contains(t, lines, "tag:uefi,ipxe.efi,,"+r.net+"1\n")
	assert.Contains(t, fetch("ipxe.efi"), "snponly.efi")
	assert.Equal(t, "#!ipxe\nchain "+server+"mac/${netX/mac:hexhyp}\n", fetch(entryScript))
	assert.Equal(t, exitScript, fetch("mac/02-00-00-00-00-63"))
	assert.Regexp(t, "^no TFTP.*unknown MACs heard: 02:00:00:00:00:63", g.Diagnosis())

	m.boot(urlsIn(fetch("mac/02-00-00-00-00-0a"))[0])
	_, err = g.Booted(r.ctx())
	require.NoError(t, err)
	assert.Equal(t, exitScript, fetch("mac/02-00-00-00-00-0a"))
	_, err = m.tftp("ipxe.efi")
	assert.ErrorContains(t, err, "no such file")
}
