package observe

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// healthyPoller has seen 10,000 nodes, all of them ready.
func healthyPoller(tb testing.TB) *poller {
	var yaml strings.Builder
	yaml.WriteString("defaults: {workflow: base, bmc: {user: admin, password: secret}}\n" +
		"workflows: {base: {provision: [{run: 'true'}]}}\nnodes:\n")
	for rack := range 100 {
		fmt.Fprintf(&yaml, `  - {name: "r%[1]d-[1-100]", address: "10.1.%[1]d.[1-100]", bmc: "10.2.%[1]d.[1-100]"}`+"\n", rack)
	}
	inv, err := inventory.Parse(filepath.Join(tb.TempDir(), "inventory.yaml"), []byte(yaml.String()))
	require.NoError(tb, err)
	s, err := store.Open(inv.Store)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = s.Close() })
	p := newPoller(New(inv, s, driver.Set{}))
	p.state = &store.State{ID: "store", Nodes: map[string]fleet.Record{}}
	for i, n := range inv.Nodes {
		id := fleet.Identity{UUID: fmt.Sprintf("%08x-3151-3798-cd68-5b308f7ce65a", i), Serial: fmt.Sprint("LAB", i)}
		p.state.Nodes[n.Name] = fleet.Record{
			Phase: fleet.PhaseProvisioned, Address: n.Address, BMC: n.BMC.Address, Identity: id,
		}
		p.seen[n.Name] = fleet.Seen{
			At: time.Now(), Power: fleet.PowerOn, BMC: fleet.Probe{OK: true}, SSH: fleet.Probe{OK: true}, Identity: id,
			Host: fleet.Host{Identity: id, Mark: "store", MarkedAs: n.Name}, Checked: true,
		}
	}
	require.Equal(tb, fleet.Ready, p.snapshot().Nodes[0].State)
	return p
}

// BenchmarkSnapshot shows what a watch of a large fleet gives the garbage collector each second.
func BenchmarkSnapshot(b *testing.B) {
	p := healthyPoller(b)
	b.ReportAllocs()
	for b.Loop() {
		p.snapshot()
	}
}
