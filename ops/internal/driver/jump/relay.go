package jump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"path"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/relay"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// relayRetryDelay is how long a failed start is remembered, so that a hundred BMCs don't each try again.
const relayRetryDelay = 5 * time.Second

// relayRun is one start of the relay. The other fields may be read once settled is closed.
type relayRun struct {
	settled chan struct{}
	at      time.Time
	client  *relay.Client
	err     error
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (r *relayRun) over() bool {
	return r == nil || closed(r.settled) &&
		(r.err != nil && time.Since(r.at) > relayRetryDelay || r.err == nil && closed(r.client.Ended()))
}

// ListenPacket opens a UDP socket on the jump host. It breaks when the link does.
func (l *Link) ListenPacket(ctx context.Context) (net.PacketConn, error) {
	client, err := l.relay(ctx)
	if err != nil {
		return nil, err
	}
	if client == nil {
		return new(dial.Direct).ListenPacket(ctx)
	}
	return client.Socket(), nil
}

// Lookup resolves a name on the jump host.
func (l *Link) Lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	client, err := l.relay(ctx)
	if err != nil {
		return nil, err
	}
	if client == nil {
		return dial.Lookup(ctx, &dial.Direct{}, host)
	}
	addrs, err := client.Lookup(ctx, host)
	return addrs, fault.As(fault.Transient, err)
}

// relay returns the one relay that all sockets share, since sshd allows a connection only ten sessions.
// It is nil if the jump host is this machine.
func (l *Link) relay(ctx context.Context) (*relay.Client, error) {
	c, _, err := l.await(ctx, Patience)
	if c == nil {
		return nil, err
	}
	c.relayMu.Lock()
	if c.relay.over() {
		run := &relayRun{settled: make(chan struct{})}
		c.relay = run
		go func() {
			defer close(run.settled)
			run.client, run.err = startRelay(c, l.relayPath, forIPMI, relay.Connect)
			run.at = time.Now()
		}()
	}
	run := c.relay
	c.relayMu.Unlock()
	select {
	case <-run.settled:
		return run.client, run.err
	case <-ctx.Done():
		return nil, fault.Errorf(fault.Transient, "the relay on jump host %s has not started yet", l.name)
	}
}

func (c *chain) stopRelay() {
	c.relayMu.Lock()
	defer c.relayMu.Unlock()
	if run := c.relay; run != nil && closed(run.settled) && run.err == nil {
		run.client.Close()
	}
}

// Listen returns a listener on the jump host, which closes when the link breaks. Without a jump host, it is on this
// machine. Each takes one of the connection's sessions.
func (l *Link) Listen(ctx context.Context) (relay.Listener, error) {
	if l == nil {
		return relay.Listen(), nil
	}
	c, _, err := l.await(ctx, Patience)
	if err != nil {
		return nil, err
	}
	if c == nil {
		return relay.Listen(), nil
	}
	listener, err := startRelay(c, l.relayPath, forMedia, relay.ConnectInbound)
	if err != nil {
		return nil, err
	}
	return listener, nil
}

// A relayUse is what a relay carries, and the arguments that start it for that.
type relayUse struct{ carries, args string }

var forIPMI, forMedia = relayUse{"IPMI", "relay"}, relayUse{"virtual media", "relay --listen"}

// nearEnd is this machine's end of either kind of relay.
type nearEnd interface{ Ended() <-chan struct{} }

func startRelay[T nearEnd](
	c *chain, program string, use relayUse, connect func(io.Reader, io.WriteCloser) (T, error),
) (none T, _ error) {
	command := "rackhand " + use.args
	if program != "" {
		if !path.IsAbs(program) {
			program = "./" + program
		}
		command = "'" + strings.ReplaceAll(program, "'", `'\''`) + "' " + use.args
	}
	session, err := c.last().NewSession()
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
		return none, fmt.Errorf("jump host %s runs no commands for this user, and %s needs it to run: %s",
			c.name, use.carries, command)
	} else if err != nil {
		return none, fault.Errorf(fault.Transient, "jump host %s: %w", c.name, errBroken)
	}
	// These fail only once the command has started.
	in, _ := session.StdoutPipe()
	out, _ := session.StdinPipe()
	complaints, _ := session.StderrPipe()
	said := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(complaints, 4<<10))
		_, _ = io.Copy(io.Discard, complaints)
		said <- strings.TrimSpace(string(text))
	}()
	silence := time.AfterFunc(loginTimeout, func() { session.Close() })
	defer silence.Stop()
	var client T
	err = session.Start(command)
	if err == nil {
		client, err = connect(in, out)
		if err == nil {
			go func() { <-client.Ended(); session.Close() }()
			return client, nil
		}
	}
	defer session.Close()
	if version, ok := errors.AsType[relay.VersionError](err); ok && version > relay.Version {
		return none, fmt.Errorf("rackhand on jump host %s is too new to relay %s for this one; upgrade rackhand here",
			c.name, use.carries)
	} else if ok {
		return none, c.tooOld(use)
	}
	if !errors.Is(err, relay.ErrNoHello) {
		return none, fault.Errorf(fault.Transient, "jump host %s did not run %s: %w", c.name, command, err)
	}
	return none, c.whyNoRelay(use, command, cmp.Or(program, "on its PATH"), session.Wait(), <-said)
}

func (c *chain) tooOld(use relayUse) error {
	return fmt.Errorf("rackhand on jump host %s is too old to relay %s; upgrade it there", c.name, use.carries)
}

func (c *chain) whyNoRelay(use relayUse, command, place string, end error, said string) error {
	exit, exited := errors.AsType[*ssh.ExitError](end)
	switch {
	case end != nil && (!exited || exit.ExitStatus() > 128):
		return fault.Errorf(fault.Transient, "jump host %s: no answer from %s", c.name, command)
	case strings.Contains(said, `unknown command "relay"`), strings.Contains(said, "unknown flag"):
		return c.tooOld(use)
	case exited && exit.ExitStatus() == 127, strings.Contains(said, "Command not found"): // the latter is csh
		return fmt.Errorf("rackhand is not installed on jump host %s (%s), and %s goes through it; "+
			"install it there, or set jump.relay to its path", c.name, place, use.carries)
	}
	last := cmp.Or(fleet.Clean(said[strings.LastIndexByte(said, '\n')+1:]), "it gave no reason")
	return fmt.Errorf("jump host %s can't relay %s, since %s ended at once: %s", c.name, use.carries, command, last)
}
