package relay

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A relay that listens has a stream of its own. After the hello, that carries SSH once more, only for the sake of its
// channels and their flow control: the stream is private already. sshd's own remote forwards won't do, since by default
// they listen only on loopback.

const (
	openRequest = "open"
	connChannel = "connection"
	// idleLimit is how long the far end outlives a near end that has gone silent, as a laptop does that falls asleep.
	// sshd takes hours to notice that.
	idleLimit = time.Minute
)

type openArgs struct {
	Host      string
	Low, High uint32
}

// ServeInbound is the far end of a Listener. It returns nil when in ends.
func ServeInbound(ctx context.Context, in io.Reader, out io.Writer) error {
	return serveInbound(ctx, in, out, idleLimit)
}

func serveInbound(ctx context.Context, in io.Reader, out io.Writer, idle time.Duration) error {
	if err := sayHello(out); err != nil {
		return err
	}
	stream, _ := asConn(in, out, func() {})
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { stream.Close() })()
	silence := time.AfterFunc(idle, func() { stream.Close() })
	defer silence.Stop()
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		return err
	}
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(key)
	conn, _, requests, err := ssh.NewServerConn(stream, config)
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	far := &farEnd{conn: conn}
	defer far.close()
	for r := range requests {
		silence.Reset(idle)
		// If the stream has broken, a reply fails, and the requests end too.
		switch said, err := far.answer(ctx, r); {
		case errors.Is(err, errUnknownRequest):
			_ = r.Reply(false, nil)
		case err != nil:
			_ = r.Reply(false, []byte(err.Error()))
		default:
			_ = r.Reply(true, []byte(said))
		}
	}
	return ctx.Err()
}

// errUnknownRequest travels as a refusal with no text.
var errUnknownRequest = errors.New("the relay doesn't know that request")

// A farEnd forwards connections or shares a file, as its first request decides.
type farEnd struct {
	conn     ssh.Conn
	listener Listener
}

func (f *farEnd) answer(ctx context.Context, r *ssh.Request) (string, error) {
	var open openArgs
	var share shareArgs
	switch {
	case r.Type == openRequest && ssh.Unmarshal(r.Payload, &open) == nil:
		if f.listener == nil {
			f.listener = Listen()
			go forwardAll(f.listener, f.conn)
		}
		at, err := f.listener.OpenFor(ctx, open.Host, uint16(open.Low), uint16(open.High))
		return at.String(), err
	case r.Type == shareRequest && f.listener == nil && ssh.Unmarshal(r.Payload, &share) == nil:
		spool, err := newSpool(f.conn, share)
		if err == nil {
			f.listener = spool
		}
		return "", err
	}
	return "", errUnknownRequest
}

func (f *farEnd) close() {
	if f.listener != nil {
		f.listener.Close()
	}
}

func forwardAll(from net.Listener, to ssh.Conn) {
	defer to.Close()
	for {
		conn, err := from.Accept()
		if err != nil {
			return
		}
		channel, requests, err := to.OpenChannel(connChannel, nil)
		if err != nil {
			conn.Close()
			continue
		}
		go ssh.DiscardRequests(requests)
		go pump(channel, conn)
		go pump(conn, channel)
	}
}

func pump(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	_, _ = io.Copy(to, from) // either side learns of an error by the close
}

// asConn gives a pair of streams deadlines, and a Close that never waits and leads to closeOut.
// The channel is closed when in has ended.
func asConn(in io.Reader, out io.Writer, closeOut func()) (net.Conn, <-chan struct{}) {
	near, far := net.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		pump(far, in)
		_, _ = io.Copy(io.Discard, in)
	}()
	go func() {
		defer closeOut()
		defer far.Close()
		_, _ = io.Copy(out, far)
	}()
	return near, ended
}

// Inbound is the near end of a Listener on the jump host. It closes by itself when the far end has gone.
type Inbound struct {
	acceptQueue
	conn  ssh.Conn
	ended <-chan struct{}
}

// ConnectInbound waits for the far end's hello. To give up, end the stream.
func ConnectInbound(in io.Reader, out io.WriteCloser) (*Inbound, error) {
	return connectInbound(in, out, idleLimit/6)
}

func connectInbound(in io.Reader, out io.WriteCloser, keepAlive time.Duration) (*Inbound, error) {
	reader := bufio.NewReaderSize(in, maxChatter)
	if err := readHello(reader); err != nil {
		return nil, err
	}
	stream, ended := asConn(reader, out, func() { out.Close() })
	conn, channels, requests, err := ssh.NewClientConn(stream, "", &ssh.ClientConfig{
		// The jump host's own key was checked at the login.
		HostKeyCallback: func(string, net.Addr, ssh.PublicKey) error { return nil },
	})
	if err != nil {
		return nil, err
	}
	l := &Inbound{acceptQueue: newAcceptQueue(), conn: conn, ended: ended}
	go ssh.DiscardRequests(requests)
	go l.accept(channels)
	go l.keepAlive(keepAlive)
	return l, nil
}

func (l *Inbound) accept(offers <-chan ssh.NewChannel) {
	defer l.close()
	for offer := range offers {
		if channel, requests, err := offer.Accept(); err == nil {
			go ssh.DiscardRequests(requests)
			conn, _ := asConn(channel, channel, func() { channel.Close() })
			l.offer(conn)
		}
	}
}

func (l *Inbound) keepAlive(every time.Duration) {
	for {
		select {
		case <-l.closed:
			return
		case <-time.After(every):
			_, _, _ = l.conn.SendRequest("keepalive", false, nil) // a broken stream closes the listener
		}
	}
}

// OpenFor implements Listener.
func (l *Inbound) OpenFor(ctx context.Context, host string, low, high uint16) (netip.AddrPort, error) {
	said, err := l.ask(ctx, openRequest, ssh.Marshal(openArgs{host, uint32(low), uint32(high)}))
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.ParseAddrPort(said)
}

func (l *Inbound) ask(ctx context.Context, request string, args []byte) (string, error) {
	var (
		ok   bool
		said []byte
		err  error
	)
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		ok, said, err = l.conn.SendRequest(request, true, args)
	}()
	select {
	case <-answered:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	switch {
	case err != nil:
		return "", fault.Errorf(fault.Transient, "the relay on the jump host has ended")
	case !ok && len(said) == 0:
		return "", errUnknownRequest
	case !ok:
		return "", fmt.Errorf("on the jump host: %s", said)
	}
	return string(said), nil
}

// Ended is closed once the far end has gone.
func (l *Inbound) Ended() <-chan struct{} { return l.ended }

// Close ends the far end, and gives it a moment to close its ports.
func (l *Inbound) Close() error {
	l.close()
	l.conn.Close()
	select {
	case <-l.ended:
	case <-time.After(flushTime):
	}
	return nil
}
