//go:build peers

package e2e

import (
	"encoding/base64"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/haproxy"
)

// outAtOnce counts the voters that refuse connections. It asks those a second time, so that one that
// came back and another that went down during a slow pass are not taken for two.
func outAtOnce(addresses []string) (out []string) {
	down := func(address string) bool {
		conn, err := net.Dial("tcp", address+":2379")
		if err == nil {
			conn.Close()
		}
		return err != nil
	}
	for range 2 {
		out = nil
		for _, address := range addresses {
			if down(address) {
				out = append(out, address)
			}
		}
		addresses = out
	}
	return out
}

// A servingRack is three etcd voters, cp1 to cp3, behind HAProxy.
type servingRack struct {
	*peerSite
	proxy   *haproxy.Server
	lastKey *atomic.Int64
}

// newServingRack takes sections that define the workflow base and the cluster main. The hosts start off.
func newServingRack(t *testing.T, sections string) servingRack {
	subnet := newSubnet()
	proxy := haproxy.Start(t, haproxy.Config{Address: subnet + "3"})
	pool := fmt.Sprintf("pools:\n  api: {driver: haproxy, socket: %q, backend: api, port: 2379}\n", proxy.Socket())
	const keys = peerVoter + ", pools: [api]"
	p := newPeers(t, subnet, sections+pool, "cp1: "+keys, "cp2: "+keys, "cp3: "+keys)
	return servingRack{p, proxy, new(atomic.Int64)}
}

// underWrites does the work while clients write through HAProxy. No acknowledged write may be lost, two voters may
// never be out at once, and all must be back in service at the end. It returns the nodes that were seen out.
func (r servingRack) underWrites(work func()) (seenOut []string) {
	t := r.t
	t.Helper()
	var acknowledged sync.Map
	writers := startHammer(t, func() (string, error) {
		key := fmt.Sprint("key/", r.lastKey.Add(1))
		member, err := callEtcd(r.proxy.Endpoint(), "/v3/kv/put",
			fmt.Sprintf(`{"key":%q}`, base64.StdEncoding.EncodeToString([]byte(key))))
		if err == nil {
			acknowledged.Store(key, true)
		}
		return member, err
	})
	watchers := startHammer(t, func() (string, error) {
		out := outAtOnce([]string{r.subnet + "11", r.subnet + "12", r.subnet + "13"})
		if len(out) > 1 {
			return "", fmt.Errorf("%v are out at %s", out, time.Now().Format(time.StampMilli))
		}
		return strings.Join(out, ""), nil
	})
	writers.awaitMore(t, 50)
	work()
	writers.awaitMore(t, 50)
	writers.stop()
	watchers.stop()
	assert.Empty(t, watchers.failures)

	// etcd drops proposals during a hand-over of leadership. Such a write is refused, and so not lost.
	t.Logf("%d writes, %d refused: %v", writers.total(), len(writers.failures), writers.failures)
	for _, err := range writers.failures {
		assert.Regexp(t, "etcdserver|raft", err.Error(), "no write was sent to a member that was down")
	}
	assert.Len(t, writers.served, 3)
	r.requireVoters("cp1", "cp2", "cp3")
	for name, host := range r.hosts {
		out, err := r.etcdctl(name, "get", "key/", "--prefix", "--keys-only")
		require.NoError(t, err, out)
		for key := range acknowledged.Range {
			require.True(t, strings.Contains(out, key.(string)+"\n"), "%s has lost %s", name, key)
		}
		if watchers.served[host.Address] > 0 {
			seenOut = append(seenOut, name)
		}
	}
	for _, n := range r.awaitState("ready", "cp1", "cp2", "cp3").Nodes {
		assert.Equal(t, []string{"api"}, n.Pools, n.Name)
	}
	return seenOut
}

// restartsAll requires that the command restarts each voter once, alone, and the leader last.
func (r servingRack) restartsAll(args ...string) {
	t := r.t
	t.Helper()
	leader := r.leader("cp1").Name
	bootIDs := r.start("exec", "--all", "--", "cat /proc/sys/kernel/random/boot_id").exits(0).stdout.String()
	var waves []string
	assert.Len(t, r.underWrites(func() { waves = r.roll(0, args...) }), 3, "each voter was seen out")
	require.ElementsMatch(t, []string{"cp1", "cp2", "cp3"}, waves)
	assert.Equal(t, leader, waves[2])
	after := r.run(0, "exec", "--all", "--", "cat /proc/sys/kernel/random/boot_id")
	for line := range strings.Lines(bootIDs) {
		assert.NotContains(t, after, line)
	}
}

func TestPeerARollingRebootLosesNoWrite(t *testing.T) {
	t.Parallel()
	r := newServingRack(t, peerSections)
	r.run(0, "apply", "--yes")
	r.restartsAll("reboot", "--all", "--max-unavailable", "3")
}
