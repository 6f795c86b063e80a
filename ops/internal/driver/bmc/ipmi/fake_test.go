package ipmi

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	core "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/hal/mock"
	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/server"
	"github.com/bougou/go-ipmi/pkg/types"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("BMC_PASSWORD", "secret"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

const (
	// patient is so long that a loaded machine brings no time-out, and seldom a repeat.
	patient = 20 * time.Second
	brief   = time.Second
)

func testNode(t testing.TB, address, user, password string, timeout time.Duration) *inventory.Node {
	t.Helper()
	if password != os.Getenv("BMC_PASSWORD") {
		t.Setenv("BMC_PASSWORD", password)
	}
	text := fmt.Sprintf("nodes:\n  - name: n1\n    bmc: {address: %q, user: %q, password: {env: BMC_PASSWORD}}\n", address, user)
	inv, err := inventory.Parse(filepath.Join(t.TempDir(), "rack.yaml"), []byte(text))
	require.NoError(t, err)
	node := inv.Nodes[0]
	node.Timeouts.BMC, node.Firmware = timeout, inventory.UEFI
	return node
}

func testNetwork(t testing.TB) *Network {
	n := NewNetwork(&dial.Direct{})
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	return n
}

// fake is go-ipmi's server, with hooks on its wire and its commands. It carries out every repeat.
type fake struct {
	net.PacketConn
	core *core.BMC

	mu       sync.Mutex
	hooks    hooks
	packets  [][]byte
	commands []string // as "netFn code data", in hexadecimal
}

// hooks run one at a time.
type hooks struct {
	drop   func(request packet) bool
	reply  func(reply []byte) [][]byte
	answer func(command string) (code completion, data []byte, handled bool)
	delay  time.Duration // of each reply
}

func startFake(t testing.TB, h hooks) *fake {
	t.Helper()
	return serveFake(t, h, core.New(core.DeviceInfo{}, [16]byte{1}, mock.New()))
}

func serveFake(t testing.TB, h hooks, b *core.BMC) *fake {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	f := &fake{PacketConn: conn, hooks: h, core: b}
	require.NoError(t, f.core.Users.Upsert(2, func(u *core.User) error {
		u.Name, u.Enabled = "admin", true
		u.SetPassword([]byte("secret"))
		u.ChannelAccess = map[uint8]core.UserChannelAccess{1: {Enabled: true, MaxPrivilege: core.PrivilegeLevelAdministrator}}
		return nil
	}))
	registry := handlers.NewRegistry()
	registry.Use(f.intercept)
	handlers.RegisterAllHandlers(registry)
	srv := server.NewServer(f.core, f, server.WithHandlerRegistry(registry))
	go func() { _ = srv.Serve(context.Background()) }()
	t.Cleanup(func() { _ = srv.Close() })
	return f
}

// connect starts a fake and returns a controller for it.
func connect(t testing.TB, timeout time.Duration, h hooks) (*fake, *controller) {
	t.Helper()
	f := startFake(t, h)
	return f, testNetwork(t).Controller(testNode(t, f.LocalAddr().String(), "admin", "secret", timeout)).(*controller)
}

func (f *fake) intercept(next handlers.Handler) handlers.Handler {
	return handlers.HandlerFunc(func(ctx context.Context, h *handlers.HandlerContext, data []byte) ([]byte, types.CompletionCode, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		command := fmt.Sprintf("% x", append([]byte{byte(h.Command.NetFn), h.Command.ID}, data...))
		f.commands = append(f.commands, command)
		if f.hooks.answer != nil {
			if code, reply, handled := f.hooks.answer(command); handled {
				return reply, types.CompletionCode(code), nil
			}
		}
		// A command that ends a console writes to the wire.
		f.mu.Unlock()
		defer f.mu.Lock()
		return next.Handle(ctx, h, data)
	})
}

func (f *fake) ReadFrom(buf []byte) (int, net.Addr, error) {
	for {
		n, from, err := f.PacketConn.ReadFrom(buf)
		if err != nil {
			return n, from, err
		}
		p, _ := parsePacket(slices.Clone(buf[:n]))
		f.mu.Lock()
		f.packets = append(f.packets, p.raw)
		dropped := f.hooks.drop != nil && f.hooks.drop(p)
		f.mu.Unlock()
		if !dropped {
			return n, from, nil
		}
	}
}

func (f *fake) WriteTo(reply []byte, to net.Addr) (int, error) {
	f.mu.Lock()
	replies, delay := [][]byte{reply}, f.hooks.delay
	if f.hooks.reply != nil {
		replies = f.hooks.reply(reply)
	}
	f.mu.Unlock()
	time.Sleep(delay)
	for _, r := range replies {
		_, _ = f.PacketConn.WriteTo(r, to)
	}
	return len(reply), nil
}

func (f *fake) set(h hooks) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hooks = h
}

// received returns the payloads of one kind.
func (f *fake) received(kind byte) (payloads [][]byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, raw := range f.packets {
		if p, ok := parsePacket(raw); ok && p.kind == kind {
			payloads = append(payloads, p.payload)
		}
	}
	return payloads
}

// logins counts the handshakes that came as far as a challenge.
func (f *fake) logins() int {
	ids := map[uint32]bool{}
	for _, m := range f.received(payloadRAKP1) {
		ids[le.Uint32(m[4:])] = true
	}
	return len(ids)
}

func (f *fake) log() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.commands)
}

func (f *fake) count(command string) int {
	return len(slices.DeleteFunc(f.log(), func(c string) bool { return c != command }))
}

func kindOf(raw []byte) byte { return raw[5] & 0x3F }
