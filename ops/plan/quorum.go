package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

// A voteCount follows a cluster's voters through a plan's changes.
type voteCount struct {
	cluster string
	quorum  func(voters int) int
	// votes says that the cluster goes by majority, and so can't change its members without one.
	votes  bool
	voters []voter
}

type voter struct {
	id, label string
	// up says that it is healthy now. healthy is false as well once it is about to be stopped.
	up, healthy, stopped bool
}

func countVotes(snap *fleet.Snapshot, c *fleet.Cluster, assumeWell bool) *voteCount {
	t := &voteCount{cluster: c.Name, quorum: c.Quorum, votes: c.Floor == 0}
	for _, m := range c.Members {
		if m.Votes() {
			healthy := (m.Healthy || assumeWell) && !cluster.GoingDown(snap.Node(m.Node), assumeWell)
			t.voters = append(t.voters, voter{
				id: m.ID, label: m.Label(), up: m.Healthy || healthy, healthy: healthy, stopped: m.Stopped,
			})
		}
	}
	return t
}

func (t *voteCount) find(id string) int {
	return slices.IndexFunc(t.voters, func(v voter) bool { return v.id == id })
}

func (t *voteCount) down() []string {
	var labels []string
	for _, v := range t.voters {
		if !v.healthy {
			labels = append(labels, v.label)
		}
	}
	return labels
}

func (t *voteCount) healthy() int { return len(t.voters) - len(t.down()) }

func (t *voteCount) hasQuorum() bool { return t.healthy() >= t.quorum(len(t.voters)) }

func (t *voteCount) String() string {
	text := fmt.Sprintf("%s has %s, %d healthy", t.cluster, count(len(t.voters), "voter"), t.healthy())
	if down := t.down(); len(down) > 0 {
		text += " (not " + fleet.Fold(slices.Sorted(slices.Values(down))) + ")"
	}
	return text
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// takeOut removes a voter or counts it as down, and says why that should not be done, if so.
func (t *voteCount) takeOut(id string, remove bool) error {
	i := t.find(id)
	if i < 0 {
		return nil // it has no vote
	}
	v, before, had := t.voters[i], t.String(), t.hasQuorum()
	total := len(t.voters)
	if remove {
		t.voters = slices.Delete(t.voters, i, i+1)
	} else {
		t.voters[i].up, t.voters[i].healthy = false, false
	}
	switch {
	case remove && total == 1:
		return fmt.Errorf("%s is the last voter of %s; only a teardown of every member ends a cluster",
			v.label, t.cluster)
	case !t.votes && !v.up:
		return nil
	case remove && !had:
		return fmt.Errorf("%s, and needs %d to change its members; bring voters back first", before, t.quorum(total))
	case t.hasQuorum(), v.stopped && !remove:
		return nil
	}
	return fmt.Errorf("%s; without %s, %d of %d would be healthy, and quorum needs %d",
		before, v.label, t.healthy(), len(t.voters), t.quorum(len(t.voters)))
}

// CanLose is how many more healthy voters the quorum guard would let stop. goingDown are the voters that are healthy,
// but which it counts as down, since work that may stop them is under way or was left open.
func CanLose(snap *fleet.Snapshot, c *fleet.Cluster) (margin int, goingDown []string) {
	t := countVotes(snap, c, false)
	for _, v := range t.voters {
		if v.up && !v.healthy {
			goingDown = append(goingDown, v.label)
		}
	}
	return max(0, t.healthy()-t.quorum(len(t.voters))), goingDown
}

// CheckQuorum says why a member must not be removed, or stopped, now. The executor asks again under
// the cluster's lock, with a fresh snapshot.
func CheckQuorum(snap *fleet.Snapshot, cluster, memberID string, remove bool) error {
	c := snap.Cluster(cluster)
	if c == nil {
		return errors.New("cluster " + cluster + " is unknown")
	}
	return countVotes(snap, c, false).takeOut(memberID, remove)
}
