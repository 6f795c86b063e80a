package observe

import "time"

// A rota says which node's turn it is for one kind of question.
type rota struct {
	period time.Duration
	// limit bounds the questions under way.
	limit, active int
	start         time.Time
	turns         []turn
	// cursor is where the search for due nodes goes on, so that the last ones get their turns too.
	cursor int
}

type turn struct {
	due, began time.Time
	busy       bool
}

func newRota(nodes int, period time.Duration, limit int) *rota {
	return &rota{period: period, limit: limit, start: time.Now(), turns: make([]turn, nodes)}
}

// launch begins the turns that are due. ask reports whether it has a question for that node.
func (r *rota) launch(now time.Time, ask func(i int) bool) {
	for range r.turns {
		if r.active >= r.limit {
			return
		}
		i := r.cursor
		if r.cursor = (i + 1) % len(r.turns); !r.turns[i].busy && !now.Before(r.turns[i].due) && ask(i) {
			r.begin(i, now)
		}
	}
}

// favour begins the turns of those nodes once the last is that old, with places of their own beyond the limit.
func (r *rota) favour(now time.Time, nodes []int, age time.Duration, ask func(i int) bool) {
	for _, i := range nodes {
		if t := r.turns[i]; r.active < r.limit+r.limit/2 && !t.busy && (now.Sub(t.began) >= age || t.due.IsZero()) && ask(i) {
			r.begin(i, now)
		}
	}
}

func (r *rota) begin(i int, now time.Time) {
	t := &r.turns[i]
	r.active++
	t.busy, t.began, t.due = true, now, now.Add(r.period)
	if r.period > minPeriod {
		// Each node has its own moment in the period, so a large fleet is never asked all at once again.
		moment := r.start.Add(r.period / time.Duration(len(r.turns)) * time.Duration(i))
		t.due = moment.Add((now.Sub(moment)/r.period + 1) * r.period)
		if now.Before(moment) {
			t.due = moment
		}
	}
}

func (r *rota) end(i int) {
	r.active--
	r.turns[i].busy = false
}

// hurry makes a node's turn due now, or as soon as the one under way has ended.
func (r *rota) hurry(i int) { r.turns[i].due = time.Time{} }
