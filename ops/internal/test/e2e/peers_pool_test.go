//go:build peers

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/dnsmasq"
	"github.com/rackhand/rackhand/ops/internal/test/peers/haproxy"
)

// A hammer is clients that call etcd without a pause or a retry, each time on a new connection.
type hammer struct {
	stop func()

	mu       sync.Mutex
	served   map[string]int // by the ID of the member that answered
	failures []error
}

const hammerClients = 2

func startHammer(t *testing.T, call func() (member string, err error)) *hammer {
	h := &hammer{served: map[string]int{}}
	done := make(chan struct{})
	var wg sync.WaitGroup
	h.stop = sync.OnceFunc(func() { close(done); wg.Wait() })
	t.Cleanup(h.stop)
	for range hammerClients {
		wg.Go(func() {
			// The pace leaves the two cores something for the servers.
			pace := time.NewTicker(10 * time.Millisecond)
			defer pace.Stop()
			for {
				select {
				case <-done:
					return
				case <-pace.C:
				}
				member, err := call()
				h.mu.Lock()
				if err != nil {
					h.failures = append(h.failures, err)
				} else {
					h.served[member]++
				}
				h.mu.Unlock()
			}
		})
	}
	return h
}

func (h *hammer) total() (n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, count := range h.served {
		n += count
	}
	return n + len(h.failures)
}

// awaitMore waits until that many more calls have been made.
func (h *hammer) awaitMore(t *testing.T, calls int) {
	want := h.total() + calls
	require.Eventually(t, func() bool { return h.total() >= want }, patience, 10*time.Millisecond)
}

// callEtcd posts to etcd's JSON gateway, and returns the ID of the member that answered.
func callEtcd(endpoint, path, body string) (string, error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 20 * time.Second}
	resp, err := client.Post("http://"+endpoint+path, "application/json", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if _, rest, ok := strings.Cut(string(answer), `"member_id":"`); ok && err == nil && resp.StatusCode == http.StatusOK {
		id, _, _ := strings.Cut(rest, `"`)
		return id, nil
	}
	return "", errors.Join(err, fmt.Errorf("%s: %s %s", endpoint, resp.Status, answer))
}

func readEtcd(endpoint string) (string, error) {
	return callEtcd(endpoint, "/v3/kv/range", `{"key":"aw==","serializable":true}`)
}

// cachingResolver hands out a name's addresses in turn, and asks again only when the TTL has passed.
func cachingResolver(dns *dnsmasq.Server, name string) func() (string, error) {
	var (
		mu        sync.Mutex
		addresses []string
		expires   time.Time
		turn      int
	)
	return func() (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if asked := time.Now(); asked.After(expires) {
			fresh, ttl, err := dns.Lookup(name)
			if err != nil || len(fresh) == 0 {
				return "", errors.Join(err, errors.New(name+" has no address"))
			}
			addresses, expires = fresh, asked.Add(ttl)
		}
		turn++
		return addresses[turn%len(addresses)], nil
	}
}

func TestPeerNoRequestFailsWhileTheBootstrapNodeIsRetired(t *testing.T) {
	t.Parallel()
	subnet := newSubnet()
	dns := dnsmasq.Start(t, dnsmasq.Config{Address: subnet + "2", TTL: 3 * time.Second})
	// Its configuration lists every server from the start, as such files do.
	proxy := haproxy.Start(t, haproxy.Config{Address: subnet + "3", Targets: []haproxy.Target{
		{Name: "boot", Address: subnet + "11", Port: 2379}, {Name: "cp1", Address: subnet + "12", Port: 2379, Options: "disabled"},
	}})
	pools := fmt.Sprintf(`
pools:
  api: {driver: haproxy, socket: %q, backend: api, port: 2379}
  dns: {driver: hosts, file: %q, name: api.dc1.example, ttl: 3s, reload: %q}
`, proxy.Socket(), dns.File(), dns.ReloadCommand())
	const keys = peerVoter + ", pools: [api, dns]"
	p := newPeers(t, subnet, peerSections+pools, "boot: bootstrap: true, "+keys,
		"cp1: needs: [boot], "+keys, "cp2: needs: [boot], "+keys, "cp3: needs: [boot], "+keys)
	p.run(0, "apply", "boot", "--yes")
	boot := fmt.Sprint(p.members("boot")[0].ID)

	resolve := cachingResolver(dns, "api.dc1.example")
	hammers := map[string]*hammer{
		"HAProxy": startHammer(t, func() (string, error) { return readEtcd(proxy.Endpoint()) }),
		"DNS": startHammer(t, func() (string, error) {
			address, err := resolve()
			if err != nil {
				return "", err
			}
			return readEtcd(address + ":2379")
		}),
	}
	p.run(0, "apply", "--confirm", "boot")
	assert.False(t, p.hosts["boot"].Powered())
	for name, h := range hammers {
		h.awaitMore(t, 100)
		h.stop()
		t.Logf("%s: %d requests", name, h.total())
		assert.Empty(t, h.failures, name)
		assert.Len(t, h.served, 4, "%s: every member served", name)
		assert.NotZero(t, h.served[boot], name)
	}
	p.requireVoters("cp1", "cp2", "cp3")
	p.requireNothingToDo()

	// A reload forgets it all: the retired node is back, and the others are gone.
	proxy.Reload()
	st := p.status()
	assert.Equal(t, "missing from pool api", st.node("cp2").Reason)
	assert.Equal(t, []string{"api"}, st.node("boot").Pools)
	p.run(0, "apply", "--yes")
	st = p.awaitState("ready", "cp1", "cp2", "cp3")
	assert.Empty(t, st.node("boot").Pools)
	assert.False(t, p.hosts["boot"].Powered(), "it is not built again")

	proxy.Stop()
	assert.Contains(t, p.run(3, "teardown", "cp1", "--confirm", "cp1"), "pool api")
	p.requireVoters("cp1", "cp2", "cp3")
}
