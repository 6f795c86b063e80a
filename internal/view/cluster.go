package view

import (
	"cmp"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// Condition is how a cluster is, in one word.
type Condition int

// The conditions.
const (
	NotCreated Condition = iota
	BeingCreated
	NotChecked
	NoAnswer
	NoVoters // as where the control plane is somebody else's
	Alarmed  // it has a leader, but an alarm keeps its members from being healthy
	NoQuorum
	HasQuorum
)

// Cluster sums a cluster up.
type Cluster struct {
	Condition Condition
	// Quorum is how many healthy voters it needs, and CanLose how many more the quorum guard would let stop.
	Voters, Healthy, Quorum, CanLose int
	Leader, Alarm                    string
	// GoingDown are the voters that count as Healthy, but not towards CanLose.
	GoingDown []string
	// Advice points to recover where the cluster may need that, and is otherwise empty.
	Advice string
	// Unknown are the members that the inventory doesn't have.
	Unknown []fleet.Member
}

// OfCluster counts the members of one of the snapshot's clusters.
func OfCluster(snap *fleet.Snapshot, c *fleet.Cluster) Cluster {
	v := Cluster{Condition: HasQuorum, Unknown: c.Strangers(), Advice: c.RecoveryAdvice()}
	v.Voters, v.Healthy = c.Voters()
	v.Quorum = c.Quorum(v.Voters)
	v.CanLose, v.GoingDown = plan.CanLose(snap, c)
	for _, m := range c.Members {
		v.Alarm = cmp.Or(v.Alarm, m.Alarm)
		if m.Leader {
			v.Leader = m.Label()
		}
	}
	ours := !c.Answered && !c.Given
	switch {
	case ours && c.Record == nil:
		v.Condition = NotCreated
	case ours && c.Record.ID == "":
		v.Condition = BeingCreated
	case !c.Answered && c.Problem == nil:
		v.Condition = NotChecked
	case !c.Answered:
		v.Condition = NoAnswer
	case v.Voters == 0:
		v.Condition = NoVoters
	case v.Alarm != "" && v.Healthy < v.Quorum:
		v.Condition = Alarmed
	case v.Healthy < v.Quorum:
		v.Condition = NoQuorum
	}
	return v
}
