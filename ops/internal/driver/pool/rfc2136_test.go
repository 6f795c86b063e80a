package pool_test

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const secret = "c2VjcmV0IG9mIHRoZSB0ZXN0cw=="

func dnsKeys(server, name, key, secret string) string {
	return fmt.Sprintf("driver: rfc2136, server: %q, zone: dc1.example, ttl: 1s, name: %s, tsig: {name: %s, secret: %q}",
		server, name, key, secret)
}

// nameServer holds one name's records, and knows the key "rackhand".
type nameServer struct {
	address string
	updates atomic.Int32
	// quirk may change an answer after the work is done. It reports whether to sign it.
	quirk func(request, answer *dns.Msg) bool

	mu      sync.Mutex
	records []dns.RR
}

func startNameServer(t *testing.T, quirk func(request, answer *dns.Msg) bool, records ...string) *nameServer {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	n := &nameServer{address: l.Addr().String(), quirk: quirk}
	for _, text := range records {
		rr, err := dns.NewRR("api.dc1.example. " + text)
		require.NoError(t, err)
		n.records = append(n.records, rr)
	}
	server := &dns.Server{
		Listener: l, Handler: n, TsigSecret: map[string]string{"rackhand.": secret}, ReadTimeout: patience,
		MsgAcceptFunc: func(dns.Header) dns.MsgAcceptAction { return dns.MsgAccept },
	}
	go func() { _ = server.ActivateAndServe() }()
	t.Cleanup(func() { l.Close() })
	return n
}

func (n *nameServer) ServeDNS(w dns.ResponseWriter, request *dns.Msg) {
	n.mu.Lock()
	defer n.mu.Unlock()
	answer := new(dns.Msg).SetReply(request)
	answer.Authoritative = true
	var complaint uint16
	switch {
	case w.TsigStatus() != nil:
		answer.Rcode, complaint = dns.RcodeNotAuth, dns.RcodeBadSig
	case request.Opcode == dns.OpcodeUpdate:
		n.updates.Add(1)
		for _, rr := range request.Ns {
			n.records = slices.DeleteFunc(n.records, func(had dns.RR) bool { return dns.Field(had, 1) == dns.Field(rr, 1) })
			if rr.Header().Class == dns.ClassINET {
				n.records = append(n.records, rr)
			}
		}
	case len(n.records) == 0:
		answer.Rcode = dns.RcodeNameError
	default:
		answer.Answer = slices.DeleteFunc(slices.Clone(n.records), func(rr dns.RR) bool {
			return rr.Header().Rrtype != request.Question[0].Qtype
		})
	}
	if n.quirk == nil || n.quirk(request, answer) {
		answer.SetTsig("rackhand.", dns.HmacSHA256, 300, time.Now().Unix()).IsTsig().Error = complaint
	}
	_ = w.WriteMsg(answer)
}

func (n *nameServer) keys() string { return dnsKeys(n.address, "API.dc1.example", "Rackhand", secret) }

func TestRFC2136Conforms(t *testing.T) {
	t.Parallel()
	s, n := here(t), startNameServer(t, nil)
	conform(t, time.Second, func() pool.Driver { return s.open("%s", n.keys()) })
}

func TestRFC2136TriesOneUpdateThatChangesNothing(t *testing.T) {
	t.Parallel()
	n := startNameServer(t, nil, "5 A 0.0.0.0", "5 A 127.0.0.2")
	d := here(t).open("%s", n.keys())
	for range 3 {
		assert.Equal(t, []string{"0.0.0.0", "127.0.0.2"}, in(t, d))
	}
	assert.EqualValues(t, 1, n.updates.Load())
}

func TestRFC2136WaitsTheTTLThatClientsWereGiven(t *testing.T) {
	t.Parallel()
	d := here(t).open("%s", startNameServer(t, nil, "3600 A "+web1.Address).keys())
	require.NoError(t, d.Withdraw(t.Context(), web1))
	require.NoError(t, d.Withdraw(t.Context(), web1))
	assert.Regexp(t, `waiting (1h0m0s|59m\d+s)`, firstWait(t, d, web1))
}

func TestRFC2136Refusals(t *testing.T) {
	t.Parallel()
	s := here(t)
	onUpdate := func(code int) func(request, answer *dns.Msg) bool {
		return func(request, answer *dns.Msg) bool {
			if request.Opcode == dns.OpcodeUpdate {
				answer.Rcode = code
			}
			return true
		}
	}
	for cause, c := range map[string]struct {
		kind  fault.Kind
		quirk func(request, answer *dns.Msg) bool
	}{
		"REFUSED":           {fault.Permanent, onUpdate(dns.RcodeRefused)},
		"SERVFAIL":          {fault.Transient, onUpdate(dns.RcodeServerFailure)},
		"is not signed":     {fault.Permanent, func(_, _ *dns.Msg) bool { return false }},
		"not authoritative": {fault.Permanent, func(_, answer *dns.Msg) bool { answer.Authoritative = false; return true }},
	} {
		fails(t, listError(t, s.open("%s", startNameServer(t, c.quirk).keys())), c.kind, cause)
	}
	n := startNameServer(t, nil)
	fails(t, listError(t, s.open("%s", dnsKeys(n.address, "api.dc1.example", "rackhand", "d3Jvbmc="))), fault.Rejected, "BADSIG")
	fails(t, listError(t, s.open("%s", dnsKeys(n.address, "api", "rackhand", secret))), fault.Permanent, "not in zone")
	fails(t, s.open("%s", n.keys()).Add(t.Context(), pool.Server{Name: "web1", Address: "web1.example"}),
		fault.Permanent, "only IP addresses")
}
