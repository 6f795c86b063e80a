package pool_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/builtin"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const patience, tick = 30 * time.Second, 10 * time.Millisecond

// One address is a prefix of another, to catch matching by text.
var (
	web1 = pool.Server{Name: "web1", Address: "127.77.0.1"}
	web2 = pool.Server{Name: "web2", Address: "127.77.0.11"}
	web6 = pool.Server{Name: "web6", Address: "::1"}
)

func TestMain(m *testing.M) {
	os.Unsetenv("SSH_AUTH_SOCK")
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	os.Setenv("HOME", home)
	m.Run()
}

// site is where pools live: this machine, or a node.
type site struct {
	dir string // where relative paths start, as the test sees it
	// open returns a new driver, as a new process would have, for a pool "api" with these keys.
	open func(keys string, args ...any) pool.Driver
}

func here(t *testing.T) site {
	dir := t.TempDir()
	return site{dir, func(keys string, args ...any) pool.Driver { return load(t, dir, "", fmt.Sprintf(keys, args...)) }}
}

func load(t *testing.T, dir, moreNodes, keys string) pool.Driver {
	text := "version: 1\nnodes:\n" + moreNodes
	for _, s := range []pool.Server{web1, web2, web6} {
		text += fmt.Sprintf("  - {name: %s, address: %q, pools: [api]}\n", s.Name, s.Address)
	}
	inv, err := inventory.Parse(filepath.Join(dir, "rack.yaml"), []byte(text+"pools:\n  api: {"+keys+"}\n"))
	require.NoError(t, err)
	return drive(t, inv, inv.Pools["api"])
}

func drive(t *testing.T, inv *inventory.Inventory, p *inventory.Pool) pool.Driver {
	sshPool := ssh.NewPool(&dial.Direct{})
	t.Cleanup(func() { sshPool.Close() })
	return builtin.New(inv, p, &dial.Direct{}, sshPool)
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) write(t *testing.T, name, text string) {
	require.NoError(t, os.WriteFile(s.path(name), []byte(text), 0o644))
}

func (s site) read(name string) string {
	text, _ := os.ReadFile(s.path(name))
	return string(text)
}

// in lists the addresses that get traffic.
func in(t *testing.T, d pool.Driver) []string {
	t.Helper()
	entries, err := d.List(t.Context())
	require.NoError(t, err)
	var addresses []string
	for _, e := range entries {
		if e.In {
			addresses = append(addresses, e.Address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

func listError(t *testing.T, d pool.Driver) error {
	_, err := d.List(t.Context())
	return err
}

func fails(t *testing.T, err error, kind fault.Kind, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	assert.ErrorContains(t, err, "pool api")
	assert.Equal(t, kind, fault.KindOf(err), err)
}

func quiet(string) {}

// firstWait interrupts Settle as soon as it says what it waits for.
func firstWait(t *testing.T, d pool.Driver, s pool.Server) (said string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	fails(t, d.Settle(ctx, s, func(text string) { said = text; cancel() }), fault.Transient, "interrupted")
	return said
}
