//go:build linux

package ssh

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func startLab(t *testing.T) (target, *lab.Rack) {
	rack, err := lab.Start(lab.Config{Nodes: []lab.Node{{Name: "cp1", On: true}}, BootTime: time.Millisecond})
	require.NoError(t, err)
	t.Cleanup(func() { rack.Close() })
	tg := target{
		inventory:  rack.Inventory(),
		home:       rack.Path("cp1", "/root"),
		powerCycle: func() { rack.SetPower("cp1", false); rack.SetPower("cp1", true) },
		changeKey:  func() { require.NoError(t, rack.SetFault("cp1", "host-key", true)) },
	}
	h, _ := connect(t, tg.node(t))
	require.Eventually(t, func() bool { return h.Connect(t.Context()) == nil }, patience, tick)
	return tg, rack
}

func TestLabConforms(t *testing.T) {
	tg, _ := startLab(t)
	conform(t, tg)
}

func TestRefusedLoginIsLatched(t *testing.T) {
	tg, _ := startLab(t)
	n := tg.node(t)
	right := n.SSH.Key
	n.SSH.Key, _ = writeKey(t, "")
	h, c := connect(t, n)
	for range 3 {
		err := h.Connect(t.Context())
		require.ErrorContains(t, err, `rejected user "root"`)
		assert.Equal(t, fault.Rejected, fault.KindOf(err))
	}
	dialled, _ := c.count()
	assert.Equal(t, 1, dialled)
	n.SSH.Key = right
	h.ResetAuth()
	assert.NoError(t, h.Connect(t.Context()))
}

func TestSilenceIsNoticed(t *testing.T) {
	tg, rack := startLab(t)
	n := tg.node(t)
	n.Timeouts.SSH = time.Second
	h, c := connect(t, n)
	require.Eventually(t, func() bool { return h.Connect(t.Context()) == nil }, patience, tick)
	c.silence()
	err := h.Run(t.Context(), Command{Script: "echo run >>runs; echo up; sleep 300", Output: func(string, bool) { c.silence() }})
	assert.Equal(t, fault.Transient, fault.KindOf(err), err)
	assert.Equal(t, "run\n", tg.read("runs"))

	rack.SetPower("cp1", false)
	err = h.Connect(t.Context())
	require.ErrorContains(t, err, "connection refused")
	assert.Equal(t, fault.Transient, fault.KindOf(err))

	mute, err := net.Listen("tcp", h.to().address)
	require.NoError(t, err)
	defer mute.Close()
	assert.ErrorContains(t, h.Connect(t.Context()), "within 1s")
}

func TestIdleConnectionsAreCapped(t *testing.T) {
	tg, _ := startLab(t)
	first, c := connect(t, tg.node(t))
	pool := first.pool
	pool.maxIdle = 3
	assert.Same(t, first, pool.Host(tg.node(t)))
	for i := range 8 {
		n := tg.node(t)
		n.Name = fmt.Sprint("w", i)
		require.NoError(t, first.Run(t.Context(), Command{}))
		require.NoError(t, pool.Host(n).Connect(t.Context()))
	}
	dialled, open := c.count()
	assert.Equal(t, []int{9, 3}, []int{dialled, open})
	require.NoError(t, pool.Close())
	assert.ErrorIs(t, first.Connect(t.Context()), errClosed)
	_, open = c.count()
	assert.Zero(t, open)
}

func TestUnitInTheLab(t *testing.T) {
	tg, rack := startLab(t)
	h, _ := connect(t, tg.node(t))
	state, err := h.Unit(t.Context(), "nothing")
	require.NoError(t, err)
	assert.Equal(t, UnitState{Summary: "no such unit"}, state)
	require.NoError(t, rack.SetFault("cp1", "crash-loop", true))
	require.NoError(t, h.Run(t.Context(), Command{Script: "systemctl start etcd"}))
	require.Eventually(t, func() bool { state, _ := h.Unit(t.Context(), "etcd"); return state.CrashLoop }, patience, 5*tick)
}

func TestAnUnreachableCommandIsNotCalledStopped(t *testing.T) {
	tg, _ := startLab(t)
	n := tg.node(t)
	n.Timeouts.SSH = time.Second
	h, c := connect(t, n)
	ctx := newExpiring()
	err := h.RunOnce(ctx, "far", Command{Script: gated("far"), Output: func(string, bool) {
		c.unplug()
		ctx.expire()
	}})
	require.ErrorContains(t, err, "may still be running")
	assert.Equal(t, fault.Transient, fault.KindOf(err))

	tg.open(t, "far")
	h, _ = connect(t, tg.node(t))
	require.NoError(t, h.RunOnce(t.Context(), "far", Command{Script: gated("far")}))
	assert.Equal(t, "run\n", tg.read("far.runs"))
}
