package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// echoWindow is how long a repeat counts as the same signal: timeout(1) signals both its child and the group.
const echoWindow = 100 * time.Millisecond

// lifetimes are how long each kind of activity may go on.
type lifetimes struct {
	// work is for what has been confirmed. Only an interruption ends it.
	work      context.Context
	interrupt context.CancelFunc
	// audience is for questions and watches. It ends as soon as nobody can see the output.
	audience context.Context
}

// catchSignals sets the lifetimes, and returns the context for all else, which an interruption or a
// hang-up ends. A second interruption ends the process.
func (a *app) catchSignals() context.Context {
	// A closed pipe then fails the write, and not the run. Ignoring it instead would pass on to children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	a.work, a.interrupt = context.WithCancel(context.Background())
	ctx, hangUp := context.WithCancel(a.work)
	audience, leave := context.WithCancel(ctx)
	a.audience = audience
	go a.out.WhenGone(leave)
	go a.err.WhenGone(leave)

	signals, hangUps := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(hangUps, syscall.SIGHUP)
	}
	go func() {
		<-hangUps
		hangUp()
	}()
	go func() {
		<-signals
		first := time.Now()
		if a.busy.Load() {
			a.spool.Add(a.err, "rackhand: interrupted; stopping cleanly. Press Ctrl-C again to quit at once.\n")
		}
		a.interrupt()
		for range signals {
			if time.Since(first) > echoWindow {
				os.Exit(int(exitInterrupted))
			}
		}
	}()
	return ctx
}
