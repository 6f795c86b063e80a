package relay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	maxChatter = 64 << 10 // before the hello
	queueSize  = 8192
	flushTime  = time.Second
)

// ErrNoHello says that what is at the far end is no relay.
var ErrNoHello = errors.New("no hello from the relay")

// VersionError is the far end's version, where that is not Version.
type VersionError int

func (v VersionError) Error() string {
	return fmt.Sprintf("the relay speaks protocol %d, not %d", int(v), Version)
}

// Client is the near end.
type Client struct {
	queue chan []byte // nil ends the stream
	ended chan struct{}
	err   error // set before ended is closed

	mu      sync.Mutex
	lastID  uint32
	inboxes map[uint32]chan frame // of sockets and look-ups
}

// Connect waits for the far end's hello. To give up, end the stream.
func Connect(in io.Reader, out io.WriteCloser) (*Client, error) {
	reader := bufio.NewReaderSize(in, maxChatter)
	if err := readHello(reader); err != nil {
		return nil, err
	}
	c := &Client{queue: make(chan []byte, queueSize), ended: make(chan struct{}), inboxes: map[uint32]chan frame{}}
	go c.read(reader)
	go c.write(out)
	return c, nil
}

func readHello(r *bufio.Reader) error {
	for seen := 0; seen < maxChatter; {
		line, err := r.ReadSlice('\n')
		if err != nil {
			break
		}
		seen += len(line)
		digits, greets := strings.CutPrefix(string(line), greeting)
		switch version, err := strconv.Atoi(strings.TrimSpace(digits)); {
		case !greets || err != nil:
		case version != Version:
			return VersionError(version)
		default:
			return nil
		}
	}
	return ErrNoHello
}

func (c *Client) read(in io.Reader) {
	for {
		f, err := readFrame(in)
		if err != nil {
			c.err = fmt.Errorf("the relay on the jump host has ended: %w", err)
			close(c.ended)
			return
		}
		c.mu.Lock()
		select {
		case c.inboxes[f.id] <- f:
		default: // nobody is listening, or not fast enough
		}
		c.mu.Unlock()
	}
}

func (c *Client) write(out io.WriteCloser) {
	defer out.Close()
	buffered := bufio.NewWriter(out)
	defer buffered.Flush()
	for {
		select {
		case data := <-c.queue:
			if data == nil {
				return
			}
			if _, err := buffered.Write(data); err != nil || len(c.queue) == 0 && buffered.Flush() != nil {
				return
			}
		case <-c.ended:
			return
		}
	}
}

// offer never waits: when the stream is stuck, a datagram is lost, as on any network.
func (c *Client) offer(data []byte) {
	select {
	case c.queue <- data:
	default:
	}
}

// Ended is closed once the far end has gone.
func (c *Client) Ended() <-chan struct{} { return c.ended }

// Close gives what is queued a moment to leave, and ends the far end.
func (c *Client) Close() {
	c.offer(nil)
	select {
	case <-c.ended:
	case <-time.After(flushTime):
	}
}

func (c *Client) newInbox(size int) (uint32, chan frame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	c.inboxes[c.lastID] = make(chan frame, size)
	return c.lastID, c.inboxes[c.lastID]
}

func (c *Client) dropInbox(id uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.inboxes, id)
}

// Lookup returns a host's addresses, at least one, as the far end resolves them.
func (c *Client) Lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	id, inbox := c.newInbox(1)
	defer c.dropInbox(id)
	c.offer(frame{kind: question, id: id, data: []byte(host)}.encode())
	select {
	case f := <-inbox:
		var addrs []netip.Addr
		for word := range strings.FieldsSeq(string(f.data)) {
			if addr, err := netip.ParseAddr(word); err == nil {
				addrs = append(addrs, addr)
			}
		}
		if f.kind != answer || len(addrs) == 0 {
			return nil, &net.DNSError{Name: host, Server: "the jump host", Err: string(f.data)}
		}
		return addrs, nil
	case <-c.ended:
		return nil, c.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
