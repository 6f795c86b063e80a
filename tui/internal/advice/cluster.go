package advice

import (
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/ops/fleet"
)

// LostQuorum reports whether a cluster that has had voters is without a majority of them, as far as can be seen.
func LostQuorum(v view.Cluster) bool {
	return v.Condition == view.NoQuorum || v.Condition == view.NoAnswer && v.Voters > 0
}

// ForCluster says what to do about a cluster that has lost its quorum. It is empty for any other.
func ForCluster(c *fleet.Cluster, v view.Cluster) (sentences []string) {
	if c.Restoring() {
		return []string{"Its recovery is unfinished. :recover " + c.Name + " goes on with it."}
	}
	// A rejected login or certificate keeps rackhand out of a cluster that may be well.
	if !LostQuorum(v) || !c.Answered && c.Problem != nil && c.Problem.Lasting {
		return nil
	}
	sentences = []string{"Bring its voters back; with a majority it goes on by itself."}
	if v.Advice != "" {
		sentences = append(sentences,
			"If they are lost for good, :recover "+c.Name+" rebuilds it from a survivor or a backup. "+
				"That replaces every member's data.")
	}
	return sentences
}
