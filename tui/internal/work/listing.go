package work

// A Listing is a snapshot's nodes as the table wants them, each by its place in the inventory. Nothing changes it.
type Listing struct {
	By Lister
	// Order has every node, whether or not it matches the filter.
	Order   []int
	Matches []bool
}

// A Lister filters and sorts. It must be comparable, and equal ones must list alike.
type Lister interface {
	List(State) Listing
}

// ListBy has later snapshots come with their listing, so that no key waits while a large fleet is sorted.
// One that is on its way may still have the last lister's.
func (runner *Runner) ListBy(lister Lister) { runner.lister.Store(&lister) }

func (runner *Runner) list(s State) Listing {
	if lister := runner.lister.Load(); lister != nil {
		return (*lister).List(s)
	}
	return Listing{}
}
