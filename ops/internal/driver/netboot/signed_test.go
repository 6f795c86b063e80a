package netboot

import (
	"bytes"
	"debug/pe"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

var (
	securePXE = inventory.Boot{Secure: true}
	httpBoot  = inventory.Boot{Via: inventory.ViaHTTP}
)

func asHTTPClient(p *dhcpv4.DHCPv4) {
	p.UpdateOption(dhcpv4.OptClassIdentifier("HTTPClient:Arch:00016:UNDI:003001"))
	p.UpdateOption(dhcpv4.OptClientArch(iana.EFI_X86_64_HTTP))
}

func (m machine) fetches(name string) string {
	m.Helper()
	text, err := m.tftp(name)
	require.NoError(m, err, name)
	return text
}

func (m machine) isDenied(name string) {
	m.Helper()
	_, err := m.tftp(name)
	require.ErrorContains(m, err, errNoFile.Error(), name)
}

// grubFiles returns the kernel and the initrd that a grub.cfg names.
func grubFiles(config string) (kernel, initrd string) {
	found := regexp.MustCompile(`(?s)linux (\S+).*initrd (\S+);`).FindStringSubmatch(config)
	return found[1], found[2]
}

func TestSecurePXEGoesThroughTheProcessThatAnswers(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	r.signed(securePXE)
	r.memory.Initrd = append(r.memory.Initrd, r.file("more.img", "more files"))
	r.grant(r.process(), r.request(1))
	g, m := r.grant(r.process(), r.request(0)), r.machine(10)
	stage := func(want string) { t.Helper(); assert.Regexp(t, want, g.Diagnosis()) }

	shim := m.discover().BootFileName
	stage("^no TFTP: .* didn't fetch shim")
	assert.Equal(t, strings.Repeat(shimFile, 300), m.fetches(shim))
	stage("^no GRUB: .* third-party UEFI CA")
	assert.Equal(t, strings.Repeat(netGRUBFile, 300), m.fetches(strings.Replace(shim, shimFile, "/grubx64.efi", 1)))
	stage("^no script: .* next-server")

	entry := strings.Fields(m.fetches("/grub/grub.cfg"))[1]
	m.isDenied(strings.Replace(entry, "$net_default_mac", macOf(12), 1))
	entry = strings.Replace(entry, "$net_default_mac", macOf(10), 1)
	config := m.fetches(entry)
	assert.Regexp(t, `'name=n0' 'quiet' 'BOOTIF=01-02-00-00-00-00-0a' 'rackhand.ip=127[\d.]+::'`, config)
	kernel, initrd := grubFiles(config)
	stage("^no kernel")
	m.isDenied(initrd)
	m.isDenied(strings.Replace(kernel, g.token, g.id, 1))
	assert.Equal(t, "linux", m.fetches(kernel))
	stage("^no initrd: .* signed")
	m.refused(g.base() + joinedInitrd) // from another address than TFTP came from

	joined := m.fetches(initrd)
	assert.True(t, strings.HasPrefix(joined, "files\x00\x00\x00more files\x00\x00070701"), "%q", joined)
	assert.Contains(t, joined, "PRIVATE KEY")
	installer, err := g.Booted(r.ctx())
	require.NoError(t, err)
	assert.Equal(t, macOf(10), installer.MAC)
	stage("^kernel but no SSH")
	for _, name := range []string{shim, entry, kernel, initrd} {
		m.isDenied(name)
	}
}

func TestOnlyTheRelayMaySpeakForAnotherAddress(t *testing.T) {
	r := newRig(t, inventory.NetbootDHCP)
	r.signed(securePXE)
	s := r.process()
	g := r.grant(s, r.request(0))
	for key, want := range map[string]int{"": 403, "guess": 403, g.relayKey: 200} {
		request := httptest.NewRequest(http.MethodGet, "/"+g.id+"/"+hyphens(macOf(10))+"/grub.cfg", nil)
		request.Header.Set(relayHeader, key+" "+r.addr(10).String())
		reply := httptest.NewRecorder()
		s.route(reply, request)
		assert.Equal(t, want, reply.Code, "key %q", key)
	}
}

func TestHTTPBootFetchesOneCDOnce(t *testing.T) {
	for _, mode := range []inventory.NetbootMode{
		inventory.NetbootProxy, inventory.NetbootDHCP, inventory.NetbootExternal,
	} {
		t.Run(string(mode), func(t *testing.T) {
			r := newRig(t, mode)
			r.signed(httpBoot)
			r.grant(r.process(), r.request(1))
			g, m := r.grant(r.process(), r.request(0)), r.machine(10)
			var url string
			if mode == inventory.NetbootExternal {
				lines, err := External(r.inv)
				require.NoError(t, err)
				url = regexp.MustCompile(`http://\S+-0a/boot.iso`).FindString(lines)
				m.refused(strings.Replace(url, "-0a/", "-0c/", 1))
			} else {
				offer := m.ask(r.inv.Netboot.Ports.DHCP, dhcpv4.MessageTypeDiscover, asHTTPClient)
				assert.Equal(t, "HTTPClient", offer.ClassIdentifier())
				url = offer.BootFileName
			}
			assert.Regexp(t, "^no HTTP", g.Diagnosis())
			ip := r.addr(10).String() + "::"
			if mode == inventory.NetbootDHCP {
				ip = fmt.Sprint(r.addr(10), ":255.255.255.0:", r.addr(254))
				r.machine(99).refused(url)
			}
			status, _ := m.http(http.MethodHead, url, "")
			require.Equal(t, http.StatusOK, status)
			assert.Regexp(t, "^no CD", g.Diagnosis())

			cd := m.get(url)
			assert.Contains(t, r.onCD(cd, configPath), "'rackhand.ip="+ip+"'")
			assert.Contains(t, r.onCD(cd, overlayName), "PRIVATE KEY")
			installer, err := g.Booted(r.ctx())
			require.NoError(t, err)
			assert.Equal(t, r.addr(10).String(), installer.Address)
			assert.Regexp(t, "^CD but no SSH", g.Diagnosis())
			m.refused(url)
		})
	}
}

// breakingWriter takes so many bytes, and no more.
type breakingWriter struct {
	*httptest.ResponseRecorder
	room int64
}

func (w breakingWriter) Write(p []byte) (int, error) {
	if int64(w.Body.Len()+len(p)) > w.room {
		return 0, http.ErrAbortHandler
	}
	return w.ResponseRecorder.Write(p)
}

func TestABrokenCDIsSentAgainUnlessItsKeyMayHaveGone(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	r.signed(httpBoot)
	s := r.process()
	g := r.grant(s, r.request(0))
	path := "/" + g.id + "/" + hyphens(macOf(10)) + "/" + isoName
	for _, room := range []int64{g.cd.overlayAt - 1, g.cd.overlayAt} {
		require.False(t, g.isSpent())
		s.route(breakingWriter{httptest.NewRecorder(), room}, httptest.NewRequest(http.MethodGet, path, nil))
	}
	r.machine(10).refused(g.url + path)
}

func TestFirmwareThatAsksInAnotherWayThanItsNodeSays(t *testing.T) {
	for want, c := range map[string]struct {
		boot inventory.Boot
		ask  dhcpv4.Modifier
	}{
		"asked for a PXE boot":           {httpBoot, machine{arch: 7}.pxe},
		"which needs boot: {via: http}":  {inventory.Boot{}, asHTTPClient},
		"(architecture 0) is not x86-64": {securePXE, machine{arch: 0}.pxe},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, inventory.NetbootDHCP)
			r.signed(c.boot)
			s := r.process()
			g := r.grant(s, r.request(0))
			r.machine(10).ignored(s, dhcpv4.MessageTypeDiscover, c.ask)
			assert.Contains(t, g.Diagnosis(), want)
		})
	}
}

func TestAStrangerThatAsksByHTTPLeavesADiscoveryOpen(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	s, request := r.process(), r.request(0)
	request.Node.MAC, request.Discover = nil, true
	r.grant(s, request)
	r.machine(99).ignored(s, dhcpv4.MessageTypeDiscover, asHTTPClient)
	assert.Contains(t, r.machine(10).discover().BootFileName, "ipxe.efi")
}

func TestASiteThatLacksTheLinesForASecureNode(t *testing.T) {
	r := newRig(t, inventory.NetbootExternal)
	r.signed(securePXE)
	s := r.process()
	g := r.grant(s, r.request(0))
	assert.Equal(t, exitScript, r.machine(10).fetches(macFolder+hyphens(macOf(10))))
	assert.Contains(t, g.Diagnosis(), "gave it iPXE")

	r.inv.Nodes[1].MAC = nil
	require.ErrorContains(t, s.Check(r.inv.Nodes[1], r.memory, true), "the site's DHCP server must know")
	r.file(netGRUBFile, "")
	require.ErrorContains(t, s.Check(r.inv.Nodes[2], r.memory, false), "grubnetx64.efi is empty")
}

func TestASiteMaySignItsOwnIPXE(t *testing.T) {
	r := newRig(t, inventory.NetbootProxy)
	for _, signatureSize := range []uint32{0, 1500} {
		header := pe.OptionalHeader64{Magic: 0x20b, NumberOfRvaAndSizes: 16}
		header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY].Size = signatureSize
		var program bytes.Buffer
		require.NoError(t, binary.Write(&program, binary.LittleEndian, struct {
			pe.FileHeader
			pe.OptionalHeader64
		}{pe.FileHeader{Machine: pe.IMAGE_FILE_MACHINE_AMD64, SizeOfOptionalHeader: 240}, header}))
		r.file("snponly.efi", program.String())
		assert.Equal(t, signatureSize == 0, NeedsSecureBootOff(r.inv.Netboot, r.inv.Nodes[0]))
	}
}
