package ssh

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

// channel is a session on the kept connection, whose shell is waiting for its line.
type channel struct {
	ssh.Channel
	events  chan event // closed when the session is over
	done    chan struct{}
	release func()
}

// event is a piece of output, or the shell's exit.
type event struct {
	data   []byte
	stderr bool
	exited bool
	status int
}

// open starts a shell. Nothing runs until it is sent a line, so a failure here is safe to try again.
func (h *Host) open(ctx context.Context, slots chan struct{}) (*channel, error) {
	if err := h.acquireSlot(ctx, slots); err != nil {
		return nil, err
	}
	deadline := time.Now().Add(h.node.Timeouts.SSH)
	for attempt := 0; ; attempt++ {
		ch, err := h.openOnce(ctx)
		if err == nil {
			release := ch.release
			ch.release = func() { release(); <-slots }
			return ch, nil
		}
		// sshd frees a session a moment after it closes, and may allow fewer than ten.
		if _, full := errors.AsType[*ssh.OpenChannelError](err); !full || time.Now().After(deadline) ||
			!pause(ctx, attempt) {
			<-slots
			return nil, err
		}
	}
}

func (h *Host) openOnce(ctx context.Context) (*channel, error) {
	var mu sync.Mutex
	started, refused := map[*conn]*channel{}, map[*conn]error{}
	c, err := h.use(ctx, func(c *conn, _ bool) error {
		ch, err := startShell(c)
		mu.Lock()
		defer mu.Unlock()
		_, full := errors.AsType[*ssh.OpenChannelError](err)
		switch {
		case full, errors.Is(err, errNoCommands):
			refused[c] = err
		case err != nil:
			return err
		case started == nil: // nobody is waiting any more
			ch.close()
		default:
			started[c] = ch
		}
		return nil
	})
	mu.Lock()
	defer mu.Unlock()
	for on, ch := range started {
		if on != c {
			ch.close()
		}
	}
	ch := started[c]
	started = nil
	if err != nil {
		return nil, err
	}
	if ch == nil {
		h.pool.release(c)
		return nil, fault.Errorf(fault.Transient, "SSH at %s refused a session: %w", h.to().address, refused[c])
	}
	ch.release = func() { h.pool.release(c) }
	return ch, nil
}

var errNoCommands = errors.New("it runs no commands for this user")

func startShell(c *conn) (*channel, error) {
	raw, requests, err := c.OpenChannel("session", nil)
	if err != nil {
		return nil, err
	}
	ch := &channel{Channel: raw, events: make(chan event, 8), done: make(chan struct{}), release: func() {}}
	go ch.listen(requests)
	ok, err := raw.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{commandLine}))
	if err == nil && !ok {
		err = errNoCommands
	}
	if err != nil {
		ch.close()
		return nil, err
	}
	return ch, nil
}

func (ch *channel) listen(requests <-chan *ssh.Request) {
	var readers sync.WaitGroup
	readers.Go(func() { ch.read(ch.Channel, false) })
	readers.Go(func() { ch.read(ch.Stderr(), true) })
	for request := range requests {
		var exit struct{ Status uint32 }
		switch {
		case request.Type == "exit-status" && ssh.Unmarshal(request.Payload, &exit) == nil:
			readers.Go(func() { ch.send(event{exited: true, status: int(exit.Status)}) })
		case request.Type == "exit-signal":
			readers.Go(func() { ch.send(event{exited: true, status: signalStatus(request.Payload)}) })
		}
		_ = request.Reply(false, nil)
	}
	readers.Wait()
	close(ch.events)
}

// signalStatus is the status that sh gives a command which a signal killed.
func signalStatus(payload []byte) int {
	var exit struct {
		Signal string
		Rest   []byte `ssh:"rest"`
	}
	numbers := map[string]int{"HUP": 1, "INT": 2, "QUIT": 3, "ABRT": 6, "KILL": 9, "SEGV": 11, "PIPE": 13, "TERM": 15}
	if ssh.Unmarshal(payload, &exit) != nil || numbers[exit.Signal] == 0 {
		return 255
	}
	return 128 + numbers[exit.Signal]
}

func (ch *channel) read(r io.Reader, stderr bool) {
	buffer := make([]byte, 8<<10)
	for {
		n, err := r.Read(buffer)
		if n > 0 {
			ch.send(event{data: append([]byte(nil), buffer[:n]...), stderr: stderr})
		}
		if err != nil {
			return
		}
	}
}

func (ch *channel) send(e event) {
	select {
	case ch.events <- e:
	case <-ch.done:
	}
}

func (ch *channel) close() {
	close(ch.done)
	go ch.Close() // blocks while a dead connection's buffers are full
	ch.release()
}
