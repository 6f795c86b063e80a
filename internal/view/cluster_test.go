package view

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

func TestAnAlarmIsNotCalledALostQuorum(t *testing.T) {
	members := []fleet.Member{{Alarm: "NOSPACE"}}
	c := OfCluster(&fleet.Snapshot{}, &fleet.Cluster{ClusterView: fleet.ClusterView{Answered: true, Members: members}})
	assert.Equal(t, Alarmed, c.Condition)
	assert.Equal(t, "NOSPACE", c.Alarm)
}

func TestTheMarginIsTheQuorumGuards(t *testing.T) {
	for name, c := range map[string]struct {
		record    fleet.Record
		canLose   int
		goingDown []string
	}{
		"at rest": {canLose: 1},
		"an open step": {
			record:    fleet.Record{Task: fleet.Run{ID: "1", Steps: []fleet.StepRun{{Outcome: fleet.Open}}}},
			goingDown: []string{"cp1"},
		},
		"told to stop": {record: fleet.Record{Work: &fleet.Work{Down: true}}, goingDown: []string{"cp1"}},
	} {
		cluster := &fleet.Cluster{Name: "main", ClusterView: fleet.ClusterView{Answered: true}}
		var nodes []*fleet.Node
		for _, node := range []string{"cp1", "cp2", "cp3"} {
			peer := fleet.Peer{ID: node, Name: node, Address: node}
			cluster.Members = append(cluster.Members, fleet.Member{Peer: peer, Healthy: true})
			want := fleet.Want{Cluster: "main", MemberName: node, MemberAddress: node}
			nodes = append(nodes, &fleet.Node{Name: node, Want: want})
		}
		nodes[0].Record = c.record
		snap := fleet.NewSnapshot(fleet.Snapshot{Nodes: nodes, Clusters: []*fleet.Cluster{cluster}})

		v := OfCluster(snap, cluster)
		assert.Equal(t, c.canLose, v.CanLose, name)
		assert.Equal(t, c.goingDown, v.GoingDown, name)
		assert.Equal(t, 3, v.Healthy, name)
		assert.Equal(t, v.CanLose > 0, plan.CheckQuorum(snap, "main", "cp2", false) == nil, name)
	}
}
