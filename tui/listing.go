package tui

import (
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/tui/internal/work"
)

// A query is what the operator has asked of the table.
type query struct {
	filter string
	order  int // in orders
}

func (q query) List(s work.State) work.Listing {
	return work.Listing{By: q, Order: orders[q.order].sort(s), Matches: parseFilter(q.filter).matches(s)}
}

// A listing is the answer to a query for one snapshot.
type listing struct {
	work.Listing
	query query
	of    *fleet.Snapshot
}

// update takes the listing that came with a new snapshot. It does the work itself only when the query has changed,
// since the next key must find the rows that the last one asked for.
func (l *listing) update(m *model, q query) {
	switch {
	case l.of != m.state.Snapshot && m.state.Listing.By == q:
		l.Listing = m.state.Listing
	case l.of != m.state.Snapshot:
		l.Listing = q.List(m.state)
	default:
		if q.order != l.query.order {
			l.Order = orders[q.order].sort(m.state)
		}
		if q.filter != l.query.filter {
			l.Matches = parseFilter(q.filter).matches(m.state)
		}
	}
	l.query, l.of = q, m.state.Snapshot
	m.runner.ListBy(q)
}
