package redfish

import (
	"context"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// limits let a dead BMC fail quickly, and a slow one take its time.
type limits struct {
	connect time.Duration // until the BMC has taken the connection
	reply   time.Duration // for the whole request, once it has
}

func (c *client) limits() limits {
	return limits{c.timeouts.BMC, max(c.timeouts.BMC, c.timeouts.BMCReply)}
}

type timeoutError struct{ after time.Duration }

func (e timeoutError) Error() string { return "no answer within " + e.after.String() }

// A watchdog ends a request that overruns its limits.
type watchdog struct {
	accepted atomic.Bool // the BMC has taken a new connection for this request
	sent     atomic.Bool // the request may have arrived
	stop     func()
}

func (s *service) watch(ctx context.Context, l limits) (context.Context, *watchdog) {
	ctx, stopWhole := context.WithTimeoutCause(ctx, l.reply, timeoutError{l.reply})
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watchdog{}
	early := time.AfterFunc(l.connect, func() {
		// A kept connection doesn't show that the BMC is still there.
		alive := w.accepted.Load() || w.sent.Load() && l.reply > l.connect && s.accepts(ctx, l.connect)
		if !alive {
			cancel(timeoutError{l.connect})
		}
	})
	w.stop = func() {
		early.Stop()
		cancel(nil)
		stopWhole()
	}
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		TLSHandshakeStart: func() { w.accepted.Store(true) },
		GotConn: func(info httptrace.GotConnInfo) {
			w.sent.Store(true)
			if !info.Reused {
				w.accepted.Store(true)
			}
		},
	}), w
}

// accepts reports whether the BMC takes a connection.
func (s *service) accepts(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	conn, err := s.dialer.DialContext(ctx, "tcp", s.host)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
