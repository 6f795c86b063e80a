//go:build linux

package pool_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func startLab(t *testing.T) (site, *lab.Rack) {
	rack, err := lab.Start(lab.Config{Nodes: []lab.Node{{Name: "lb", On: true}}, BootTime: time.Millisecond})
	require.NoError(t, err)
	t.Cleanup(func() { rack.Close() })
	base, err := os.ReadFile(rack.Inventory())
	require.NoError(t, err)
	s := site{rack.Path("lb", "/root"), func(keys string, args ...any) pool.Driver {
		text := fmt.Sprintf("%s\npools:\n  api: {on: lb, %s}\n", base, fmt.Sprintf(keys, args...))
		inv, err := inventory.Parse(rack.Inventory(), []byte(text))
		require.NoError(t, err)
		return drive(t, inv, inv.Pools["api"])
	}}
	d := s.open(hostsKeys)
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.NoError(c, listError(t, d)) }, patience, tick)
	return s, rack
}

func TestConformsOnALabNode(t *testing.T) {
	t.Parallel()
	conformOnFiles(t, func(t *testing.T) site { s, _ := startLab(t); return s })
}

func TestLockWithoutFlock(t *testing.T) {
	t.Parallel()
	s, _ := startLab(t)
	s.write(t, ".api.hosts.rackhand.999999", "left by a writer that was killed")
	require.NoError(t, s.open(hostsKeys).Add(t.Context(), web1))
	drafts, err := filepath.Glob(s.path(".api.hosts*"))
	require.NoError(t, err)
	assert.Empty(t, drafts)
}

func TestTroubleWithTheNode(t *testing.T) {
	t.Parallel()
	s, rack := startLab(t)
	fails(t, listError(t, s.open("driver: haproxy, socket: admin.sock, backend: api")),
		fault.Permanent, "does not forward to /root/admin.sock")
	rack.SetPower("lb", false)
	fails(t, listError(t, s.open(hostsKeys)), fault.Transient, "pool api on lb: api.hosts: no answer")
}
