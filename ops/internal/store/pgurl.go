package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// DialFunc opens a TCP connection.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// maxIdentifier is where PostgreSQL silently cuts a name.
const maxIdentifier = 63

// OpenPostgres opens an inventory's store in the database at a URL. It connects only when first
// used, and creates nothing until the first write. No name or error holds the URL's password.
func OpenPostgres(address, inventory string, dial DialFunc) (*Store, error) {
	config, err := parseURL(strings.TrimSpace(address))
	if err != nil {
		return nil, err
	}
	schema := cmp.Or(config.RuntimeParams["search_path"], schemaFor(inventory))
	if strings.ContainsAny(schema, `,"`) || len(schema) > maxIdentifier {
		return nil, fmt.Errorf("search_path must name one schema, without quotes, in at most %d bytes", maxIdentifier)
	}
	delete(config.RuntimeParams, "search_path")
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "rackhand")
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, usualTiming.silence)
	if err := takeLibpqParams(config); err != nil {
		return nil, err
	}
	// A standby doesn't see the primary's advisory locks, so it would show every run as interrupted.
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if network == "unix" {
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		return dial(ctx, network, address)
	}
	host := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	name := fmt.Sprintf("postgres://%s/%s (schema %s)", strings.ReplaceAll(host, "/", "%2F"),
		cmp.Or(config.Database, config.User), schema)
	return newStore(name, newPostgres(config, schema), migrations), nil
}

// parseURL repeats nothing of a URL that is malformed, since any part of it may be the password.
func parseURL(address string) (*pgx.ConnConfig, error) {
	malformed := errors.New(
		"it is not a PostgreSQL URL. Write postgres://USER@HOST/DATABASE, with special characters percent-encoded")
	u, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, "postgres://") && !strings.HasPrefix(address, "postgresql://") {
		return nil, malformed
	}
	// A bare /, ? or # in a password pushes the rest of it, and the @, out of its place.
	strayAt := strings.Contains(u.EscapedPath()+u.Fragment, "@") || u.Path == "" && strings.Contains(u.RawQuery, "@")
	if strayAt {
		return nil, malformed
	}
	config, err := pgx.ParseConfig(address)
	if err == nil {
		return config, nil
	}
	// pgx quotes the URL, and then says what is wrong with it.
	parts := strings.Split(err.Error(), "`: ")
	if why := parts[len(parts)-1]; len(parts) > 1 && !strings.Contains(why, "as URL") {
		return nil, errors.New(why)
	}
	return nil, malformed
}

// schemaFor keeps apart the inventories that share a database.
func schemaFor(inventory string) string {
	schema := "rackhand_" + inventory
	if len(schema) > maxIdentifier || strings.ContainsAny(schema, `,"`) {
		return fmt.Sprintf("rackhand_%.16x", sha256.Sum256([]byte(inventory)))
	}
	return schema
}

// explainPostgres adds advice to the errors that an operator can fix.
func explainPostgres(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
			// The lines after the first are one for each address and TLS mode that was tried.
			lines := strings.Split(err.Error(), "\n")
			return fmt.Errorf("no connection (%s). Check that PostgreSQL is running, and can be reached from here",
				strings.TrimSpace(lines[len(lines)-1]))
		}
		return err
	}
	switch e.Code {
	case "28P01", "28000":
		return fmt.Errorf("%s. Check the user and password in the store's URL, and the server's pg_hba.conf", e.Message)
	case "3D000":
		return fmt.Errorf("%s. Create it with createdb; rackhand makes only its own schema", e.Message)
	case "42501":
		return fmt.Errorf("%s. %s", e.Message, joinOwner)
	case "42P05", "26000": // another client's prepared statement is there, or ours is not
		return errSharedSession
	case "42P01":
		return fmt.Errorf("%s: %w", e.Message, errReplaced)
	}
	return err
}

const joinOwner = "Make your role a member of the role that owns the database; see docs/teams.md"

var errSharedSession = errors.New("a pooler shares its connections between clients, so locks would not hold. " +
	"Connect to PostgreSQL directly, or set PgBouncer's pool_mode to session")
