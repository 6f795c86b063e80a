package clustertest

import (
	"context"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

func newNodeIsBlank(f *fixture) {
	node := f.readOnly(f.rig.NewNode())
	assert.False(f.t, f.hasData(node))
	f.assertServes(node, "")
}

func createCanBeRepeated(f *fixture) {
	node := f.firstMember()
	require.NotEmpty(f.t, f.known.ID)
	assert.True(f.t, f.rig.Running(node))
	f.assertServes(node, f.known.ID)

	again, err := f.driver.Create(f.ctx, "another token", f.readOnly(node))
	require.NoError(f.t, err)
	assert.Equal(f.t, f.known.ID, again.ID)
	assert.Len(f.t, again.Members, 1)
}

func createRefusesMember(f *fixture) {
	f.firstMember()
	_, err := f.driver.Create(f.ctx, "another token", f.readOnly(f.nextMember()))
	f.requireFault(fault.Permanent, err)
	assert.ErrorContains(f.t, err, "rackhand adopt")
}

func createIsRefused(f *fixture) {
	_, err := f.driver.Create(f.ctx, f.known.Token, f.readOnly(f.rig.NewNode()))
	f.requireFault(fault.Permanent, err)
	assert.ErrorContains(f.t, err, "rackhand adopt")
}

func joinCanBeRepeated(f *fixture) {
	f.firstMember()
	node := f.rig.NewNode()
	require.NoError(f.t, f.driver.Join(f.ctx, f.known, node))
	member := f.listed(node)
	require.NotNil(f.t, member, "Join returned before the node was listed")
	assert.Equal(f.t, node.Name, member.Name)
	assert.Equal(f.t, node.Worker, member.Worker)
	assert.True(f.t, f.rig.Running(node))
	assert.True(f.t, f.hasData(node))
	f.assertServes(node, f.known.ID)

	require.NoError(f.t, f.driver.Join(f.ctx, f.known, f.readOnly(node)))
	assert.Equal(f.t, member.ID, f.awaitHealthy(node))
}

func joinFinishesInterruptedJoin(f *fixture) {
	f.firstMember()
	node := f.rig.NewNode()
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	interrupted := node
	interrupted.Run = func(ctx context.Context, script string, env map[string]string) error {
		defer cancel()
		return node.Run(ctx, script, env)
	}
	f.requireFault(fault.Transient, f.driver.Join(ctx, f.known, interrupted))
	id := f.awaitHealthy(node)

	require.NoError(f.t, f.driver.Join(f.ctx, f.known, f.readOnly(node)))
	assert.Equal(f.t, id, f.awaitHealthy(node), "the first attempt's member is kept")
	require.EventuallyWithT(f.t, func(c *assert.CollectT) {
		member := node.Key().Find(f.driver.Observe(f.ctx, f.known).Members)
		require.NotNil(c, member)
		assert.False(c, member.Learner)
	}, waitLimit, pollInterval)
}

func failedJoinLeavesNoMember(f *fixture) {
	f.firstMember()
	node := f.rig.NewNode()
	node.Run = func(context.Context, string, map[string]string) error {
		return &ssh.ExitError{Status: 127, Last: "no such program"}
	}
	err := f.driver.Join(f.ctx, f.known, node)
	f.requireFault(fault.Permanent, err)
	assert.ErrorContains(f.t, err, "no such program")
	assert.Nil(f.t, f.listed(node))
}

func removeObeysCheck(f *fixture) {
	f.firstMember()
	node := f.nextMember()
	id := f.awaitHealthy(node)

	// The refusal is transient, so a driver that treated it as one of its own faults would try again.
	refusal := fault.Errorf(fault.Transient, "another voter is down")
	checks, guarded := 0, f.known
	guarded.Check = func(context.Context) error {
		checks++
		if checks == 1 {
			return refusal
		}
		return nil
	}
	err := f.driver.Remove(f.ctx, guarded, id, f.progress)
	require.ErrorIs(f.t, err, refusal)
	f.requireFault(fault.Transient, err)
	require.NotNil(f.t, f.listed(node), "it was removed although the check failed")

	require.NoError(f.t, f.driver.Remove(f.ctx, guarded, id, f.progress))
	assert.Greater(f.t, checks, 1, "it was removed without a check")
	assert.Nil(f.t, f.listed(node))
}

func removedNodeCanJoinAgain(f *fixture) {
	first := f.firstMember()
	node := f.nextMember()
	id := f.awaitHealthy(node)
	for range 2 {
		require.NoError(f.t, f.driver.Remove(f.ctx, f.known, id, f.progress))
		require.Nil(f.t, f.listed(node))
	}
	f.awaitHealthy(first)

	require.NoError(f.t, f.driver.Stop(f.ctx, node))
	require.NoError(f.t, f.driver.Reset(f.ctx, node))
	require.NoError(f.t, f.driver.Join(f.ctx, f.known, node))
	f.awaitHealthy(node)
}

func stopAndStartCanBeRepeated(f *fixture) {
	node := f.firstMember()
	id, clusterID := f.awaitHealthy(node), f.known.ID
	for range 2 {
		require.NoError(f.t, f.driver.Stop(f.ctx, node))
		require.False(f.t, f.rig.Running(node))
	}
	f.assertServes(node, "")
	if !f.can.Restart {
		return
	}

	assert.True(f.t, f.hasData(node))
	member := node.Key().Find(f.driver.Observe(f.ctx, f.known).Members)
	require.NotNil(f.t, member, "a stopped member is still listed")
	assert.False(f.t, member.Healthy)
	for range 2 {
		require.NoError(f.t, f.driver.Start(f.ctx, f.known, node))
		require.True(f.t, f.rig.Running(node))
	}
	assert.Equal(f.t, id, f.awaitHealthy(node))
	f.assertServes(node, clusterID)
}

func resetNeedsStoppedMember(f *fixture) {
	node := f.firstMember()
	f.requireFault(fault.Permanent, f.driver.Reset(f.ctx, f.readOnly(node)))
	require.True(f.t, f.hasData(node))

	require.NoError(f.t, f.driver.Stop(f.ctx, node))
	for range 2 {
		require.NoError(f.t, f.driver.Reset(f.ctx, node))
		assert.False(f.t, f.hasData(node))
	}
}

func otherClusterIsNotBelieved(f *fixture) {
	f.firstMember()
	node := f.nextMember()
	id := f.awaitHealthy(node)

	// The caller has pinned another ID, so to the driver these endpoints belong to another cluster.
	pinned := f.known
	pinned.ID = "123abc"
	view := f.driver.Observe(f.ctx, pinned)
	f.requireUnanswered(view, pinned)
	assert.True(f.t, view.Problem.Lasting)
	assert.Contains(f.t, view.Problem.Reason, "another cluster")

	newcomer := f.readOnly(f.rig.NewNode())
	for _, err := range []error{
		f.driver.Remove(f.ctx, pinned, id, f.progress), f.driver.Join(f.ctx, pinned, newcomer),
	} {
		f.requireFault(fault.Permanent, err)
		assert.ErrorContains(f.t, err, "another cluster")
	}
	assert.NotNil(f.t, f.listed(node))
	assert.Nil(f.t, f.listed(newcomer))
}

func silenceIsNotAnAnswer(f *fixture) {
	node := f.rig.NewNode()
	f.rig.Silence(node)
	noSSH := fault.Errorf(fault.Transient, "no answer from SSH")
	node.Run = func(context.Context, string, map[string]string) error { return noSSH }
	node.Ask = func(context.Context, string, map[string]string) (string, error) { return "", noSSH }
	known := cluster.Known{ID: "123abc", Members: []fleet.Peer{{ID: "1", Name: node.Name, Address: node.Address}}}

	view := f.driver.Observe(f.ctx, known)
	f.requireUnanswered(view, known)
	assert.False(f.t, view.Problem.Lasting)
	assert.False(f.t, view.Members[0].Stopped, "a silent member may still vote")
	if f.can.Serves {
		_, err := f.driver.Serves(f.ctx, node.Address)
		f.requireFault(fault.Transient, err)
	}
	_, err := f.driver.HasData(f.ctx, node)
	f.requireFault(fault.Transient, err)
	f.requireFault(fault.Transient, f.driver.Stop(f.ctx, node))

	// Remove retries until its context ends, so it is cancelled as soon as it reports that it is waiting.
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	err = f.driver.Remove(ctx, known, "1", func(string) { cancel() })
	f.requireFault(fault.Transient, err)
	assert.ErrorIs(f.t, ctx.Err(), context.Canceled, "it gave up without waiting")
	assert.NotContains(f.t, err.Error(), context.Canceled.Error(), "the message shows Go's own words")
}

// requireUnanswered checks that a view has a problem, and lists the last known members with none of them healthy.
func (f *fixture) requireUnanswered(view fleet.ClusterView, known cluster.Known) {
	f.t.Helper()
	require.False(f.t, view.Answered)
	require.NotNil(f.t, view.Problem)
	require.Len(f.t, view.Members, len(known.Members))
	for i, m := range view.Members {
		assert.Equal(f.t, known.Members[i], m.Peer)
		assert.False(f.t, m.Healthy, m.Name)
	}
}
