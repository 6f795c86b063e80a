package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// A pgClient keeps one connection to PostgreSQL, opened on demand and used by one caller at a time. A pool won't do:
// advisory locks belong to a connection, and a pool replaces connections without notice.
type pgClient struct {
	config  *pgx.ConnConfig
	timing  *timing
	prepare func(*connection) error

	turn   chan struct{} // guards the rest
	conn   *connection
	closed bool
}

type connection struct {
	*sql.Conn
	db  *sql.DB
	pgx *pgx.Conn

	// life ends, with the reason, when the connection does. That closes its socket.
	life  context.Context
	end   context.CancelCauseFunc
	heard atomic.Pointer[time.Time]
}

// use runs do on the connection. If an idle connection turns out to be dead, and again allows it, do runs once more on
// a new one. ctx cancels only the waits for the client and for connecting.
func (l *pgClient) use(ctx context.Context, again func() bool, do func(*connection) error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.closed {
		return errClosed
	}
	if l.conn != nil {
		if err := l.run(do); err == nil || l.conn != nil || !again() {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := l.connect(ctx); err != nil {
		return explainPostgres(err)
	}
	return l.run(do)
}

// run calls do on the present connection, and drops that if it has died.
func (l *pgClient) run(do func(*connection) error) error {
	c := l.conn
	stop := c.watch(l.timing.silence)
	err := do(c)
	stop()
	if c.life.Err() == nil && !c.pgx.IsClosed() {
		return explainPostgres(err)
	}
	c.end(err)
	l.drop()
	if err == nil {
		return nil
	}
	return fmt.Errorf("the connection was lost (%w)", context.Cause(c.life))
}

// runIfIdle runs do only if the client is connected and idle.
func (l *pgClient) runIfIdle(do func(*connection) error) {
	select {
	case l.turn <- struct{}{}:
		if l.conn != nil {
			_ = l.run(do) // a connection that has died says so through its life
		}
		<-l.turn
	default:
	}
}

func (l *pgClient) connect(ctx context.Context) (err error) {
	c := &connection{}
	c.life, c.end = context.WithCancelCause(context.Background())
	var made atomic.Bool
	config := l.config.Copy()
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if made.Load() {
			return nil, errClosed // pgx would dial again, to cancel a query on a connection that has died
		}
		conn, err := l.config.DialFunc(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(c.life, func() { _ = conn.Close() })
		context.AfterFunc(ctx, func() {
			if errors.Is(ctx.Err(), context.DeadlineExceeded) && !made.Load() {
				_ = conn.Close()
			}
		})
		return &socket{conn, c}, nil
	}
	c.db = stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(_ context.Context, conn *pgx.Conn) error {
		c.pgx = conn
		return nil
	}))
	l.conn = c
	defer context.AfterFunc(ctx, func() { c.end(ctx.Err()) })()
	c.Conn, err = c.db.Conn(ctx)
	made.Store(true)
	if err == nil {
		err = l.run(l.prepare)
	}
	if err != nil && l.conn != nil {
		l.drop()
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (l *pgClient) drop() {
	c := l.conn
	l.conn = nil
	defer c.watch(time.Second)()
	if c.Conn != nil {
		_ = c.Close()
	}
	_ = c.db.Close()
	c.end(errClosed)
}

func (l *pgClient) close() {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	l.closed = true
	if l.conn != nil {
		l.drop()
	}
}

// watch ends the connection if nothing moves on it for too long. Deadlines won't do: a channel
// through a jump host has none.
func (c *connection) watch(silence time.Duration) (stop func()) {
	c.heard.Store(new(time.Now()))
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for left := silence; left > 0; left = silence - time.Since(*c.heard.Load()) {
			select {
			case <-done:
				return
			case <-time.After(left):
			}
		}
		c.end(fmt.Errorf("no answer for %v", silence))
	})
	return func() { close(done); watching.Wait() }
}

// socket notes when the server was last heard.
type socket struct {
	net.Conn
	of *connection
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.of.heard.Store(new(time.Now()))
	}
	return n, err
}
