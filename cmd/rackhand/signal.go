package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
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
	go a.out.whenGone(leave)
	go a.err.whenGone(leave)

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
			a.spool.add(a.err, "rackhand: interrupted; stopping cleanly. Press Ctrl-C again to quit at once.\n")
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

// whenGone calls gone once the stream's far end has closed. No SIGHUP says so under ssh without a
// terminal, and a quiet watch would otherwise find out only in its next repair.
func (s *stream) whenGone(gone func()) {
	for fds := []unix.PollFd{{Fd: int32(s.file.Fd())}}; !s.lost(); { //nolint:gosec // 1 or 2
		_, _ = unix.Poll(fds, 1000)
		if fds[0].Revents&(unix.POLLHUP|unix.POLLERR) != 0 {
			break
		} else if fds[0].Revents != 0 { // macOS can't poll a terminal
			time.Sleep(time.Second)
		}
	}
	gone()
}

// lost reports whether a write has failed for want of a reader.
func (s *stream) lost() bool {
	err := s.failure()
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || s.terminal && errors.Is(err, syscall.EIO)
}
