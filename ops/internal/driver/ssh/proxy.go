package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/sshconfig"
)

// A Proxy is the way through the hops of a ProxyJump.
type Proxy interface {
	// Ready logs in to the hops, if need be.
	Ready(ctx context.Context) error
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	// Trust pins the key of the hop that shows that fingerprint, and returns the hop's name.
	Trust(ctx context.Context, fingerprint string) (string, error)
	// ResetAuth allows another login after a refused one.
	ResetAuth()
}

// UseProxies lets nodes with ssh.config take ProxyJump and ProxyCommand from OpenSSH's configuration.
// Call it before any other method.
func (p *Pool) UseProxies(jump func(hops string) Proxy) { p.proxyJump = jump }

// Proxy returns the way through the host's ProxyJump, or nil if it has none.
func (h *Host) Proxy() Proxy {
	if hops := h.to().ProxyJump; hops != "" && h.gate == nil {
		return h.pool.proxyJump(hops)
	}
	return nil
}

func (h *Host) dial(ctx context.Context) (net.Conn, error) {
	if command := h.to().ProxyCommand; command != "" {
		return startProxyCommand(command)
	}
	if proxy := h.Proxy(); proxy != nil {
		return proxy.DialContext(ctx, "tcp", h.to().address)
	}
	return h.pool.dialer.DialContext(ctx, "tcp", h.to().address)
}

// commandConn is a connection through a command's standard input and output.
type commandConn struct {
	net.Conn
	failure func() error // waits for the command's end
}

func startProxyCommand(command string) (net.Conn, error) {
	near, far := net.Pipe()
	var said lastWords
	cmd := exec.Command(sshconfig.Shell(), "-c", "exec "+command)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = far, &said, time.Second
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("ProxyCommand: %w", err)
	}
	failure := sync.OnceValue(func() error {
		defer far.Close()
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("its ProxyCommand failed: %s", cmp.Or(said.line(), err.Error()))
		}
		return nil
	})
	go func() { _ = failure() }() // Read reports it
	go func() {
		if _, err := io.Copy(input, far); err != nil {
			_, _ = io.Copy(io.Discard, far) // it has ended, and Read has yet to say why
		}
		input.Close()
		_ = cmd.Process.Kill() // it may have ended by itself
	}()
	return commandConn{near, failure}, nil
}

func (c commandConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		err = cmp.Or(c.failure(), err)
	}
	return n, err
}

func (c commandConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		err = cmp.Or(c.failure(), err)
	}
	return n, err
}

// lastWords keeps the end of what a command prints.
type lastWords struct{ text []byte }

func (w *lastWords) Write(p []byte) (int, error) {
	w.text = append(w.text, p...)
	w.text = w.text[max(0, len(w.text)-4096):]
	return len(p), nil
}

func (w *lastWords) line() string {
	text := strings.TrimSpace(string(w.text))
	return fleet.Clean(text[strings.LastIndexByte(text, '\n')+1:])
}
