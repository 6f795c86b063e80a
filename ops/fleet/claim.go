package fleet

import (
	"fmt"
	"slices"
	"time"
)

// Claim is a run under way, in any process, with the nodes that it has not yet let go.
type Claim struct {
	Holder
	Nodes []string
	// Suspended says, if the run's process is known to be suspended, which it is and what to do.
	// A snapshot doesn't know that: the engine's Claims fills it in.
	Suspended string
}

// String says what runs, for whom and since when.
func (c Claim) String() string {
	return fmt.Sprintf("%s, by %s (process %d) since %s", c.Command, c.Who, c.PID,
		c.Since.Local().Format(time.DateTime))
}

// Claims lists the runs that hold nodes, oldest first.
func (s *Snapshot) Claims() []Claim {
	var claims []Claim
	for _, n := range s.Nodes {
		if n.Holder == nil || n.Holder.Run == "" {
			continue
		}
		i := slices.IndexFunc(claims, func(c Claim) bool { return c.Run == n.Holder.Run })
		if i < 0 {
			i, claims = len(claims), append(claims, Claim{Holder: *n.Holder})
		}
		claims[i].Nodes = append(claims[i].Nodes, n.Name)
		if by := n.Holder.CancelledBy; by != "" {
			claims[i].CancelledBy = by
		}
	}
	slices.SortStableFunc(claims, func(a, b Claim) int { return a.Since.Compare(b.Since) })
	return claims
}
