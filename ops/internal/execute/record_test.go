package execute

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/fleet"
)

func TestAdviceOnRecordFollowsARename(t *testing.T) {
	n := &nodeRecord{current: fleet.Record{Name: "w11"}}
	const advice = "disk w1-1: rackhand provision %[1]s. Or: rackhand forget %[1]s, rackhand leave w10, rackhand adopt %[1]s"
	n.moveFrom(fleet.Record{Name: "w1", Fault: &fleet.Fault{Problem: fleet.Problem{Reason: fmt.Sprintf(advice, "w1")}}})
	assert.Equal(t, fmt.Sprintf(advice, "w11"), n.get().Fault.Reason)
}
