package scan

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A site is a network that exists only in the test: each address leads to a server of the test's, or to silence.
type site struct {
	servers map[string]*httptest.Server
	refusal error

	mu     sync.Mutex
	dialed []string
}

func (s *site) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	s.mu.Lock()
	s.dialed = append(s.dialed, address)
	s.mu.Unlock()
	if server := s.servers[address]; server != nil {
		return net.Dial(network, server.Listener.Addr().String())
	}
	if s.refusal != nil {
		return nil, s.refusal
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func (*site) ListenPacket(context.Context) (net.PacketConn, error) { return nil, syscall.EMFILE }

func (s *site) scan(t *testing.T, rate int, words ...string) ([]Host, error) {
	ranges, err := ParseRanges(words)
	require.NoError(t, err)
	return Run(t.Context(), s, ranges, Options{RedfishPort: 443, Rate: rate, Wait: 500 * time.Millisecond})
}

func TestAScanStaysInItsRangesAndSendsNoLogin(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://192.0.2.99:3128")
	s := &site{servers: map[string]*httptest.Server{}}
	root := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"RedfishVersion": "1.0.0"}`) }
	for i, handle := range []http.HandlerFunc{
		root,
		func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/") {
				http.Redirect(w, r, "/redfish/v1", http.StatusMovedPermanently)
				return
			}
			root(w, r)
		},
		http.RedirectHandler("https://192.0.2.99/redfish/v1/", http.StatusFound).ServeHTTP,
		http.RedirectHandler("https://192.0.2.3:8443/redfish/v1/", http.StatusFound).ServeHTTP,
		func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>a printer</html>") },
		http.NotFound,
	} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, http.MethodGet, r.Method)
			assert.Empty(t, r.Header.Get("Authorization"))
			assert.Equal(t, fmt.Sprintf("192.0.2.%d", i), r.Host)
			handle(w, r)
		}))
		t.Cleanup(server.Close)
		s.servers[fmt.Sprintf("192.0.2.%d:443", i)] = server
	}
	hosts, err := s.scan(t, 1000, "192.0.2.0/29", "192.0.2.2")
	require.NoError(t, err)
	var got []string
	for _, h := range hosts {
		got = append(got, fmt.Sprint(h.Address, " ", h.Redfish != nil, " ", h.Doubt))
	}
	assert.Equal(t, []string{
		"192.0.2.0 true ", "192.0.2.1 true ", "192.0.2.2 false it answered with HTTP status 302",
		"192.0.2.3 false it answered with HTTP status 302", "192.0.2.4 false it answered with HTTP status 401",
	}, got)
	assert.Len(t, s.dialed, 8+1, "each address once, and the redirect that stays on its host")
}

func TestAScanKeepsToItsRate(t *testing.T) {
	s, began := &site{refusal: syscall.ECONNREFUSED}, time.Now()
	_, err := s.scan(t, 200, "192.0.2.192/26")
	require.NoError(t, err)
	assert.GreaterOrEqual(t, time.Since(began), 63*time.Second/200)
	assert.Len(t, s.dialed, 63, "all but the broadcast address")
}

func TestAScanThatCannotAskFails(t *testing.T) {
	for _, cause := range []error{syscall.EMFILE, syscall.ENETUNREACH} {
		_, err := (&site{refusal: cause}).scan(t, 1000, "192.0.2.0/24")
		assert.ErrorIs(t, err, cause)
	}
	_, err := Run(t.Context(), &site{}, Ranges{netip.MustParsePrefix("192.0.2.0/24")}, Options{IPMIPort: 623, Rate: 1})
	assert.ErrorIs(t, err, syscall.EMFILE)
}

func TestRanges(t *testing.T) {
	for words, want := range map[string]int{
		"10.0.0.0/16": 65536, "10.0.3.0/24 10.0.0.0/16 10.0.0.0/17 10.0.9.9": 65536, "10.0.0.5/24 10.0.1.1": 257,
		"2001:db8::/112": 65536, "2001:db8::1": 1,
	} {
		ranges, err := ParseRanges(strings.Fields(words))
		require.NoError(t, err)
		assert.Equal(t, want, ranges.Count(), words)
	}
	for words, want := range map[string]string{
		"10.0.0.0/15": "65,536", "10.0.0.0/16 10.1.0.1": "65537", "2001:db8::/64": "65,536", "::/0": "65,536",
		"224.0.0.1": "no single host's", "0.0.0.0": "no single host's", "255.255.255.0/24": "no single host's",
		"bmc.example": "not a range", "10.0.0.0/33": "not a range", "10.0.0.1-9": "not a range",
	} {
		_, err := ParseRanges(strings.Fields(words))
		assert.ErrorContains(t, err, want, words)
	}
}

func TestOnlyASureNeighbourHasAMAC(t *testing.T) {
	macs := parseNeighbours(`IP address HW type Flags HW address Mask Device
192.0.2.1 0x1 0x2 00:00:5e:00:53:01 * eth0
192.0.2.2 0x1 0x0 00:00:5e:00:53:02 * eth0
192.0.2.3 0x1 0x2 00:00:5e:00:53:03 * eth0
192.0.2.3 0x1 0x2 00:00:5e:00:53:04 * eth1
`)
	ip := netip.MustParseAddr
	assert.Equal(t, map[netip.Addr]string{ip("192.0.2.1"): "00:00:5e:00:53:01", ip("192.0.2.3"): ""}, macs)
}
