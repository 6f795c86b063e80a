package redfish

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// changes notes each change that a BMC is sent.
type changes struct {
	mu   sync.Mutex
	sent []string
}

func (c *changes) note(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent = append(c.sent, r.URL.Path+" "+string(body))
	return string(body)
}

func (c *changes) all() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sent
}

func TestEveryQuirkHasARowWithAReason(t *testing.T) {
	for q := range faultListExplainsHealth + 1 {
		found := false
		for _, row := range vendorQuirks {
			found = found || row.quirk == q && row.maker != "" && row.reason != ""
		}
		assert.True(t, found, q)
	}
}

func TestPowerOnIsRepeatedWhileTheBMCIsNotReady(t *testing.T) {
	var tries atomic.Int32
	c, _ := canned(t, map[string]string{oneSystem: `{"PowerState":"Off"}`}, func(w http.ResponseWriter, _ *http.Request) {
		if tries.Add(1) != 3 {
			w.WriteHeader(http.StatusConflict)
		}
	})
	c.(*controller).timeouts.Power = patience
	require.NoError(t, c.SetPower(t.Context(), bmc.On))
	assert.EqualValues(t, 3, tries.Load())
	c.(*controller).timeouts.Power = time.Millisecond
	requireFault(t, c.SetPower(t.Context(), bmc.On), fault.Transient, "409", "timeouts.power")
}

func TestADellInAnotherBootModeIsNotChanged(t *testing.T) {
	for _, maker := range []string{`"Manufacturer":"Dell Inc."`, `"Manufacturer":"Rebranded","Oem":{"Dell":{}}`} {
		var got changes
		system := map[string]string{oneSystem: `{` + maker + `,"Boot":{"BootSourceOverrideMode":"Legacy"}}`}
		c, node := canned(t, system, func(_ http.ResponseWriter, r *http.Request) { got.note(r) })
		require.NoError(t, c.SetBoot(t.Context(), bmc.PXE))

		node.Firmware = inventory.UEFI
		c = testNetwork(t).Controller(node)
		requireFault(t, c.(bmc.BootChecker).CheckBoot(t.Context()), fault.Permanent, "boots by Legacy", "firmware: bios")
		requireFault(t, c.SetBoot(t.Context(), bmc.PXE), fault.Permanent, "boots by Legacy")
		require.NoError(t, c.SetBoot(t.Context(), bmc.Setup))
		assert.Len(t, got.all(), 2)
		assert.NotContains(t, strings.Join(got.all(), ""), "Mode")
	}
}

func TestSettingsThatOnlyTheRefusalNames(t *testing.T) {
	for named, works := range map[string]bool{oneSystem + "/SD": true, systemsPath + "/2/SD": false} {
		var got changes
		c, _ := canned(t, map[string]string{oneSystem: `{}`, named: `{}`}, func(w http.ResponseWriter, r *http.Request) {
			got.note(r)
			if r.URL.Path != named {
				w.WriteHeader(http.StatusBadRequest)
				fmt.Fprintf(w, `{"error":{"code":"Ami.1.0.OperationSupportedInFutureStateURI","message":"moved to URI(%s)"}}`, named)
			}
		})
		assert.Equal(t, works, c.SetBoot(t.Context(), bmc.PXE) == nil)
		assert.Equal(t, works, strings.Contains(strings.Join(got.all(), ""), named))
	}
}

func TestALoginThatHasMovedIsFollowed(t *testing.T) {
	documents := map[string]string{rootPath: `{"Links":{"Sessions":{"@odata.id":"` + sessionsPath + `"}}}`}
	c, _ := canned(t, documents, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == sessionsPath:
			http.Redirect(w, r, "http://"+r.Host+sessionsPath+"/", http.StatusMovedPermanently)
		case r.Method == http.MethodPost:
			w.Header().Set("X-Auth-Token", "t")
		case r.Header.Get("X-Auth-Token") == "t":
			fmt.Fprint(w, `{"PowerState":"On"}`)
		}
	})
	power, err := c.Power(t.Context())
	require.NoError(t, err)
	assert.Equal(t, fleet.PowerOn, power)
}

func TestACycleFromOffAndOn(t *testing.T) {
	var (
		got changes
		off atomic.Bool
	)
	c, _ := canned(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			off.Store(strings.Contains(got.note(r), "ForceOff"))
			return
		}
		fmt.Fprintf(w, `{"PowerState":%q,"Actions":{"#ComputerSystem.Reset":{"target":"/r",
			"ResetType@Redfish.AllowableValues":["On","ForceOff"]}}}`, map[bool]string{true: "Off", false: "On"}[off.Load()])
	})
	c.(*controller).timeouts.Power = patience
	require.NoError(t, c.SetPower(t.Context(), bmc.Cycle))
	assert.Equal(t, []string{`/r {"ResetType":"ForceOff"}`, `/r {"ResetType":"On"}`}, got.all())
}

func TestACertificateWithANegativeSerial(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(0x7abbccdd)}
	der, err := x509.CreateCertificate(nil, template, template, public, private)
	require.NoError(t, err)
	der = bytes.Replace(der, []byte{0x7a, 0xbb, 0xcc, 0xdd}, []byte{0x8a, 0xbb, 0xcc, 0xdd}, 1) // Go makes none itself
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"PowerState":"On"}`)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
	server.StartTLS()
	defer server.Close()
	_, err = testNetwork(t).Controller(&inventory.Node{
		BMC:      &inventory.BMC{Address: "redfish://" + server.Listener.Addr().String() + oneSystem, Insecure: true},
		Timeouts: inventory.Timeouts{BMC: patience},
	}).Power(t.Context())
	assert.NoError(t, err)
}

// switchboard sends every connection to one address, until it is unplugged.
type switchboard struct {
	dial.Direct
	to        string
	unplugged atomic.Bool
}

func (s *switchboard) DialContext(ctx context.Context, network, _ string) (net.Conn, error) {
	if s.unplugged.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return s.Direct.DialContext(ctx, network, s.to)
}

func TestASlowBMCIsWaitedForAndADeadOneIsNot(t *testing.T) {
	const connect = 500 * time.Millisecond
	line := &switchboard{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if line.unplugged.Load() {
			<-r.Context().Done()
		}
		time.Sleep(connect * 3 / 2) // this is the BMC's slowness
		fmt.Fprint(w, `{"PowerState":"On"}`)
	}))
	defer server.Close()
	line.to = server.Listener.Addr().String()
	n := NewNetwork(line)
	defer n.Close()
	c := n.Controller(&inventory.Node{
		BMC:      &inventory.BMC{Address: "redfish+" + server.URL + oneSystem},
		Timeouts: inventory.Timeouts{BMC: connect, BMCReply: time.Hour},
	})
	_, err := c.Power(t.Context())
	require.NoError(t, err)
	line.unplugged.Store(true)
	for range 2 { // on the kept connection, and then on none
		_, err = c.Power(t.Context())
		requireFault(t, err, fault.Transient, "didn't answer within 500ms")
	}
}

func TestOnlyARedfishRootAnswersAProbe(t *testing.T) {
	for root, want := range map[string]bool{`{"RedfishVersion":"1.6.0"}`: true, `<html>`: false, `{}`: false} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Empty(t, r.Header.Get("Authorization"))
			fmt.Fprint(w, root)
		}))
		n := NewNetwork(&switchboard{to: server.Listener.Addr().String()})
		assert.Equal(t, want, n.Answers(t.Context(), "127.0.0.1", patience), root)
		server.Close()
	}
}

func TestPartsThatAreUnwellAreNamed(t *testing.T) {
	c, _ := canned(t, map[string]string{
		oneSystem: `{"Status":{"Health":"OK"},"Storage":{"@odata.id":"/storage"},"Links":{"Chassis":[{"@odata.id":"/box"}]},
			"MemorySummary":{"Status":{"HealthRollup":"Critical"}},"Memory":{"@odata.id":"/memory"}}`,
		"/memory": `{"Members":[{"Id":"1","DeviceLocator":"DIMM A1","Status":{"State":"Disabled","Health":"Critical"}},
			{"Id":"2","Status":{"Health":"OK"}}]}`,
		"/storage": `{"Members":[{"Id":"1","Drives":[{"@odata.id":"/drive"}],"Volumes":{"@odata.id":"/volumes"}},
			{"Id":"2","Name":"H755","Status":{"Health":"Warning"}}]}`,
		"/drive":    `{"Name":"Bay 3","Status":{"State":"StandbyOffline","Health":"Critical"}}`,
		"/volumes":  `{"Members":[{"Name":"os","RAIDType":"RAID1","Status":{"Health":"Warning"}}]}`,
		"/box":      `{"PowerSubsystem":{"@odata.id":"/power"}}`,
		"/power":    `{"PowerSupplies":{"@odata.id":"/supplies"},"PowerSupplyRedundancy":[{"Status":{"Health":"Critical"}}]}`,
		"/supplies": `{"Members":[{"Name":"PS2","Status":{"State":"UnavailableOffline","Health":"Critical"}}]}`,
	}, http.NotFound)
	sensors, err := c.Sensors(t.Context())
	require.NoError(t, err)
	var got []string
	for _, s := range sensors {
		got = append(got, s.Name+" "+string(s.Severity))
	}
	assert.Equal(t, []string{
		"Drive Bay 3 critical", "Memory DIMM A1 critical", "Power supply PS2 critical", "Power supply redundancy critical",
		"Storage H755 warning", "Volume os warning",
	}, got)
}

func TestABladeHasOnlyItsOwnChassis(t *testing.T) {
	blade := func(id string) string { return `{"Id":"` + id + `","Sensors":{"@odata.id":"/sensors` + id + `"}}` }
	c, _ := canned(t, map[string]string{
		systemsPath:        `{"Members":[{"@odata.id":"` + oneSystem + `"},{"@odata.id":"` + systemsPath + `/2"}]}`,
		oneSystem:          `{"Boot":{},"Links":{"Chassis":[{"@odata.id":"/enclosure"}]}}`,
		systemsPath + "/2": `{"Boot":{}}`,
		"/enclosure":       `{"Links":{"Contains":[{"@odata.id":"/1"},{"@odata.id":"/2"},{"@odata.id":"/enclosure"}]}}`,
		"/1":               blade("1"), "/sensors1": `{"Members":[{"Name":"mine","Reading":1}]}`,
		"/2": blade("2"), "/sensors2": `{"Members":[{"Name":"theirs","Reading":2}]}`,
	}, http.NotFound)
	sensors, err := c.Sensors(t.Context())
	require.NoError(t, err)
	require.Len(t, sensors, 1)
	assert.Equal(t, "mine", sensors[0].Name)
}
