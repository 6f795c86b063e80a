package host

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	sigKill = 9
	sigTerm = 15

	maxProcesses = 1000
)

// process is a simulated process. A goroutine can't be killed, so one whose process has ended
// may linger, but it can start no program and open no file.
type process struct {
	pid     int
	name    string
	start   int64 // in clock ticks since boot
	parent  int
	group   atomic.Int64
	session atomic.Int64
	// environ is the environment that its program was started with.
	environ atomic.Pointer[string]
	// simple marks a background command that a real shell would exec, so that $! is the program's own ID.
	simple atomic.Bool

	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	status int // set before done closes

	jobs sync.Map // of its background processes, by ID, until they are waited for
}

type processTable struct {
	mu    sync.Mutex
	last  int
	alive map[int]*process
}

// fork starts a process in its parent's group, or with no parent in a group of its own.
func (s *system) fork(parent *process, name string) (*process, error) {
	t := &s.processes
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.ctx.Err() != nil || parent != nil && t.alive[parent.pid] == nil {
		return nil, errKilled
	}
	if len(t.alive) >= maxProcesses {
		return nil, errors.New("cannot fork: too many processes")
	}
	if t.alive == nil {
		t.alive, t.last = map[int]*process{}, 300
	}
	t.last++
	p := &process{pid: t.last, name: name, start: s.uptime().Milliseconds() / 10, done: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancel(s.ctx)
	p.group.Store(int64(p.pid))
	p.session.Store(int64(p.pid))
	p.environ.Store(new(""))
	if parent != nil {
		p.parent = parent.pid
		p.session.Store(parent.session.Load())
		p.environ.Store(parent.environ.Load())
		p.group.Store(parent.group.Load())
	}
	t.alive[p.pid] = p
	return p, nil
}

var errKilled = errors.New("killed")

func (t *processTable) find(pid int) *process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.alive[pid]
}

func (t *processTable) list() []*process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedFunc(maps.Values(t.alive), func(a, b *process) int { return a.pid - b.pid })
}

func (t *processTable) exit(p *process, status int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exitLocked(p, status)
}

func (t *processTable) exitLocked(p *process, status int) {
	if t.alive[p.pid] != nil {
		delete(t.alive, p.pid)
		p.status = status
		p.cancel()
		close(p.done)
	}
}

// kill ends the processes that match, all at once, and reports whether there were any.
// Signal 0 only looks; no other can be caught.
func (t *processTable) kill(match func(*process) bool, signal int) (found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.alive {
		if match(p) {
			found = true
			if signal != 0 {
				t.exitLocked(p, 128+signal)
			}
		}
	}
	return found
}
