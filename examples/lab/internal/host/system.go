package host

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing/fstest"
	"time"

	"golang.org/x/crypto/ssh"
)

const home = "/root"

// system is one boot of a host, from power-on to power-off.
type system struct {
	host    *Host
	ctx     context.Context
	cut     context.CancelFunc
	tasks   sync.WaitGroup
	bootID  string
	started time.Time
	booted  chan struct{}

	// These are settled before anything runs.
	root       *os.Root
	authorized []ssh.PublicKey
	hardware   fstest.MapFS    // /dev and /sys, without the leading slash
	devices    map[string]Disk // by path

	processes processTable
	sshd      sshd
	units     map[string]*service

	port      *terminal // the serial one
	prompting atomic.Bool
	terminals sync.Map // by their shells' process groups
}

// newSystem is called with h.mu held.
func newSystem(h *Host) *system {
	var id [16]byte
	rand.Read(id[:])
	s := &system{
		host:    h,
		bootID:  fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		started: time.Now(),
		booted:  make(chan struct{}),
		units:   map[string]*service{},
		port:    newTerminal(h.config.Console),
	}
	s.ctx, s.cut = context.WithCancel(context.Background())
	s.sshd.system, s.root = s, h.root
	s.findHardware(h.boots)
	h.boots++
	for name, unit := range h.config.Units {
		s.units[name] = &service{system: s, name: name, run: unit, state: stopped}
	}
	return s
}

func (s *system) boot() {
	defer close(s.booted)
	fmt.Fprintf(s.port,
		"\x1b[2J\x1b[1;1H\x1b[1mrackhand-lab firmware\x1b[0m\x1b[2;1HSerial number %s\nTesting memory...\n",
		s.host.config.Serial)
	if !sleep(s.ctx, s.host.config.BootTime) || !s.await(s.ctx, "no-boot", false) {
		return
	}
	if err := s.load(); err != nil {
		if s.ctx.Err() == nil {
			fmt.Fprintf(s.port, "Boot failed: %v\n", err)
		}
		return // as a real one does, it hangs with the power on
	}
	fmt.Fprintln(s.port, "Linux is starting")
	for _, unit := range s.units {
		if unit.enabled() {
			unit.start()
		}
	}
	s.sshd.start()
	fmt.Fprintln(s.port, "[  \x1b[32mOK\x1b[0m  ] Started the SSH server")
	go s.getty()
}

func (s *system) halt() {
	s.cut()
	s.sshd.restart()
	s.processes.kill(func(*process) bool { return true }, sigKill)
	s.tasks.Wait()
	for _, unit := range s.units {
		unit.stop()
	}
}

// shutDown ends this boot after a moment, in which the command that asked for it can finish.
func (s *system) shutDown(reboot bool) {
	go func() {
		if !sleep(s.ctx, 300*time.Millisecond) {
			return
		}
		h := s.host
		h.power.Lock()
		defer h.power.Unlock()
		switch {
		case h.running() != s:
		case reboot: // the power stays on throughout
			s.halt()
			h.mu.Lock()
			defer h.mu.Unlock()
			h.system = newSystem(h)
			h.system.tasks.Go(h.system.boot)
		default:
			h.off()
		}
	}()
}

// await waits until a fault is as wanted. It reports false if ctx ends first.
func (s *system) await(ctx context.Context, fault string, want bool) bool {
	for {
		on, changed := s.host.fault(fault)
		if on == want {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (s *system) uptime() time.Duration { return time.Since(s.started) }

func (s *system) memory() int64 {
	if low, _ := s.host.fault("low-memory"); low {
		return 128 << 20
	}
	return s.host.config.Memory
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
