package plan_test

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

// writtenInFull is an inventory with no ranges, as an export has it: five voters,
// and workers that wait for one and serve in a pool.
func writtenInFull(nodes int) []byte {
	text := []byte(`defaults: {bmc: {user: admin}}
workflows:
  base:
    provision: [{run: timedatectl set-ntp true}, {upload: {from: motd, to: /etc/motd}}, {run: systemctl enable --now app}]
    health: [{unit: app}]
clusters: {main: {driver: etcd}}
pools: {www: {driver: hosts, file: www.hosts, name: www.example}}
groups:
  control: {workflow: base, cluster: main}
  worker: {workflow: base, pools: [www], needs: [n0]}
nodes:
`)
	for i := range nodes {
		group := "worker"
		if i < 5 {
			group = "control"
		}
		text = fmt.Appendf(text, `  - name: n%[1]d
    group: %[2]s
    address: 198.18.%[3]d.%[4]d
    mac: 52:54:00:00:%02[3]x:%02[4]x
    bmc: {address: 198.19.%[3]d.%[4]d, password: pw-%[1]d-x}
    rack: r%[3]d
    labels: {role: %[2]s}
`, i, group, i>>8, i&255)
	}
	return text
}

func loadAndPlan(t testing.TB, text []byte) {
	inv, err := inventory.Parse("dc1.yaml", text)
	require.NoError(t, err)
	snap := fleet.Snapshot{Clusters: []*fleet.Cluster{{Name: "main"}}, Pools: []*fleet.Pool{{Name: "www"}}}
	for _, n := range inv.Nodes {
		snap.Nodes = append(snap.Nodes, &fleet.Node{Name: n.Name, Want: observe.Want(n)})
	}
	p, err := plan.Make(inv, fleet.NewSnapshot(snap), plan.Request{Verb: plan.Apply, Offline: true})
	require.NoError(t, err)
	require.Empty(t, p.Refusals)
	require.Greater(t, len(p.Steps), 5*len(inv.Nodes))
}

// cpuTime includes the collector's threads, and unlike the clock hardly depends on the machine's load.
func cpuTime(t testing.TB, f func()) time.Duration {
	now := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	start := now()
	f()
	return now() - start
}

// BenchmarkOfflinePlan reports medians of CPU time. The goals are at most 2 x-yaml, and at most 12 x-1000.
func BenchmarkOfflinePlan(b *testing.B) {
	large, small := writtenInFull(10_000), writtenInFull(1000)
	var whole, bare, tenth []time.Duration
	for b.Loop() {
		whole = append(whole, cpuTime(b, func() { loadAndPlan(b, large) }))
		bare = append(bare, cpuTime(b, func() { require.NoError(b, yaml.Unmarshal(large, new(any))) }))
		tenth = append(tenth, cpuTime(b, func() { loadAndPlan(b, small) }))
	}
	median := func(all []time.Duration) float64 { return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1000*median(whole), "cpu-ms")
	b.ReportMetric(1000*median(bare), "yaml-cpu-ms")
	b.ReportMetric(median(whole)/median(bare), "x-yaml")
	b.ReportMetric(median(whole)/median(tenth), "x-1000")
}
