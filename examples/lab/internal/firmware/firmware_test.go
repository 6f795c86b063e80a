package firmware

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The whole chain is tested against the real service, in ops/internal/test/e2e.

func testConfig(device string) Config {
	return Config{
		MAC: net.HardwareAddr{2, 0, 0, 0, 0, 1}, Address: netip.MustParsePrefix("127.0.0.1/24"),
		Server:   netip.MustParseAddr("127.0.0.1"),
		Override: func() (string, bool) { return device, true },
	}
}

func archive(name, content string) string {
	entry := func(name, content string) string {
		pad := func(s string) string { return s + strings.Repeat("\x00", -len(s)&3) }
		return pad(fmt.Sprintf("070701%08x%08x%032x%08x%032x%08x%08x%s\x00", 1, 0o100600,
			0, len(content), 0, len(name)+1, 0, name)) + pad(content)
	}
	return entry(name, content) + entry("TRAILER!!!", "")
}

func runScript(ctx context.Context, script string) (*System, error) {
	files := map[string]string{
		"/start": "#!ipxe\nchain /${netX/mac:hexhyp}\n", "/02-00-00-00-00-01": "#!ipxe\n" + script,
		"/kernel": Kernel, "/keys": archive("etc/port", "22\n"),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if files[r.URL.Path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, files[r.URL.Path])
	}))
	defer server.Close()
	b := New(testConfig("pxe")).begin()
	return (&ipxe{boot: b}).start(ctx, offer{b.Server, server.URL + "/start"})
}

func TestAScriptBootsLinux(t *testing.T) {
	system, err := runScript(t.Context(),
		"# a note\nkernel missing || kernel kernel initrd=k\ninitrd --name k keys\nboot\nexit\n")
	require.NoError(t, err)
	assert.Equal(t, &System{Files: map[string][]byte{"/etc/port": []byte("22\n")}, Netmask: "255.255.255.0"}, system)
}

func TestScriptsThatBootNothing(t *testing.T) {
	for script, want := range map[string]string{
		"exit\nkernel kernel": "back to its firmware",
		"kernel missing":      "HTTP 404",
		"kernel keys\nboot":   "no kernel",
		"sanboot":             "command not found",
		"chain /start":        "loop",
		"chain kernel":        "not an iPXE script",

		"kernel kernel\ninitrd keys\nboot":                 "panic: no initrd",
		"kernel kernel initrd=kernel\ninitrd kernel\nboot": "cpio",
	} {
		_, err := runScript(t.Context(), script)
		assert.ErrorContains(t, err, want, script)
	}
}

func TestOnlyLoopbackIsInsideTheLab(t *testing.T) {
	for _, address := range []string{"192.0.2.1", "255.255.255.255", "0.0.0.0"} {
		assert.ErrorContains(t, onLoopback(netip.MustParseAddr(address)), "outside the lab")
	}
}

func TestACutOffInitrdIsRefused(t *testing.T) {
	whole := archive("a", "content")
	for n := range len(whole) {
		_, err := unpack([]byte(whole[:n]))
		assert.ErrorIs(t, err, errArchive)
	}
}

func TestSilenceLeadsToTheDisk(t *testing.T) {
	silent, err := net.ListenPacket("udp4", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	config := testConfig("")
	config.DHCPPort = silent.LocalAddr().(*net.UDPAddr).AddrPort().Port()
	f := New(config)
	system, err := f.Boot(t.Context())
	assert.Nil(t, system)
	require.NoError(t, err, "it didn't try the network")

	f.SetFault(faultPXEFirst, true)
	system, err = f.Boot(t.Context())
	assert.Nil(t, system)
	assert.ErrorIs(t, err, errSilence)
}
