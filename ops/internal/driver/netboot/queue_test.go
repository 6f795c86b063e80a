package netboot

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func admit(t *testing.T, q *Queue, count int) (tickets []*Ticket) {
	for range count {
		ticket, err := q.Admit(t.Context(), func(why string) { t.Errorf("it had to wait: %s", why) })
		require.NoError(t, err)
		tickets = append(tickets, ticket)
	}
	return tickets
}

// join waits in the queue. The channel gets nil if ctx ends first.
func join(ctx context.Context, q *Queue) (why string, admitted chan *Ticket) {
	told, admitted := make(chan string), make(chan *Ticket, 1)
	go func() {
		ticket, _ := q.Admit(ctx, func(why string) { told <- why })
		admitted <- ticket
	}()
	return <-told, admitted
}

func TestBootsAreAdmittedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue()
		tickets := admit(t, q, maxBoots)
		ctx, cancel := context.WithCancel(t.Context())
		why, cancelled := join(ctx, q)
		assert.Equal(t, "rackhand serves 64 boots at a time", why)
		_, first := join(t.Context(), q)
		_, second := join(t.Context(), q)
		cancel()
		assert.Nil(t, <-cancelled)

		time.Sleep(time.Hour) // boots that have yet to start, as under --parallel, keep their places
		assert.Empty(t, first)
		tickets[0].Release()
		tickets[0].Release()
		synctest.Wait()
		assert.Empty(t, second)
		(<-first).Release()
		assert.NotNil(t, <-second)
	})
}

func TestMachinesThatNeverComeHoldNobodyUpForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began := NewQueue(), time.Now()
		var tickets []*Ticket
		for range 1000 {
			ticket, err := q.Admit(t.Context(), func(string) {})
			require.NoError(t, err)
			ticket.Touch()
			tickets = append(tickets, ticket)
		}
		assert.Equal(t, 150*time.Second, time.Since(began))

		// Those that come late after all count again, for as long as their files move.
		time.Sleep(time.Minute)
		moving := func() {
			for _, ticket := range tickets[:maxBoots+1] {
				ticket.Touch()
			}
		}
		moving()
		_, next := join(t.Context(), q)
		for range 10 {
			time.Sleep(maxSilence - time.Second)
			moving()
		}
		assert.Equal(t, maxBoots, tickets[0].crowd())
		tickets[0].Release()
		synctest.Wait()
		assert.Empty(t, next)
		began = time.Now()
		assert.NotNil(t, <-next)
		assert.Equal(t, maxSilence, time.Since(began))
	})
}

func TestAServiceThatIsBehindAdmitsFewer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue()
		answered := q.delays.begin()
		time.Sleep(lateAfter)
		answered()
		tickets := admit(t, q, maxBootsBehind)
		why, next := join(t.Context(), q)
		assert.Equal(t, "rackhand is overloaded, and serves only 8 boots at a time", why)
		time.Sleep(maxSilence)
		tickets[0].Release()
		<-next
		admit(t, q, maxBoots-maxBootsBehind)
	})
}

func TestOnlyLongDelaysSinceAreRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDelays()
		var starts []time.Time
		for _, took := range []time.Duration{4, 9, 5, 2} {
			starts = append(starts, time.Now())
			end := d.begin()
			time.Sleep(took * time.Second)
			end()
		}
		for i, want := range []time.Duration{9, 9, 5, 0} {
			assert.Equal(t, want*time.Second, d.worstSince(starts[i]))
		}
		d.begin()
		time.Sleep(time.Minute)
		assert.Equal(t, time.Minute, d.worstSince(time.Now()), "an answer that is still owed")
	})
}
