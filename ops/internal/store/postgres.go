package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

// postgres is the backend for several machines: one schema, and an advisory lock for each process.
type postgres struct {
	schema string
	timing timing
	// Every write goes through the connection that shows this process to be alive, so none can
	// outlive it. Probes have their own, since they are made within other transactions.
	writer, reader, prober, logger *pgClient

	session atomic.Pointer[session]
	seen    atomic.Bool // the store has been seen to exist
}

func newPostgres(config *pgx.ConnConfig, schema string) *postgres {
	p := &postgres{schema: schema, timing: usualTiming}
	to := func(prepare func(*connection) error) *pgClient {
		return &pgClient{config: config, timing: &p.timing, prepare: prepare, turn: make(chan struct{}, 1)}
	}
	p.writer, p.reader, p.prober, p.logger = to(p.beginSession), to(p.configure), to(p.configure), to(p.configure)
	return p
}

// advisoryKey gives a name its place among the database's advisory locks.
func advisoryKey(kind, name string) int64 {
	sum := sha256.Sum256([]byte("rackhand " + kind + " " + name))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

func always() bool { return true }

// exists asks the catalogue, so that a store that this role may not read is never taken for none.
func (p *postgres) exists(tx *sql.Tx) (bool, error) {
	if p.seen.Load() {
		return true, nil
	}
	var usable, made bool
	err := tx.QueryRow(`SELECT has_schema_privilege(n.oid, 'USAGE'),
		EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'meta')
		FROM pg_namespace n WHERE nspname = $1`, p.schema).Scan(&usable, &made)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return false, nil
	case err != nil:
		return false, err
	case !usable:
		return false, errors.New("permission denied for its schema. " + joinOwner)
	case made:
		p.seen.Store(true)
	}
	return made, nil
}

func (p *postgres) create(ctx context.Context, fill txFunc) error {
	return p.update(ctx, func(tx *sql.Tx) error {
		if made, err := p.exists(tx); made || err != nil {
			return err
		}
		if err := p.makeSchema(tx); err != nil {
			return err
		}
		_, err := tx.Exec(`
			CREATE TABLE lines (id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, node TEXT NOT NULL, seq BIGINT NOT NULL,
				time BIGINT NOT NULL, text TEXT NOT NULL);
			CREATE INDEX lines_by_node ON lines (node, id)`)
		if err != nil {
			return err
		}
		return fill(tx)
	})
}

// makeSchema first becomes the owner of the schema, or else of the database, if this role may.
// The tables then belong to the team's role, and not to whichever operator came first.
func (p *postgres) makeSchema(tx *sql.Tx) error {
	var present bool
	err := tx.QueryRow(`SELECT n.oid IS NOT NULL, CASE WHEN pg_has_role(coalesce(nspowner, datdba), 'USAGE')
			THEN set_config('role', pg_get_userbyid(coalesce(nspowner, datdba)), true) ELSE '' END
		FROM pg_database LEFT JOIN pg_namespace n ON nspname = $1 WHERE datname = current_database()`,
		p.schema).Scan(&present, new(string))
	if err == nil && !present {
		_, err = tx.Exec(`CREATE SCHEMA ` + pgx.Identifier{p.schema}.Sanitize())
	}
	return err
}

func (p *postgres) view(ctx context.Context, read txFunc) error {
	return p.viewOn(ctx, p.reader, read)
}

func (p *postgres) viewLogs(ctx context.Context, read txFunc) error {
	return p.viewOn(ctx, p.logger, read)
}

func (p *postgres) viewOn(ctx context.Context, l *pgClient, read txFunc) error {
	err := l.use(ctx, always, func(c *connection) error {
		defer context.AfterFunc(ctx, func() { c.end(ctx.Err()) })()
		return c.transact(&sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, func(tx *sql.Tx) error {
			if made, err := p.exists(tx); !made || err != nil {
				return err
			}
			return read(tx)
		})
	})
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (p *postgres) update(ctx context.Context, write txFunc) error {
	return p.updateOn(ctx, p.writer, "records", write)
}

func (p *postgres) updateLogs(ctx context.Context, write txFunc) error {
	return p.updateOn(ctx, p.logger, "logs", func(tx *sql.Tx) error {
		if made, err := p.exists(tx); err != nil {
			return err
		} else if !made {
			return errAbsent
		}
		if _, err := tx.Exec(`SET LOCAL synchronous_commit = off`); err != nil {
			return err
		}
		return write(tx)
	})
}

// updateOn polls for the write lock, because a blocking wait in the server would look like a dead connection.
func (p *postgres) updateOn(ctx context.Context, l *pgClient, part string, write txFunc) error {
	began := false
	return l.use(ctx, func() bool { return !began }, func(c *connection) error {
		return c.transact(&sql.TxOptions{Isolation: sql.LevelReadCommitted}, func(tx *sql.Tx) error {
			err := retry(ctx, func() error {
				var ours bool
				var pid uint32
				err := tx.QueryRow(`SELECT pg_try_advisory_xact_lock($1), pg_backend_pid()`,
					advisoryKey(part, p.schema)).Scan(&ours, &pid)
				switch {
				case err != nil:
					return err
				case l == p.writer && pid != p.session.Load().pid:
					err = errors.New("a pooler has moved it to another session. Connect directly, or pool by session")
					c.end(err)
					return err
				case !ours:
					return errBusy
				}
				return nil
			})
			if err != nil {
				return err
			}
			began = true
			return write(tx)
		})
	})
}

func (c *connection) transact(options *sql.TxOptions, run txFunc) error {
	tx, err := c.BeginTx(context.Background(), options)
	if err != nil {
		return err
	}
	if err := run(tx); err != nil {
		_ = tx.Rollback() // the server does so if the connection is gone
		return err
	}
	return tx.Commit()
}

func (p *postgres) list(parameter string) string {
	return `json_array_elements_text(` + parameter + `::text::json)`
}

func (p *postgres) dialect(statements string) string {
	return strings.ReplaceAll(statements, "INTEGER PRIMARY KEY", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY")
}

func (p *postgres) rowsAtOnce() int { return 500 }

func (p *postgres) close() error {
	p.endSession()
	for _, l := range []*pgClient{p.writer, p.reader, p.prober, p.logger} {
		l.close()
	}
	return nil
}
