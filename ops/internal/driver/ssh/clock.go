package ssh

import (
	"context"
	"sync/atomic"
	"time"
)

// A loginClock bounds a login, but not the time that it waits for this side: for the agent, or for the operator.
type loginClock struct {
	ctx     context.Context // ends when the time is up
	stop    func()
	timer   *time.Timer
	timeout time.Duration
	// waited says that the host has been kept waiting, and so may have given up.
	waited atomic.Bool
}

func startClock(parent context.Context, timeout time.Duration) *loginClock {
	ctx, cancel := context.WithCancel(parent)
	c := &loginClock{ctx: ctx, timer: time.AfterFunc(timeout, cancel), timeout: timeout}
	c.stop = func() {
		c.timer.Stop()
		cancel()
	}
	return c
}

// offTheClock waits for do, and then starts the time-out afresh. If the login is given up first, do is left running.
func offTheClock[T any](c *loginClock, do func() (T, error)) (none T, _ error) {
	c.timer.Stop()
	defer c.timer.Reset(c.timeout)
	began := time.Now()
	var (
		result T
		err    error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = do()
	}()
	select {
	case <-done:
		if time.Since(began) > time.Second {
			c.waited.Store(true)
		}
		return result, err
	case <-c.ctx.Done():
		return none, c.ctx.Err()
	}
}
