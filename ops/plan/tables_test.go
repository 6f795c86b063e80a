package plan

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/internal/test/declared"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/observe"
)

func TestTablesHaveEveryVerb(t *testing.T) {
	assert.ElementsMatch(t, declared.Constants[Verb](t, "../.."), Verbs())
	for _, verb := range Verbs() {
		_, err := verb.rule()
		assert.NoError(t, err, "%s needs a goal and a scope", verb)
	}
}

func TestTablesHaveEveryAction(t *testing.T) {
	assert.ElementsMatch(t, declared.Constants[Action](t, "../.."), Actions())
	for action, rule := range actionRules {
		assert.NotZero(t, rule.leastRisk, "the least risk of %s", action)
		assert.NotZero(t, rule.transport, "the transport of %s", action)
	}
}

func TestTablesHaveEveryStepKind(t *testing.T) {
	assert.ElementsMatch(t, declared.Constants[inventory.StepKind](t, "../.."), slices.Collect(maps.Keys(actionsByKind)))
}

func TestTablesHaveEveryClusterDriver(t *testing.T) {
	type schema struct {
		Properties           map[string]json.RawMessage
		AdditionalProperties json.RawMessage
		Enum                 []string
	}
	read := func(data []byte) (s schema) {
		require.NoError(t, json.Unmarshal(data, &s))
		return s
	}
	data, err := inventory.Schema()
	require.NoError(t, err)
	aCluster := read(read(read(data).Properties["clusters"]).AdditionalProperties)
	drivers := read(aCluster.Properties["driver"]).Enum
	require.Contains(t, drivers, "etcd")
	for _, name := range drivers {
		assert.NoError(t, cluster.CheckTraits(&inventory.Cluster{Driver: name}))
	}
}

func TestWhatNoTableHasIsNotPlanned(t *testing.T) {
	inv, err := inventory.Parse("/site/dc1.yaml", []byte(`
workflows: {base: {provision: [{run: one}]}}
clusters: {main: {driver: etcd}}
nodes: [{name: n1, address: 192.0.2.1, workflow: base, cluster: main}]
`))
	require.NoError(t, err)
	n := inv.Nodes[0]
	planIt := func(verb Verb) error {
		snap := fleet.Snapshot{
			Nodes:    []*fleet.Node{{Name: n.Name, Want: observe.Want(n)}},
			Clusters: []*fleet.Cluster{{Name: "main"}},
		}
		_, err := Make(inv, fleet.NewSnapshot(snap), Request{Verb: verb, Offline: true})
		return err
	}
	require.NoError(t, planIt(Apply))
	assert.ErrorContains(t, planIt("polish"), "polish")
	n.Workflow.Provision[0].Kind = "paint"
	assert.ErrorContains(t, planIt(Apply), "paint")
	n.Cluster.Driver = "zookeeper"
	assert.ErrorContains(t, planIt(Apply), "zookeeper")
	assert.Equal(t, Destructive, atLeast(Safe, actionRules["polish"].leastRisk))
}
