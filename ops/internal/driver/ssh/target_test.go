package ssh

import (
	"context"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

const patience, tick = 30 * time.Second, 10 * time.Millisecond

// TestMain also serves as the client that a test kills.
func TestMain(m *testing.M) {
	os.Unsetenv("SSH_AUTH_SOCK")
	if file := os.Getenv("REMOTE_TEST_INVENTORY"); file != "" {
		inv, err := inventory.Load(file)
		if err == nil {
			err = NewPool(&dial.Direct{}).Host(inv.Nodes[0]).RunOnce(context.Background(),
				"orphan", Command{Script: gated("orphan")})
		}
		fmt.Println(err)
		os.Exit(1)
	}
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	os.Setenv("HOME", home)
	m.Run()
}

// target is a running SSH host of any make.
type target struct {
	inventory  string // a file whose first node is the host
	home       string
	powerCycle func()
	changeKey  func()
}

func (tg target) node(t *testing.T) *inventory.Node {
	inv, err := inventory.Load(tg.inventory)
	require.NoError(t, err)
	return inv.Nodes[0]
}

func (tg target) path(name string) string { return filepath.Join(tg.home, name) }

func (tg target) read(name string) string {
	data, _ := os.ReadFile(tg.path(name))
	return string(data)
}

func (tg target) await(t *testing.T, name, want string) {
	t.Helper()
	require.Eventually(t, func() bool { return tg.read(name) == want }, patience, tick, "%s should hold %q", name, want)
}

func (tg target) open(t *testing.T, gate string) {
	require.NoError(t, os.WriteFile(tg.path(gate+".go"), nil, 0o644))
}

// gated is a script that counts its runs in NAME.runs, and ends once its gate is opened.
func gated(name string) string {
	return strings.ReplaceAll("echo before; echo run >>NAME.runs; until [ -e NAME.go ]; do sleep 0.05; done; echo after", "NAME", name)
}

// cable is a dialer whose connections can be cut or made to go silent.
type cable struct {
	dial.Direct
	mu     sync.Mutex
	conns  []*strand
	resets int // how many dials to hang up on
}

type strand struct {
	net.Conn
	cable                *cable
	silent, deaf, closed bool
}

func (c *cable) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.resets > 0 {
		c.resets--
		near, far := net.Pipe()
		go func() { _, _ = far.Read(make([]byte, 256)); far.Close() }()
		return near, nil
	}
	conn, err := c.Direct.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s := &strand{Conn: conn, cable: c}
	c.conns = append(c.conns, s)
	return s, nil
}

func (s *strand) Write(p []byte) (int, error) {
	s.cable.mu.Lock()
	silent := s.silent
	s.cable.mu.Unlock()
	if silent {
		return len(p), nil
	}
	return s.Conn.Write(p)
}

func (s *strand) Read(p []byte) (int, error) {
	for {
		n, err := s.Conn.Read(p)
		s.cable.mu.Lock()
		deaf := s.deaf
		s.cable.mu.Unlock()
		if !deaf || err != nil {
			return n, err
		}
	}
}

func (s *strand) Close() error {
	s.cable.mu.Lock()
	defer s.cable.mu.Unlock()
	s.closed = true
	return s.Conn.Close()
}

func (c *cable) each(do func(*strand)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.conns {
		do(s)
	}
}

func (c *cable) cut()     { c.each(func(s *strand) { s.Conn.Close() }) }
func (c *cable) silence() { c.each(func(s *strand) { s.silent = true }) }

// deafen loses all that the host sends on the present connections.
func (c *cable) deafen() { c.each(func(s *strand) { s.deaf = true }) }

// unplug cuts the connections, and lets no new one through.
func (c *cable) unplug() {
	c.mu.Lock()
	c.resets = math.MaxInt
	c.mu.Unlock()
	c.cut()
}

func (c *cable) count() (dialled, open int) {
	c.each(func(s *strand) {
		dialled++
		if !s.closed {
			open++
		}
	})
	return dialled, open
}

func connect(t *testing.T, n *inventory.Node) (*Host, *cable) {
	c := &cable{}
	pool := NewPool(c)
	t.Cleanup(func() { pool.Close() })
	return pool.Host(n), c
}

// record collects a command's lines; those of standard error start with "!".
func record(lines *[]string) func(string, bool) {
	return func(line string, stderr bool) {
		if stderr {
			line = "!" + line
		}
		*lines = append(*lines, line)
	}
}

func inBackground(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return done
}
