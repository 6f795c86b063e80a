package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// timing is chosen so that a process that loses its connection gives up, within pulse + silence, well before the server
// frees its locks. The server in turn frees them before other writers time out.
type timing struct {
	pulse   time.Duration // between signs of life
	silence time.Duration // how long we wait for the server
	expiry  time.Duration // how long the server waits for us
}

var usualTiming = timing{pulse: time.Second, silence: 15 * time.Second, expiry: 25 * time.Second}

// oldestPostgres is the first with idle_session_timeout. TCP keep-alives alone would reach only as far as a jump host.
const oldestPostgres = 14

// A session is the life of one writing connection, which holds an advisory lock named for it.
// A process that connects again is a new owner, with none of the old one's locks or grants.
type session struct {
	id   string
	pid  uint32 // of the server's process
	life context.Context
}

func (p *postgres) configure(c *connection) error {
	version := c.pgx.PgConn().ParameterStatus("server_version")
	major, _, _ := strings.Cut(version, ".")
	if n, err := strconv.Atoi(major); err == nil && n < oldestPostgres {
		return fmt.Errorf("the server is PostgreSQL %s, and rackhand needs %d or later", version, oldestPostgres)
	}
	_, err := c.ExecContext(context.Background(), fmt.Sprintf(`SET search_path = %s;
		SET idle_in_transaction_session_timeout = %d; SET tcp_user_timeout = %[2]d;
		SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3`,
		pgx.Identifier{p.schema}.Sanitize(), p.timing.expiry.Milliseconds()))
	return err
}

func (p *postgres) beginSession(c *connection) error {
	if err := p.configure(c); err != nil {
		return err
	}
	s := &session{id: randomID(), life: c.life}
	var locked bool
	err := c.QueryRowContext(context.Background(), `SELECT pg_try_advisory_lock($1), pg_backend_pid(),
		set_config('idle_session_timeout', $2, false),
		set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)`,
		advisoryKey("owner", s.id), strconv.FormatInt(p.timing.expiry.Milliseconds(), 10)).Scan(&locked,
		&s.pid, new(string), new(string))
	if err != nil {
		return err
	} else if !locked {
		return errors.New("another session holds this one's advisory lock. Try again")
	}
	// Behind a pooler the process IDs differ. If another client then finds our lock free, it was given our session.
	if s.pid != c.pgx.PgConn().PID() && !p.alive(s.id) {
		return errSharedSession
	}
	p.session.Store(s)
	go p.heartbeat(s)
	return nil
}

// heartbeat keeps the server from ending the session, and finds out soon if it has ended.
func (p *postgres) heartbeat(s *session) {
	ticker := time.NewTicker(p.timing.pulse)
	defer ticker.Stop()
	for {
		select {
		case <-s.life.Done():
			return
		case <-ticker.C:
			p.writer.runIfIdle(func(c *connection) error { return c.pgx.Ping(context.Background()) })
		}
	}
}

// endSession frees our locks now. The server would do so only some time after the connection closes.
func (p *postgres) endSession() {
	l := p.writer
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	if l.conn != nil {
		_ = l.run(func(c *connection) error { // a dead connection holds nothing
			_, err := c.ExecContext(context.Background(), `SELECT pg_advisory_unlock_all()`)
			return err
		})
	}
}

func (p *postgres) self() string { return p.session.Load().id }

func (p *postgres) ownerContext() context.Context { return p.session.Load().life }

// alive probes with a shared lock, so that two probers never mistake each other for the owner.
// An owner that can't be probed counts as alive.
func (p *postgres) alive(owner string) bool {
	if s := p.session.Load(); s != nil && s.id == owner && s.life.Err() == nil {
		return true
	}
	free := false
	ctx := context.Background()
	err := p.prober.use(ctx, always, func(c *connection) error {
		return c.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock_shared($1)`,
			advisoryKey("owner", owner)).Scan(&free)
	})
	return err != nil || !free
}
