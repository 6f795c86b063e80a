//go:build peers

package pool_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/test/peers/bind"
	"github.com/rackhand/rackhand/ops/internal/test/peers/dnsmasq"
)

func serves(t *testing.T, lookup func(string) ([]string, time.Duration, error), name string, want ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		addresses, ttl, err := lookup(name)
		require.NoError(c, err)
		assert.Equal(c, want, addresses)
		assert.Equal(c, time.Second, ttl)
	}, patience, tick)
}

func TestPeerDnsmasq(t *testing.T) {
	t.Parallel()
	s, server := here(t), dnsmasq.Start(t, dnsmasq.Config{
		Address: "127.77.0.53", TTL: time.Second, Hosts: "127.0.0.9 other.dc1.example\n",
	})
	open := func() pool.Driver {
		return s.open("driver: hosts, name: api.dc1.example, ttl: 1s, file: %q, reload: %q",
			server.File(), server.ReloadCommand())
	}
	conform(t, time.Second, open)
	serves(t, server.Lookup, "api.dc1.example", web1.Address, web2.Address)
	require.NoError(t, open().Withdraw(t.Context(), web1))
	serves(t, server.Lookup, "api.dc1.example", web2.Address)

	server.Stop()
	fails(t, open().Withdraw(t.Context(), web1), fault.Permanent, "reload")
	server.Reload()
	server.Reload()
	serves(t, server.Lookup, "other.dc1.example", "127.0.0.9")
}

func TestPeerBIND(t *testing.T) {
	t.Parallel()
	s, server := here(t), bind.Start(t, bind.Config{Records: []string{"alias CNAME ns", "slow 3600 A " + web1.Address}})
	keys := func(name, key, secret string) string { return dnsKeys(server.Endpoint(), name, key, secret) }
	const api = "api.dc1.example"
	good := keys(api, bind.Key, bind.Secret)
	require.Empty(t, in(t, s.open("%s", good)))
	assert.NoFileExists(t, server.Journal(), "the trial update changed the zone")

	conform(t, time.Second, func() pool.Driver { return s.open("%s", good) })
	server.Reload()
	serves(t, server.Lookup, api, web1.Address, web2.Address)

	slow := s.open("%s", keys("slow.dc1.example", bind.Key, bind.Secret))
	require.NoError(t, slow.Withdraw(t.Context(), web1))
	assert.Regexp(t, `waiting (1h0m0s|59m\d+s)`, firstWait(t, slow, web1))

	unsigned, _, _ := strings.Cut(good, ", tsig")
	for cause, c := range map[string]struct {
		kind fault.Kind
		keys string
	}{
		"BADSIG":                  {fault.Rejected, keys(api, bind.Key, "d3Jvbmc=")},
		"BADKEY":                  {fault.Rejected, keys(api, "unknown", bind.Secret)},
		"let key reader change":   {fault.Permanent, keys(api, bind.ReaderKey, bind.Secret)},
		"give the pool a tsig":    {fault.Permanent, unsigned},
		"is an alias":             {fault.Permanent, keys("alias.dc1.example", bind.Key, bind.Secret)},
		"primary for zone dc2.ex": {fault.Permanent, strings.ReplaceAll(good, "dc1", "dc2")},
	} {
		fails(t, listError(t, s.open("%s", c.keys)), c.kind, cause)
	}
	server.Stop()
	fails(t, listError(t, slow), fault.Transient, "connection refused")
	server.Reload()
	serves(t, server.Lookup, api, web1.Address, web2.Address)
}

func TestPeerBINDWithInlineSigning(t *testing.T) {
	t.Parallel()
	server := bind.Start(t, bind.Config{Signed: true})
	serves(t, server.Lookup, "ns.dc1.example", "127.0.0.1")
	d := here(t).open("%s", dnsKeys(server.Endpoint(), "api.dc1.example", bind.Key, bind.Secret))
	for range 20 {
		require.NoError(t, d.Add(t.Context(), web1))
		require.NoError(t, d.Withdraw(t.Context(), web1))
	}
}
