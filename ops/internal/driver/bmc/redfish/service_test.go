package redfish

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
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

const (
	patience  = 30 * time.Second
	oneSystem = systemsPath + "/1"
)

func testNetwork(t *testing.T) *Network {
	n := NewNetwork(new(dial.Direct))
	t.Cleanup(func() { assert.NoError(t, n.Close()) })
	return n
}

func requireFault(t *testing.T, err error, kind fault.Kind, words ...string) {
	t.Helper()
	require.Error(t, err)
	assert.Equal(t, kind, fault.KindOf(err), err)
	for _, word := range words {
		assert.ErrorContains(t, err, word)
	}
}

// canned is a BMC without TLS that shows fixed documents, and leaves other requests to rest.
func canned(t *testing.T, documents map[string]string, rest http.HandlerFunc) (bmc.Controller, *inventory.Node) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, ok := documents[r.URL.RequestURI()]; ok && r.Method == http.MethodGet {
			_, _ = io.WriteString(w, text)
		} else if r.URL.Path == rootPath {
			_, _ = io.WriteString(w, "{}")
		} else {
			rest(w, r)
		}
	}))
	t.Cleanup(server.Close)
	node := &inventory.Node{
		BMC: &inventory.BMC{Address: "redfish+" + server.URL + oneSystem}, Timeouts: inventory.Timeouts{BMC: patience},
	}
	return testNetwork(t).Controller(node), node
}

func TestACycleIsSentOnceWhateverTheAnswer(t *testing.T) {
	for status, says := range map[int]string{
		302: "not followed", 400: "refused", 403: "role", 429: "busy", 500: "outcome is unknown",
		503: "outcome is unknown", 504: "outcome is unknown",
	} {
		var sent atomic.Int32
		c, _ := canned(t, map[string]string{oneSystem: `{"PowerState":"On"}`}, func(w http.ResponseWriter, _ *http.Request) {
			sent.Add(1)
			w.Header().Set("Location", oneSystem)
			w.WriteHeader(status)
		})
		assert.ErrorContains(t, c.SetPower(t.Context(), bmc.Cycle), says)
		assert.EqualValues(t, 1, sent.Load(), status)
	}
}

func TestAnUnconfirmedShutdownIsNoReasonToCutThePower(t *testing.T) {
	c, _ := canned(t, map[string]string{oneSystem: `{"PowerState":"On"}`}, func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	})
	require.NoError(t, c.SetPower(t.Context(), bmc.Soft))
	requireFault(t, c.SetPower(t.Context(), bmc.Off), fault.Transient)
}

func TestABasicLoginThatFailsInAnyWayIsNotRepeated(t *testing.T) {
	for status, kind := range map[int]fault.Kind{401: fault.Rejected, 403: fault.Rejected, 0: fault.Transient} {
		var sent atomic.Int32
		c, _ := canned(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			sent.Add(1)
			if status == 0 {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(status)
		})
		requireFault(t, c.SetPower(t.Context(), bmc.On), kind, "polling")
		first := sent.Load() // net/http repeats a GET that a kept connection hangs up on
		requireFault(t, c.SetPower(t.Context(), bmc.On), kind, "polling")
		assert.Equal(t, first, sent.Load(), status)
	}
}

func TestOnlyOffIsOff(t *testing.T) {
	for document, want := range map[string]fleet.Power{
		`{"PowerState":"Off"}`: fleet.PowerOff, `{"PowerState":"PoweringOff"}`: fleet.PowerOn,
		`{"PowerState":"PoweringOn","Boot":7}`: fleet.PowerOn,
		`{"PowerState":null}`:                  fleet.PowerUnknown, `<html>`: fleet.PowerUnknown,
		`[]`: fleet.PowerUnknown, ``: fleet.PowerUnknown,
	} {
		c, _ := canned(t, map[string]string{oneSystem: document}, http.NotFound)
		power, err := c.Power(t.Context())
		assert.Equal(t, want, power, document)
		assert.Equal(t, want == fleet.PowerUnknown, err != nil, document)
	}
}

func TestTheLoginGoesToNoOtherServer(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the other server was asked")
	}))
	defer other.Close()
	c, _ := canned(t, map[string]string{
		oneSystem: `{"Links":{"Chassis":[{"@odata.id":"` + other.URL + `/box"}]}}`,
	}, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL+r.URL.Path, http.StatusTemporaryRedirect)
	})
	_, err := c.Sensors(t.Context())
	requireFault(t, err, fault.Permanent, "not followed")
}

func TestWhatIsNoRedfishService(t *testing.T) {
	c, node := canned(t, map[string]string{rootPath: "<html>"}, http.NotFound)
	requireFault(t, c.Identify(t.Context(), true), fault.Permanent, "no Redfish service")
	node.BMC.Address = strings.Replace(node.BMC.Address, "+http", "", 1)
	requireFault(t, testNetwork(t).Controller(node).Identify(t.Context(), true), fault.Permanent, "redfish+http://")
}

func TestSloppyDocuments(t *testing.T) {
	c, _ := canned(t, map[string]string{
		oneSystem: `{"Manufacturer":"Dell Inc.","Model":"R\u001b[31m650 ","SerialNumber":"CN123","SKU":"TAG1234",
			"LogServices":{"@odata.id":"/logs"},"Links":{"Chassis":[{"@odata.id":"/box"},{"@odata.id":"/gone"}]}}`,
		"/box": `{"Thermal":{"@odata.id":"/thermal"},"Sensors":{"@odata.id":"/gone"}}`,
		"/thermal": `{"Fans":[{"FanName":"a","Reading":"N/A"},{"FanName":"b","Reading":"300","LowerThresholdCritical":500},
			{"FanName":"c","Reading":40,"ReadingUnits":"Percent","UpperThresholdCritical":0}]}`,
		"/logs":    `{"Members":[null,{"Id":"Dump","Entries":{"@odata.id":"/gone"}},{"Id":"Log","Entries":{"@odata.id":"/entries"}}]}`,
		"/entries": `{"Members":[{"Id":"x","Message":"late","Created":"2024-01-02T03:04Z"}],"Members@odata.nextLink":"/more"}`,
		"/more":    `{"Members":[{"Id":"y","Message":"early\u0007","Created":"2024-01-01T00:00:00-06:00"}],"Members@odata.nextLink":"/entries"}`,
	}, http.NotFound)
	product, err := c.Product(t.Context())
	require.NoError(t, err)
	assert.Equal(t, fleet.Product{Vendor: "Dell Inc.", Model: "R650", Serial: "TAG1234"}, product)
	sensors, err := c.Sensors(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []fleet.Sensor{
		{Name: "c", Value: new(40.0), Unit: "%", Severity: fleet.SeverityOK},
		{Name: "a", Unit: "RPM", Detail: "no reading", Severity: fleet.SeverityUnknown},
		{Name: "b", Value: new(300.0), Unit: "RPM", Detail: "below the critical limit of 500 RPM", Severity: fleet.SeverityCritical},
	}, sensors)
	events, err := c.Events(t.Context(), 0)
	require.NoError(t, err)
	require.Len(t, events, 2)
	assert.Equal(t, []string{"early", "late"}, []string{events[0].Message, events[1].Message})
}
