package main

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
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
	// busy says that stopping may take a while, so that a signal deserves an answer.
	busy atomic.Bool
}

// catchSignals sets the lifetimes, and returns the context for all else, which an interruption or a
// hang-up ends. A second interruption ends the process.
func (l *lifetimes) catchSignals(p *printer) context.Context {
	// A closed pipe then fails the write, and not the run. Ignoring it instead would pass on to children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	l.work, l.interrupt = context.WithCancel(context.Background())
	ctx, hangUp := context.WithCancel(l.work)
	audience, leave := context.WithCancel(ctx)
	l.audience = audience
	go p.out.WhenGone(leave)
	go p.err.WhenGone(leave)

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
		if l.busy.Load() {
			p.spool.Add(p.err, "rackhand: interrupted; stopping cleanly. Press Ctrl-C again to quit at once.\n")
		}
		l.interrupt()
		for range signals {
			if time.Since(first) > echoWindow {
				os.Exit(int(exitInterrupted))
			}
		}
	}()
	return ctx
}
