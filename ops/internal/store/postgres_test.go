//go:build peers

package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	peer "github.com/rackhand/rackhand/ops/internal/test/peers/postgres"
)

func openAt(t *testing.T, url, inventory string, dial DialFunc) *Store {
	t.Helper()
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	s, err := OpenPostgres(url, inventory, dial)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func TestPeerPostgres(t *testing.T) {
	server := peer.Start(t)
	t.Run("conforms", func(t *testing.T) {
		// All the stores are in one database, and the handles on each take turns at being two roles.
		db := server.NewDatabase()
		conform(t, func(t *testing.T) opener {
			handles := 0
			return func() *Store {
				handles++
				return openAt(t, server.URL([]string{peer.Alice, peer.Bob}[handles%2], db), t.Name()+" '$;", nil)
			}
		})
	})
	for name, test := range map[string]func(*testing.T, *peer.Server, string){
		"reading creates nothing": readingCreatesNothing,
		"inventories are apart":   inventoriesAreApart,
		"roles":                   needsTheTeamsRole,
		"newer or dropped":        refusesNewerOrDropped,
		"fences after a crash":    fencesAfterCrash,
		"a vanished machine":      freesAVanishedMachinesLocks,
		"libpq's parameters":      takesLibpqParams,
		"PgBouncer":               behindPgBouncer,
		"errors":                  explainsWithoutThePassword,
	} {
		t.Run(name, func(t *testing.T) { test(t, server, server.NewDatabase()) })
	}
}

func readingCreatesNothing(t *testing.T, server *peer.Server, db string) {
	// Only the dialer knows this name, as a jump host might.
	url := strings.Replace(server.URL(peer.Alice, db), server.Endpoint, "db.invalid", 1)
	s := openAt(t, url, "dc1", func(ctx context.Context, network, address string) (net.Conn, error) {
		assert.Equal(t, "db.invalid:5432", address)
		return new(net.Dialer).DialContext(ctx, network, server.Endpoint)
	})
	load(t, s)
	s.Log("n1", "line")
	s.Flush()
	assert.Empty(t, logTexts(t, s, nil, 0, 0))
	const schema = `SELECT FROM pg_namespace WHERE nspname = 'rackhand_dc1'`
	assert.Zero(t, server.Exec(db, schema))
	require.NoError(t, s.Create(ctx))
	assert.EqualValues(t, 1, server.Exec(db, schema))
}

func inventoriesAreApart(t *testing.T, server *peer.Server, db string) {
	url := server.URL(peer.Alice, db)
	one, two := openAt(t, url, "dc1", nil), openAt(t, url, "dc2", nil)
	require.NoError(t, lock(t, one, NodeKey("n1")).Save(ctx, nodes(fullRecord)))
	lock(t, two, NodeKey("n1"))
	assert.Empty(t, load(t, two).Nodes)
	assert.Equal(t, load(t, one), load(t, openAt(t, url+"?search_path=rackhand_dc1", "renamed", nil)))
}

func needsTheTeamsRole(t *testing.T, server *peer.Server, db string) {
	eve := openAt(t, server.URL(peer.Eve, db), "dc1", nil)
	assert.ErrorContains(t, eve.Create(ctx), "member of the role that owns")
	require.NoError(t, lock(t, openAt(t, server.URL(peer.Admin, db), "dc1", nil), NodeKey("n1")).Save(ctx, nodes(fullRecord)))
	lock(t, openAt(t, server.URL(peer.Bob, db), "dc1", nil), NodeKey("n2"))
	_, err := eve.Load(ctx)
	assert.ErrorContains(t, err, "permission denied", "a store that can't be read is not an empty one")

	server.Exec(db, `GRANT USAGE ON SCHEMA rackhand_dc1 TO eve; GRANT SELECT ON ALL TABLES IN SCHEMA rackhand_dc1 TO eve`)
	assert.Len(t, load(t, eve).Locks, 2)
	assert.ErrorContains(t, eve.Note(ctx, fullEntry), "permission denied")
}

func refusesNewerOrDropped(t *testing.T, server *peer.Server, db string) {
	open := func() *Store { return openAt(t, server.URL(peer.Alice, db), "dc1", nil) }
	s := open()
	lease := lock(t, s, NodeKey("n1"))
	load(t, s)
	server.Exec(db, `UPDATE rackhand_dc1.meta SET format = format + 1`)
	_, err := open().Load(ctx)
	assert.ErrorContains(t, err, "from a newer rackhand")
	assert.ErrorContains(t, open().Create(ctx), "from a newer rackhand")
	assert.ErrorContains(t, lease.Save(ctx, nodes(fullRecord)), "from a newer rackhand")

	server.Exec(db, `DROP SCHEMA rackhand_dc1 CASCADE`)
	assert.ErrorIs(t, lease.Save(ctx, nodes(fullRecord)), errReplaced)
	require.NoError(t, open().Create(ctx))
	assert.ErrorContains(t, lease.Save(ctx, nodes(fullRecord)), "not held")
	_, err = s.Load(ctx)
	assert.ErrorIs(t, err, errReplaced)
}

func awaitLoss(t *testing.T, lease *Lease) error {
	t.Helper()
	lost := make(chan error, 1)
	lease.OnLoss(func(err error) { lost <- err })
	select {
	case err := <-lost:
		return err
	case <-time.After(time.Minute):
		require.FailNow(t, "the loss went unnoticed")
		return nil
	}
}

func fencesAfterCrash(t *testing.T, server *peer.Server, db string) {
	s := openAt(t, server.URL(peer.Alice, db), "dc1", nil)
	lease := lock(t, s, NodeKey("n1"))
	require.NoError(t, lease.Save(ctx, nodes(fullRecord)))
	load(t, s)
	server.Crash()
	_, err := s.Load(ctx)
	assert.ErrorContains(t, err, "Check that PostgreSQL is running")
	assert.Equal(t, fullRecord, s.Latest(ctx).Nodes["n1"])
	server.Resume()

	assert.Error(t, lease.Save(ctx, Change{DropNodes: []string{"n1"}}), "whether or not it has noticed yet")
	assert.ErrorContains(t, awaitLoss(t, lease), "this run's locks")
	_, err = lease.Lock(ctx, alice, []Key{PoolKey("web")})
	assert.ErrorContains(t, err, "this run's locks")
	assert.Empty(t, load(t, s).Locks)

	fresh := lock(t, s, NodeKey("n1"))
	assert.Error(t, lease.Save(ctx, Change{History: []fleet.Entry{fullEntry}}))
	require.NoError(t, lease.Release(NodeKey("n1")))
	assert.Equal(t, fullRecord, load(t, s).Nodes["n1"])
	require.NoError(t, fresh.Save(ctx, nodes(fleet.Record{Name: "n1"})))
}

// cuttable is a line that can go silent, with nothing to tell the server so. It has no deadlines.
type cuttable struct {
	net.Conn
	cut    *atomic.Bool
	closed context.Context
	close  func()
}

func (c cuttable) Write(p []byte) (int, error) {
	if c.cut.Load() {
		<-c.closed.Done()
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (c cuttable) Close() error {
	c.close()
	if c.cut.Load() {
		return nil
	}
	return c.Conn.Close()
}

func (cuttable) SetDeadline(time.Time) error { return errors.ErrUnsupported }

func freesAVanishedMachinesLocks(t *testing.T, server *peer.Server, db string) {
	var cut atomic.Bool
	var lines sync.Map
	t.Cleanup(func() {
		for conn := range lines.Range {
			conn.(net.Conn).Close()
		}
	})
	laptop := openAt(t, server.URL(peer.Alice, db), "dc1", func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		lines.Store(conn, true)
		closed, hangUp := context.WithCancel(context.Background())
		return cuttable{conn, &cut, closed, hangUp}, nil
	})
	quick := timing{pulse: 50 * time.Millisecond, silence: 2 * time.Second, expiry: 4 * time.Second}
	laptop.db.(*postgres).timing = quick
	other := openAt(t, server.URL(peer.Bob, db), "dc1", nil)
	lease := lock(t, laptop, NodeKey("n1"))
	require.Never(t, func() bool {
		return lease.Lost() != nil
	}, quick.expiry+time.Second/2, quick.pulse, "an idle holder keeps its locks")
	require.Len(t, load(t, other).Locks, 1)

	cut.Store(true)
	require.Eventually(t, func() bool {
		_, err := other.Lock(ctx, alice, []Key{NodeKey("n1")})
		return err == nil
	}, time.Minute, 50*time.Millisecond)
	assert.ErrorContains(t, lease.Lost(), "no answer for 2s", "the holder gave up before its lock passed on")
	cut.Store(false)
	assert.Error(t, lease.Save(ctx, nodes(fullRecord)))
	assert.Empty(t, load(t, laptop).Nodes)
}

func explainsWithoutThePassword(t *testing.T, server *peer.Server, db string) {
	for url, want := range map[string]string{
		fmt.Sprintf("postgres://alice:swordfish@%s/%s", server.Endpoint, db):          "Check the user and password",
		fmt.Sprintf("postgres://alice@%s/%s?password=swordfish", server.Endpoint, db): "Check the user and password",
		server.URL(peer.Alice, "missing"):                                             "Create it with createdb",
		server.URL(peer.Alice, db) + "?sslmode=require":                               "refused TLS",
	} {
		_, err := openAt(t, url, "dc1", nil).Load(ctx)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "swordfish")
	}
}
