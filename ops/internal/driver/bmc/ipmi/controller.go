package ipmi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	defaultPort = 623
	// keptTries is how many unanswered requests it takes to conclude that the BMC has dropped a reused session.
	keptTries = 4
)

var errTimeout = errors.New("timed out")

// controller is one BMC. It has no goroutine: each call does its own sending and waiting.
type controller struct {
	open    context.Context // the network's
	port    *port
	node    *inventory.Node
	config  inventory.BMC
	uefi    bool
	timeout time.Duration

	name    string // for messages
	host    string
	udpPort uint16
	invalid error // why the address can't be used

	guard   loginGuard
	gate    bmc.Gate
	monitor monitor
	hint    redfishHint
	waiting atomic.Int32 // calls that want the queue

	spare atomic.Pointer[console] // see bmc.Spare

	// queue lets in one call at a time, and guards the fields below it.
	queue   chan struct{}
	suites  []*suite // the one that last worked is first
	session *session
	kept    bool // the session is from an earlier call
	// otherPasswords are those that the BMC may have instead, during a change. accepted is that of the last login.
	otherPasswords [][]byte
	accepted       []byte
}

func newController(open context.Context, p *port, node *inventory.Node) *controller {
	c := &controller{
		node: node, gate: bmc.OpenGate{},
		open: open, port: p, config: *node.BMC, uefi: node.Firmware == inventory.UEFI, timeout: node.Timeouts.BMC,
		queue: make(chan struct{}, 1), suites: []*suite{suite17, suite3},
		monitor: monitor{readingLock: make(chan struct{}, 1)},
	}
	switch c.config.Cipher {
	case suite17.id:
		c.suites = []*suite{suite17}
	case suite3.id:
		c.suites = []*suite{suite3}
	}
	if !c.parseAddress() {
		c.invalid = fault.Errorf(fault.Permanent, "BMC address %q is not of the form ipmi://host:port",
			c.config.Address)
	}
	return c
}

func (c *controller) parseAddress() bool {
	u, err := url.Parse(c.config.Address)
	if err != nil || u.Scheme != "ipmi" || u.Hostname() == "" {
		return false
	}
	c.name, c.host, c.udpPort = u.Hostname(), u.Hostname(), defaultPort
	if u.Port() == "" {
		return true
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	c.udpPort = uint16(port)
	if port != defaultPort {
		c.name = u.Host
	}
	return err == nil && port != 0
}

// ResetAuth allows one more login after a rejection, and ends any back-off.
func (c *controller) ResetAuth() { c.guard.reset() }

// call runs work when its turn comes. The time-out covers the wait as well.
func (c *controller) call(ctx context.Context, work func(context.Context) error) error {
	if c.invalid != nil {
		return c.invalid
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.open, func() { cancel(errClosed) })()
	// Reading a secret for the first time may prompt the operator, so it doesn't count against the BMC's time-out.
	if _, err := c.password(ctx); err != nil {
		return err
	}
	if _, err := c.bmcKey(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithTimeoutCause(ctx, c.timeout, errTimeout)
	defer stop()
	c.waiting.Add(1)
	select {
	case c.queue <- struct{}{}:
		c.waiting.Add(-1)
		defer func() { <-c.queue }()
	case <-ctx.Done():
		c.waiting.Add(-1)
		return c.unreachable(context.Cause(ctx))
	}
	if c.open.Err() != nil {
		return c.unreachable(errClosed)
	}
	if err := c.guard.check(); err != nil {
		if !c.gate.Changed(ctx) {
			return err
		}
		c.guard.reset()
	}
	if c.session != nil && !c.session.usable() {
		c.dropSession()
	}
	c.kept = c.session != nil
	return work(ctx)
}

func (c *controller) dropSession() {
	c.session.abandon()
	c.session, c.kept = nil, false
}

// do carries out a command within a call, logging in as needed. A refusal wraps its completion.
func (c *controller) do(ctx context.Context, cmd command, data ...byte) ([]byte, error) {
	var busy completion
	for waits := 0; ; {
		if err := c.ensureSession(ctx, cmd.privileged); err != nil {
			return nil, err
		}
		tries := 0
		if c.kept && !cmd.once {
			tries = keptTries
		}
		s := c.session
		before := s.sequence
		code, reply, err := s.ask(ctx, tries, cmd, data)
		if errors.Is(err, errSilent) || errors.Is(err, errTimeout) && s.sequence-before >= keptTries {
			c.dropSession()
		}
		switch {
		case cmd.once && (err != nil && s.sequence != before || code == codeTimeout):
			// The fault is permanent, so that no caller repeats the command automatically.
			return nil, fault.Errorf(fault.Permanent,
				"BMC %s was told to %s but didn't confirm it; the outcome is unknown, "+
					"and the command was not repeated. Look at the machine before trying again", c.name, cmd.purpose)
		case errors.Is(err, errSilent):
		case errors.Is(err, errTimeout) && busy != codeOK:
			return nil, c.stayedBusy(cmd, busy)
		case err != nil:
			return nil, c.unreachable(err)
		case code == codeOK:
			return reply, nil
		case code.busy() || cmd == readFRU && code == codeFRUBusy:
			busy = code
			if !pause(ctx, waits) {
				return nil, c.stayedBusy(cmd, busy)
			}
			waits++
		case code == codeNoPrivilege && !cmd.privileged && cmd != setPrivilege:
			cmd.privileged = true // this BMC asks more than the standard does
		default:
			return nil, fault.Errorf(fault.Permanent, "BMC %s refused to %s: %w", c.name, cmd.purpose, code)
		}
	}
}

// ensureSession logs in if there is no session. It raises the privilege level only when needed, which saves a round
// trip when reading the power.
func (c *controller) ensureSession(ctx context.Context, privileged bool) error {
	if c.session == nil {
		if err := c.logIn(ctx); err != nil {
			return err
		}
	}
	if !privileged || c.session.raised {
		return nil
	}
	_, err := c.do(ctx, setPrivilege, c.privilege())
	if refused(err) {
		// Only the text is kept, since this refusal is not of the command that was asked for.
		return fault.Errorf(fault.Permanent, "%s. Fix bmc.privilege or the rights of user %q",
			err.Error(), c.config.User)
	}
	if err == nil {
		c.session.raised = true
	}
	return err
}

// refused reports whether the BMC answered a command with a firm no.
func refused(err error) bool {
	return errors.As(err, new(completion))
}

// notSupported reports whether the BMC said that the requested data doesn't exist, as opposed to failing to read it.
func notSupported(err error) bool {
	code, ok := errors.AsType[completion](err)
	return ok && !code.failed()
}

func (c *controller) stayedBusy(cmd command, code completion) error {
	return fault.Errorf(fault.Transient, "BMC %s was too busy to %s: %s", c.name, cmd.purpose, code.Error())
}

func (c *controller) unreachable(err error) error {
	switch {
	case errors.Is(err, errTimeout) && c.hint.applies():
		host := strings.TrimSuffix(net.JoinHostPort(c.host, ""), ":")
		return fault.Errorf(fault.Transient,
			"BMC %s doesn't answer IPMI, but does answer Redfish. Give it the address redfish://%s, or switch IPMI over LAN on",
			c.name, host)
	case errors.Is(err, errTimeout):
		return fault.Errorf(fault.Transient,
			"BMC %s didn't answer within %s (timeouts.bmc). Check its address, and that IPMI over LAN is on",
			c.name, c.timeout)
	case errors.Is(err, errClosed):
		return fmt.Errorf("BMC %s: %w", c.name, err)
	}
	return fault.Errorf(fault.Transient, "BMC %s can't be reached: %w", c.name, err)
}

func (c *controller) logOut(ctx context.Context) {
	select {
	case c.queue <- struct{}{}:
		defer func() { <-c.queue }()
	case <-ctx.Done():
		return
	}
	switch {
	case c.session == nil:
	case c.session.usable():
		c.session.close(ctx)
	default:
		c.session.abandon()
	}
	c.session = nil
}
