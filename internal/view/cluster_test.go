package view

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/fleet"
)

func TestAnAlarmIsNotCalledALostQuorum(t *testing.T) {
	members := []fleet.Member{{Alarm: "NOSPACE"}}
	c := OfCluster(&fleet.Cluster{ClusterView: fleet.ClusterView{Answered: true, Members: members}})
	assert.Equal(t, Alarmed, c.Condition)
	assert.Equal(t, "NOSPACE", c.Alarm)
}
