package observe

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// play ticks a rota whose answers come at once, and returns when each node was asked.
func play(r *schedule, length time.Duration, favoured ...int) (asked [][]time.Duration) {
	asked = make([][]time.Duration, len(r.slots))
	for at := time.Duration(0); at < length; at += tick {
		var begun []int
		ask := func(i int) bool {
			asked[i], begun = append(asked[i], at), append(begun, i)
			return true
		}
		r.prioritize(r.start.Add(at), favoured, minPeriod, ask)
		r.launch(r.start.Add(at), ask)
		for _, i := range begun {
			r.end(i)
		}
	}
	return asked
}

func TestALargeFleetIsAskedEvenlyAndWithinThePeriod(t *testing.T) {
	const nodes = 10_000
	asked := play(newSchedule(nodes, longestSweep, maxSweeps), 5*longestSweep)
	load := map[time.Duration]int{}
	for i, times := range asked {
		assert.LessOrEqual(t, times[0], 10*tick, i)
		for j, at := range times[1:] {
			assert.LessOrEqual(t, at-times[j], longestSweep+tick, i)
			load[at]++
		}
		assert.Greater(t, times[len(times)-1], 4*longestSweep-tick, i)
	}
	for at, count := range load {
		if at > longestSweep {
			assert.LessOrEqual(t, count, nodes/int(longestSweep/tick)+1, at)
		}
	}
}

func TestWhatIsInSightGoesFirstAndOften(t *testing.T) {
	asked := play(newSchedule(10_000, 2*time.Minute, maxPolls), 10*time.Second, 9999)
	assert.Equal(t, []time.Duration{0, 3 * time.Second, 6 * time.Second, 9 * time.Second}, asked[9999])
	assert.Len(t, asked[9998], 1)
}

func TestSilentNodesCannotKeepOthersFromTheirTurns(t *testing.T) {
	r := newSchedule(6, minPeriod, 2)
	var order []int
	for round := range 3 {
		r.launch(r.start.Add(time.Duration(round)*time.Minute), func(i int) bool { order = append(order, i); return true })
		for _, i := range slices.Clone(order[2*round:]) {
			r.end(i)
		}
	}
	assert.Equal(t, []int{0, 1, 2, 3, 4, 5}, order)
}
