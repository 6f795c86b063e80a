package host

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"
)

// Unit is a service. It runs until ctx ends or it fails; after a failure it is restarted a few times.
type Unit func(ctx context.Context, h *Host) error

const (
	wantsDir     = "/etc/systemd/system/multi-user.target.wants"
	restartDelay = 200 * time.Millisecond
	startLimit   = 5 // failures, each within ten seconds of its start
)

// unitState is a unit's state in systemd's words.
type unitState struct{ active, sub, result string }

var (
	stopped    = unitState{"inactive", "dead", "success"}
	running    = unitState{"active", "running", "success"}
	restarting = unitState{"activating", "auto-restart", "exit-code"}
	gaveUp     = unitState{"failed", "failed", "start-limit-hit"}
)

// service supervises a unit during one boot.
type service struct {
	system *system
	name   string
	run    Unit

	control sync.Mutex // held while starting or stopping
	cancel  context.CancelFunc
	done    chan struct{}

	mu       sync.Mutex
	state    unitState
	since    time.Duration // the uptime when it last became active
	restarts int
	failure  error
}

func (u *service) link() string { return "." + wantsDir + "/" + u.name + ".service" }

func (u *service) enabled() bool {
	_, err := u.system.root.Stat(u.link())
	return err == nil
}

func (u *service) enable(on bool) error {
	disk := u.system.root
	if !on {
		return disk.RemoveAll(u.link())
	}
	return errors.Join(disk.MkdirAll("."+wantsDir, os.ModePerm), disk.WriteFile(u.link(), nil, 0o644))
}

func (u *service) start() {
	u.control.Lock()
	defer u.control.Unlock()
	u.mu.Lock()
	idle := u.state == stopped || u.state == gaveUp
	if idle {
		u.restarts = 0
	}
	u.mu.Unlock()
	if !idle || u.system.ctx.Err() != nil {
		return
	}
	u.end()
	ctx, cancel := context.WithCancel(u.system.ctx)
	done := make(chan struct{})
	u.cancel, u.done = cancel, done
	u.launching()
	go func() {
		defer close(done)
		u.supervise(ctx)
	}()
}

func (u *service) stop() {
	u.control.Lock()
	defer u.control.Unlock()
	u.end()
}

func (u *service) end() {
	if u.cancel != nil {
		u.cancel()
		<-u.done
	}
}

var errCrash = errors.New("crashed (the crash-loop fault is on)")

// launching never shows a unit as active when it is about to crash.
func (u *service) launching() {
	if crash, _ := u.system.host.fault("crash-loop"); crash {
		u.set(restarting, errCrash)
	} else {
		u.set(running, nil)
	}
}

func (u *service) supervise(ctx context.Context) {
	for failures := 0; ; u.launching() {
		began := time.Now()
		err := u.once(ctx)
		if errors.Is(err, errCrash) || time.Since(began) > 10*time.Second {
			failures = 0
		}
		failures++
		if err == nil || ctx.Err() != nil {
			break
		}
		if failures == startLimit {
			u.set(gaveUp, err)
			return
		}
		u.set(restarting, err)
		if !sleep(ctx, restartDelay) {
			break
		}
		u.mu.Lock()
		u.restarts++
		u.mu.Unlock()
	}
	u.set(stopped, nil)
}

func (u *service) once(ctx context.Context) error {
	if crash, _ := u.system.host.fault("crash-loop"); crash {
		return errCrash
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		if u.system.await(ctx, "crash-loop", true) {
			cancel(errCrash)
		}
	}()
	err := u.run(ctx, u.system.host)
	if errors.Is(context.Cause(ctx), errCrash) {
		return errCrash
	}
	return err
}

func (u *service) set(state unitState, failure error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.state, u.failure = state, failure
	if state == running {
		u.since = u.system.uptime()
	}
}
