package lab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// etcd meets damaged data with a panic or an exit, which must end the unit and not the rack.
func TestDamagedDataEndsOnlyTheUnit(t *testing.T) {
	for _, pattern := range []string{"snap/db", "wal/*.wal"} {
		t.Run(pattern, func(t *testing.T) {
			rack, _ := start(t, Config{Nodes: []Node{{Name: "a"}}})
			h, endpoint := rack.machine("a").host, rack.EtcdEndpoint("a")
			settings := fmt.Sprintf("ETCD_NAME=a\nETCD_INITIAL_CLUSTER=\"a=%[1]s\"\nETCD_LISTEN_PEER_URLS=%[1]s\nETCD_INITIAL_ADVERTISE_PEER_URLS=%[1]s\n"+
				"ETCD_LISTEN_CLIENT_URLS=%[2]s\nETCD_ADVERTISE_CLIENT_URLS=%[2]s\n",
				"http://"+hostPort(rack.Address("a"), rack.network.etcdPeer), "http://"+endpoint)
			require.NoError(t, os.MkdirAll(h.Path("/etc/default"), 0o755))
			require.NoError(t, os.WriteFile(h.Path(etcdSettings), []byte(settings), 0o600))
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			require.NoError(t, runEtcd(ctx, h))
			require.False(t, listens(endpoint))

			files, err := filepath.Glob(h.Path("/var/lib/etcd/default/member/" + pattern))
			require.NoError(t, err)
			require.Len(t, files, 1)
			require.NoError(t, os.WriteFile(files[0], bytes.Repeat([]byte("junk"), 4096), 0o600))
			ctx, cancel = context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			assert.Error(t, runEtcd(ctx, h))
			assert.Eventually(t, func() bool { return !listens(endpoint) }, 20*time.Second,
				20*time.Millisecond, "a failed start leaves no port open")
		})
	}
}
