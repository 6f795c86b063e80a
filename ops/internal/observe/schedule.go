package observe

import "time"

// A schedule says which node's turn it is for one kind of question.
type schedule struct {
	period time.Duration
	// limit bounds the questions under way.
	limit, active int
	start         time.Time
	slots         []slot
	// cursor is where the search for due nodes goes on, so that the last ones get their turns too.
	cursor int
}

type slot struct {
	due, began time.Time
	busy       bool
}

func newSchedule(nodes int, period time.Duration, limit int) *schedule {
	return &schedule{period: period, limit: limit, start: time.Now(), slots: make([]slot, nodes)}
}

// launch begins the turns that are due. ask reports whether it has a question for that node.
func (r *schedule) launch(now time.Time, ask func(i int) bool) {
	for range r.slots {
		if r.active >= r.limit {
			return
		}
		i := r.cursor
		r.cursor = (i + 1) % len(r.slots)
		if !r.slots[i].busy && !now.Before(r.slots[i].due) && ask(i) {
			r.begin(i, now)
		}
	}
}

// prioritize begins the turns of those nodes once the last is that old, with places of their own beyond the limit.
func (r *schedule) prioritize(now time.Time, nodes []int, age time.Duration, ask func(i int) bool) {
	for _, i := range nodes {
		t := r.slots[i]
		hasRoom, stale := r.active < r.limit+r.limit/2, now.Sub(t.began) >= age || t.due.IsZero()
		if hasRoom && stale && !t.busy && ask(i) {
			r.begin(i, now)
		}
	}
}

func (r *schedule) begin(i int, now time.Time) {
	t := &r.slots[i]
	r.active++
	t.busy, t.began, t.due = true, now, now.Add(r.period)
	if r.period > minPeriod {
		// Each node has its own moment in the period, so a large fleet is never asked all at once again.
		moment := r.start.Add(r.period / time.Duration(len(r.slots)) * time.Duration(i))
		t.due = moment.Add((now.Sub(moment)/r.period + 1) * r.period)
		if now.Before(moment) {
			t.due = moment
		}
	}
}

func (r *schedule) end(i int) {
	r.active--
	r.slots[i].busy = false
}

// markDue makes a node's turn due now, or as soon as the one under way has ended.
func (r *schedule) markDue(i int) { r.slots[i].due = time.Time{} }
