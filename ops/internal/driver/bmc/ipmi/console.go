package ipmi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	// keepAlive is also how soon we learn of a takeover from a BMC that doesn't announce it.
	keepAlive = 5 * time.Second
	// backlog is how many packets may wait for a slow reader.
	backlog = 1024
)

// console is an open serial console. Its goroutine alone uses the session and the stream.
type console struct {
	name    string
	timeout time.Duration
	session *session
	stream  stream
	// named is set if the BMC reports which session owns the console, and has reported ours.
	named bool

	output chan []byte // closed once err is set
	err    error
	unread []byte

	writing sync.Mutex
	input   chan []byte
	taken   chan struct{}

	stop     context.CancelCauseFunc
	released chan struct{}
}

// startConsole takes over the controller's session.
func startConsole(c *controller, chunk int) *console {
	ctx, stop := context.WithCancelCause(c.open)
	con := &console{
		name: c.name, timeout: c.timeout, session: c.session, stream: stream{chunk: chunk},
		output: make(chan []byte, backlog), input: make(chan []byte), taken: make(chan struct{}, 1),
		stop: stop, released: make(chan struct{}),
	}
	go func() {
		defer close(con.released)
		con.err = con.relayPackets(ctx)
		close(con.output)
		con.release()
	}()
	return con
}

func (c *console) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		var open bool
		c.unread, open = <-c.output
		if !open {
			return 0, c.err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *console) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	select {
	case c.input <- slices.Clone(p):
	case <-c.released:
		return 0, c.err
	}
	select {
	case <-c.taken:
		return len(p), nil
	case <-c.released:
		return 0, c.err
	}
}

func (c *console) Close() error {
	c.stop(io.ErrClosedPipe)
	<-c.released
	return nil
}

// relayPackets moves packets until the console ends, and returns why it did.
func (c *console) relayPackets(ctx context.Context) error {
	s := c.session
	inbox, stop := s.transport.socket.listen(s.transport.addr)
	defer stop()
	quiet := min(keepAlive, c.timeout)
	ping, resend := time.NewTimer(0), time.NewTimer(s.transport.first)
	defer ping.Stop()
	defer resend.Stop()
	unanswered := time.Duration(0)
	send := func() {
		if packet := c.stream.packet(s.window.highest); packet != nil {
			s.send(payloadSerial, packet)
			resend.Reset(s.transport.first)
		}
	}
	for {
		select {
		case datagram := <-inbox:
			p, ok := parsePacket(datagram)
			if !ok {
				continue
			}
			payload, ok := s.receive(p)
			if !ok {
				continue
			}
			unanswered = 0
			if p.kind == payloadSerial {
				if c.accept(payload, p.sequence, send) {
					return c.lost()
				}
			} else if code, owner, ok := decodeReply(payload, serialOwner, s.serial); ok {
				if c.named && code == codeOK && !s.owns(owner) {
					return c.lost()
				}
				c.named = c.named || code == codeOK && s.owns(owner)
				ping.Reset(quiet)
			}
		case c.stream.unsent = <-c.idleInput():
			send()
		case <-resend.C:
			send()
		case <-ping.C:
			if unanswered >= 2*c.timeout {
				return fault.Errorf(fault.Transient, "BMC %s stopped answering", c.name)
			}
			s.send(payloadCommand, s.nextRequest(serialOwner, []byte{payloadSerial, firstInstance}))
			unanswered += s.transport.longest
			ping.Reset(s.transport.longest)
		case <-s.transport.socket.broken:
			return fault.Errorf(fault.Transient, "BMC %s can't be reached any more: %w", c.name, s.transport.socket.err)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// idleInput is nil while a write is under way.
func (c *console) idleInput() <-chan []byte {
	if len(c.stream.unsent) > 0 {
		return nil
	}
	return c.input
}

// accept acts on a packet of the stream, and reports whether it is the last.
func (c *console) accept(payload []byte, at uint32, send func()) (closing bool) {
	a := c.stream.receive(payload, at, len(c.output) < cap(c.output))
	if len(a.data) > 0 {
		c.output <- a.data
	}
	if a.ack != nil {
		c.session.send(payloadSerial, a.ack)
	}
	switch {
	case a.settled && len(c.stream.unsent) == 0:
		c.taken <- struct{}{}
	case a.settled && !a.stalled:
		send()
	}
	return a.closing
}

func (c *console) lost() error {
	return fault.As(fault.Transient, fmt.Errorf("BMC %s: %w", c.name, bmc.ErrTaken))
}

// release deactivates the console only while our session owns it, because the command would also disconnect another
// user. It is not retried, since closing the session should free the console too.
func (c *console) release() {
	s := c.session
	s.transport.first, s.transport.longest, s.transport.minWait = closeTimeout/8, closeTimeout/8, 0
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	ours := !errors.Is(c.err, bmc.ErrTaken)
	if ours && c.named {
		_, owner, _ := s.ask(ctx, 2, serialOwner, []byte{payloadSerial, firstInstance})
		ours = s.owns(owner)
	}
	if ours {
		_, _, _ = s.ask(ctx, 1, closeSerial, []byte{payloadSerial, firstInstance, 0, 0, 0, 0})
	}
	if ctx.Err() != nil {
		s.abandon()
		return
	}
	s.close(ctx)
}
