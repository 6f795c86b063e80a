//go:build peers

package kubernetes

import (
	"context"
	"net/http"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const emptyDir = "volumes: [{name: scratch, emptyDir: {}}]"

func ownedBy(kind string) string {
	return "ownerReferences: [{apiVersion: example.org/v1, kind: " + kind + ", name: x, uid: x, controller: true}]"
}

func (r *rig) drainA() error { return r.Drain(r.ctx, cluster.Known{}, r.a, cluster.Draining{}) }

// drainUntil runs a drain until it says the text, and then lets its time run out.
func (r *rig) drainUntil(text string) error {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- r.Drain(ctx, cluster.Known{}, r.a, cluster.Draining{}) }()
	r.awaitSaid(text)
	cancel()
	return <-ended
}

func (r *rig) undrainA() { require.NoError(r.t, r.Undrain(r.ctx, cluster.Known{}, r.a)) }

func drainMovesPods(r *rig) {
	r.Deploy("ReplicaSet", "web", 3)
	r.Budget("most", "web", 2)
	r.Pod("daemon", r.a.Name, ownedBy("DaemonSet"), emptyDir)
	r.Pod("static", r.a.Name, "annotations: {kubernetes.io/config.mirror: x}", emptyDir)
	r.Pod("done", r.a.Name, "", "")
	r.Must(http.MethodPatch, r.PodsPath()+"/done/status", `{"status": {"phase": "Succeeded"}}`)
	r.open()
	renamed := r.a
	renamed.Name = "known-by-its-address"
	require.NoError(r.t, r.Drain(r.ctx, cluster.Known{}, renamed, cluster.Draining{}))
	assert.Equal(r.t, []string{r.b.Name, r.b.Name, r.b.Name}, r.Ready("web"))
	assert.Len(r.t, r.Ready("daemon"), 1)
	assert.Len(r.t, r.Ready("static"), 1)
	assert.True(r.t, r.Node(r.a.Name).Spec.Unschedulable)
	require.NoError(r.t, r.drainA())
	r.undrainA()
	assert.False(r.t, r.Node(r.a.Name).Spec.Unschedulable)
	assert.Empty(r.t, r.Node(r.a.Name).Metadata.Annotations)
}

func budgetBlocks(r *rig) {
	r.Deploy("ReplicaSet", "web", 1)
	r.Budget("strict", "web", 1)
	r.open()
	err := r.drainUntil("strict")
	assert.ErrorContains(r.t, err, "The disruption budget strict needs 1 healthy pods")
	assert.Equal(r.t, fault.Transient, fault.KindOf(err))
	assert.Equal(r.t, []string{r.a.Name}, r.Ready("web"))

	r.Budget("second", "web", 0)
	assert.ErrorContains(r.t, r.drainUntil("more than one"), "can't be evicted")
	r.Must(http.MethodDelete, r.BudgetsPath()+"/strict", "")
	require.NoError(r.t, r.drainA())
	assert.Equal(r.t, []string{r.b.Name}, r.Ready("web"))
}

func preciousPods(r *rig) {
	r.Pod("alone", r.a.Name, "", "")
	r.Pod("cache", r.a.Name, ownedBy("Job"), emptyDir)
	alone, cache := "pod "+r.Name+"/alone (no controller)", "pod "+r.Name+"/cache (emptyDir)"
	for may, want := range map[inventory.Eviction][]string{
		{}: {alone, cache}, {EmptyDir: true}: {alone}, {Unowned: true}: {cache}, {EmptyDir: true, Unowned: true}: nil,
	} {
		r.config.Eviction = may
		lost, err := r.Losses(r.ctx, r.a)
		require.NoError(r.t, err)
		assert.Equal(r.t, want, lost)
	}
	r.config.Eviction = inventory.Eviction{}
	assert.ErrorContains(r.t, r.drainA(), alone+", "+cache)
	assert.False(r.t, r.Node(r.a.Name).Spec.Unschedulable)
	require.NoError(r.t, r.Drain(r.ctx, cluster.Known{}, r.a, cluster.Draining{Lose: true}))
	assert.Empty(r.t, r.Ready("alone"))
}

func (r *rig) requireHopeless(text string) {
	r.t.Helper()
	err := r.drainA()
	require.ErrorContains(r.t, err, text)
	assert.Equal(r.t, fault.Transient, fault.KindOf(err))
	assert.NoError(r.t, r.ctx.Err())
}

func crashLoop(r *rig) {
	r.Deploy("ReplicaSet", "web", 2)
	r.Budget("one", "web", 1)
	r.open()
	r.Crash(true)
	r.requireHopeless("is in CrashLoopBackOff")
	assert.Equal(r.t, []string{r.a.Name}, r.Ready("web"))
}

func unschedulable(r *rig) {
	r.Deploy("ReplicaSet", "web", 1)
	r.requireHopeless("is unschedulable: 0/")
	// The node is empty now, but the pod is no better off.
	r.driver = r.using(r.config.Kubeconfig)
	r.requireHopeless("is unschedulable: 0/")
	r.Must(http.MethodPatch, "/apis/apps/v1/namespaces/"+r.Name+"/replicasets/web", `{"spec": {"replicas": 0}}`)
	assert.NoError(r.t, r.drainA())
}

func goneByUID(r *rig) {
	r.Deploy("StatefulSet", "db", 1)
	r.open()
	r.Freeze(r.a.Name, true)
	assert.ErrorContains(r.t, r.drainUntil("still terminating"), "pod "+r.Name+"/db-0 is still terminating")
	r.Freeze(r.a.Name, false)
	require.NoError(r.t, r.drainA())
	assert.Equal(r.t, []string{r.b.Name}, r.Ready("db"))
}

func deadNode(r *rig) {
	r.Pod("alone", r.a.Name, "", "")
	r.Lose(r.a.Name)
	require.NoError(r.t, r.Drain(r.ctx, cluster.Known{}, r.a, cluster.Draining{Dead: true}))
	assert.True(r.t, r.Node(r.a.Name).Spec.Unschedulable)
	assert.Len(r.t, r.Ready("alone"), 1)
}

func othersCordon(r *rig) {
	r.Cordon(r.a.Name, true)
	require.NoError(r.t, r.drainA())
	r.undrainA()
	assert.True(r.t, r.Node(r.a.Name).Spec.Unschedulable)
	r.awaitSaid("stays cordoned")

	r.Cordon(r.a.Name, false)
	require.NoError(r.t, r.drainA())
	r.Cordon(r.a.Name, false)
	r.Cordon(r.a.Name, true)
	r.undrainA()
	assert.True(r.t, r.Node(r.a.Name).Spec.Unschedulable)
}

func apiServerWaitedFor(r *rig) {
	require.NoError(r.t, r.Register(r.b.Name, r.b.Address, true))
	r.Freeze(r.b.Name, true)
	r.Must(http.MethodPost, r.PodsPath(),
		`{metadata: {name: api, labels: {tier: control-plane}, annotations: {kubernetes.io/config.mirror: x}},
  spec: {nodeName: `+r.b.Name+`, containers: [{name: main, image: none}]}}`)
	ended := make(chan error, 1)
	go func() { ended <- r.Undrain(r.ctx, cluster.Known{}, r.b) }()
	r.awaitSaid("api is not ready")
	r.Freeze(r.b.Name, false)
	assert.NoError(r.t, <-ended)
}

func ownersThatReplaceNothing(r *rig) {
	r.Pod("step", r.a.Name, ownedBy("Workflow"), "")
	r.Pod("orphan", r.a.Name,
		"ownerReferences: [{apiVersion: v1, kind: ReplicationController, name: gone, uid: gone, controller: true}]", "")
	require.NoError(r.t, r.drainA())
	assert.Empty(r.t, r.Ready("step"))
	assert.Empty(r.t, r.Ready("orphan"))
}

func anOperatorsReplacement(r *rig) {
	r.open()
	r.Pod("db", r.a.Name, ownedBy("Database"), "")
	r.Freeze(r.a.Name, true)
	r.Freeze(r.b.Name, true)
	require.Error(r.t, r.drainUntil("still terminating"))
	r.Must(http.MethodPost, r.PodsPath(), `{metadata: {name: db2, labels: {app: db}, `+ownedBy("Database")+`},
  spec: {nodeName: `+r.b.Name+`, containers: [{name: main, image: none}]}}`)
	r.Freeze(r.a.Name, false)
	assert.ErrorContains(r.t, r.drainUntil("pods ready"), "Database "+r.Name+"/x has 0 of 1 pods ready")
	r.Freeze(r.b.Name, false)
	require.NoError(r.t, r.drainA())
	assert.Equal(r.t, []string{r.b.Name}, r.Ready("db"))
}

func skipWaitKeepsTheGuards(r *rig) {
	r.config.Eviction.SkipWait = true
	r.Deploy("ReplicaSet", "web", 1)
	r.Budget("strict", "web", 1)
	r.Pod("alone", r.a.Name, "", "")
	assert.ErrorContains(r.t, r.drainA(), "no controller")
	r.config.Eviction.Unowned = true
	assert.ErrorContains(r.t, r.drainUntil("strict"), "can't be evicted")
	r.Must(http.MethodDelete, r.BudgetsPath()+"/strict", "")
	require.NoError(r.t, r.drainA())
	assert.Empty(r.t, r.Ready("web"), "it has nowhere to go")
}
