package render

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

func TestClusterText(t *testing.T) {
	up, down := fleet.Member{Node: "cp2", Healthy: true}, fleet.Member{Node: "cp3"}
	leader := fleet.Member{Node: "cp1", Healthy: true, Leader: true}
	learner := fleet.Member{Node: "cp4", Healthy: true, Peer: fleet.Peer{Learner: true}}
	unknown := fleet.Member{Peer: fleet.Peer{ID: "8e9e", Name: "old\x1b[2J", Address: "192.0.2.9"}}
	for want, members := range map[string][]fleet.Member{
		"3 voters, 3 healthy, leader cp1; can lose 1 more": {leader,
			up, up, learner},
		"3 voters, 2 healthy, leader cp1; can lose no more": {leader, up, down},
		"3 voters, 1 healthy; no quorum, which takes 2":     {up, down, down},
		"3 voters, 2 healthy, leader cp1; can lose no more\n  unknown member: old (ID 8e9e, at 192.0.2.9)": {leader,
			up, unknown},
	} {
		c := &fleet.Cluster{Name: "main", ClusterView: fleet.ClusterView{Answered: true, Members: members}}
		assert.Equal(t, "Cluster main: "+want+"\n", clusterText(output.Palette{}, &fleet.Snapshot{}, c))
		assert.Equal(t, strings.Contains(want, "unknown member"),
			NeedsAttention(&fleet.Snapshot{Clusters: []*fleet.Cluster{c}}, nil))
	}
	silent := &fleet.Cluster{Name: "main", Record: &fleet.ClusterRecord{}}
	silent.Members, silent.Problem = []fleet.Member{down}, &fleet.Problem{Reason: "timed out"}
	assert.Equal(t, "Cluster main: no answer; 1 voter on record: timed out\n",
		clusterText(output.Palette{}, &fleet.Snapshot{}, silent))
}

func TestEqualReasonsFold(t *testing.T) {
	text := Refusals(output.Palette{}, []plan.Refusal{
		{Node: "w1", Reason: "held"}, {Node: "cp1", Reason: "off"}, {Node: "w2", Reason: "held"},
	})
	assert.Equal(t, "Refused:\n  w[1-2]: held\n  cp1: off\n", text)
}
