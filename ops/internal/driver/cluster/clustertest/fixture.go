package clustertest

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	waitLimit    = 90 * time.Second // only a failing test waits this long
	pollInterval = 100 * time.Millisecond
)

// A fixture is the state of one case. Like the engine, it remembers the cluster's ID and members between calls.
type fixture struct {
	t      *testing.T
	ctx    context.Context
	can    Capabilities
	rig    Rig
	driver cluster.Driver
	known  cluster.Known
}

func newFixture(t *testing.T, can Capabilities, rig Rig) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), 2*waitLimit)
	t.Cleanup(cancel)
	return &fixture{t: t, ctx: ctx, can: can, rig: rig, driver: rig.Driver(), known: cluster.Known{Token: "token"}}
}

func (f *fixture) progress(text string) { f.t.Log(text) }

// firstMember returns a healthy member of a cluster, which it creates if the driver can.
func (f *fixture) firstMember() cluster.Node {
	f.t.Helper()
	if !f.can.Create {
		return f.nextMember()
	}
	node := f.rig.NewNode()
	view, err := f.driver.Create(f.ctx, f.known.Token, node)
	require.NoError(f.t, err)
	f.remember(view)
	f.awaitHealthy(node)
	return node
}

// nextMember joins a new node to the cluster.
func (f *fixture) nextMember() cluster.Node {
	f.t.Helper()
	node := f.rig.NewNode()
	require.NoError(f.t, f.driver.Join(f.ctx, f.known, node))
	f.awaitHealthy(node)
	return node
}

func (f *fixture) remember(view fleet.ClusterView) {
	f.known.ID, f.known.Members = view.ID, nil
	for _, m := range view.Members {
		f.known.Members = append(f.known.Members, m.Peer)
	}
}

// listed returns the node's entry in the first member list that the cluster gives, or nil if it has none.
func (f *fixture) listed(node cluster.Node) *fleet.Member {
	f.t.Helper()
	var view fleet.ClusterView
	require.EventuallyWithT(f.t, func(c *assert.CollectT) {
		view = f.driver.Observe(f.ctx, f.known)
		assert.True(c, view.Answered, "%+v", view.Problem)
	}, waitLimit, pollInterval)
	return node.Key().Find(view.Members)
}

// awaitHealthy waits until the node is listed as healthy, and returns its member ID.
func (f *fixture) awaitHealthy(node cluster.Node) string {
	f.t.Helper()
	var view fleet.ClusterView
	require.EventuallyWithT(f.t, func(c *assert.CollectT) {
		view = f.driver.Observe(f.ctx, f.known)
		m := node.Key().Find(view.Members)
		assert.True(c, view.Answered && m != nil && m.Healthy, "%s is not healthy in %+v", node.Name, view)
	}, waitLimit, pollInterval)
	f.remember(view)
	return node.Key().Find(view.Members).ID
}

func (f *fixture) hasData(node cluster.Node) bool {
	f.t.Helper()
	has, err := f.driver.HasData(f.ctx, node)
	require.NoError(f.t, err)
	return has
}

// assertServes checks which cluster answers at the node's address, if the driver can tell.
func (f *fixture) assertServes(node cluster.Node, want string) {
	f.t.Helper()
	if f.can.Serves {
		id, err := f.driver.Serves(f.ctx, node.Address)
		require.NoError(f.t, err)
		assert.Equal(f.t, want, id)
	}
}

func (f *fixture) requireFault(kind fault.Kind, err error) {
	f.t.Helper()
	require.Error(f.t, err)
	require.Equal(f.t, kind, fault.KindOf(err), "the kind of: %v", err)
}

// readOnly returns a copy of the node that fails the test if the driver runs a command that may change it.
func (f *fixture) readOnly(node cluster.Node) cluster.Node {
	node.Run = func(_ context.Context, script string, _ map[string]string) error {
		f.t.Errorf("the driver ran a command on %s:\n%s", node.Name, script)
		return nil
	}
	return node
}
