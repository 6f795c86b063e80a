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

// catchSignals returns a context that the first interruption cancels. The second ends the process.
func (a *app) catchSignals() context.Context {
	// A closed pipe then fails the write, and not the run. Ignoring it instead would pass on to children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-signals
		first := time.Now()
		if a.busy.Load() {
			a.spool.add(a.err, "rackhand: interrupted; stopping cleanly. Press Ctrl-C again to quit at once.\n")
		}
		cancel()
		for s := range signals {
			if s != syscall.SIGHUP && time.Since(first) > echoWindow {
				os.Exit(int(exitInterrupted))
			}
		}
	}()
	return ctx
}
