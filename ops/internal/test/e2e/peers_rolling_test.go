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

func TestPeerARollingRebootLosesNoWrite(t *testing.T) {
	t.Parallel()
	subnet := newSubnet()
	proxy := haproxy.Start(t, haproxy.Config{Address: subnet + "3"})
	pool := fmt.Sprintf("pools:\n  api: {driver: haproxy, socket: %q, backend: api, port: 2379}\n", proxy.Socket())
	const keys = peerVoter + ", pools: [api]"
	p := newPeers(t, subnet, peerSections+pool, "cp1: "+keys, "cp2: "+keys, "cp3: "+keys)
	p.run(0, "apply", "--yes")
	leader := p.leader("cp1").Name
	bootIDs := p.start("exec", "--all", "--", "cat /proc/sys/kernel/random/boot_id").exits(0).stdout.String()

	var (
		next         atomic.Int64
		acknowledged sync.Map
	)
	writers := startHammer(t, func() (string, error) {
		key := fmt.Sprint("key/", next.Add(1))
		member, err := callEtcd(proxy.Endpoint(), "/v3/kv/put",
			fmt.Sprintf(`{"key":%q}`, base64.StdEncoding.EncodeToString([]byte(key))))
		if err == nil {
			acknowledged.Store(key, true)
		}
		return member, err
	})
	watchers := startHammer(t, func() (string, error) {
		out := outAtOnce([]string{subnet + "11", subnet + "12", subnet + "13"})
		if len(out) > 1 {
			return "", fmt.Errorf("%v are out at %s", out, time.Now().Format(time.StampMilli))
		}
		return strings.Join(out, ""), nil
	})
	writers.awaitMore(t, 50)
	waves := p.roll(0, "reboot", "--all", "--max-unavailable", "3")
	writers.awaitMore(t, 50)
	writers.stop()
	watchers.stop()

	require.ElementsMatch(t, []string{"cp1", "cp2", "cp3"}, waves)
	assert.Equal(t, leader, waves[2])
	assert.Empty(t, watchers.failures)
	assert.Len(t, watchers.served, 4, "each voter was seen out, and at times none")
	after := p.run(0, "exec", "--all", "--", "cat /proc/sys/kernel/random/boot_id")
	for line := range strings.Lines(bootIDs) {
		assert.NotContains(t, after, line)
	}

	// etcd drops proposals during a hand-over of leadership. Such a write is refused, and so not lost.
	t.Logf("%d writes, %d refused: %v", writers.total(), len(writers.failures), writers.failures)
	for _, err := range writers.failures {
		assert.Regexp(t, "etcdserver|raft", err.Error(), "no write was sent to a member that was down")
	}
	assert.Len(t, writers.served, 3)
	p.requireVoters("cp1", "cp2", "cp3")
	for name := range p.hosts {
		out, err := p.etcdctl(name, "get", "key/", "--prefix", "--keys-only")
		require.NoError(t, err, out)
		for key := range acknowledged.Range {
			require.True(t, strings.Contains(out, key.(string)+"\n"), "%s has lost %s", name, key)
		}
	}
	for _, n := range p.awaitState("ready", "cp1", "cp2", "cp3").Nodes {
		assert.Equal(t, []string{"api"}, n.Pools, n.Name)
	}
}
