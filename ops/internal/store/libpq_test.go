//go:build peers

package store

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	peer "github.com/rackhand/rackhand/ops/internal/test/peers/postgres"
)

func takesLibpqParams(t *testing.T, server *peer.Server, db string) {
	url := strings.Replace(server.URL(peer.Alice, db), "127.0.0.1", "db.invalid", 1)
	assert.NoError(t,
		tryLock(t, openAt(t, url+"?hostaddr=127.0.0.1&keepalives=1&keepalives_idle=30&gssencmode=disable", "dc1", nil)))
}

func behindPgBouncer(t *testing.T, server *peer.Server, db string) {
	via := func(mode, query string) *Store {
		return openAt(t, strings.Replace(server.URL(peer.Alice, db), server.Endpoint, server.Pooler(mode), 1)+query, "dc1", nil)
	}
	require.NoError(t, tryLock(t, via("session", "")))
	assert.ErrorIs(t, tryLock(t, via("transaction", "")), errSharedSession)
	// With no prepared statements nothing else goes wrong, as behind a PgBouncer that keeps track of them.
	assert.ErrorIs(t, tryLock(t, via("transaction", "?default_query_exec_mode=exec")), errSharedSession)
}

func tryLock(t *testing.T, s *Store) error {
	lease, err := s.Lock(t.Context(), alice, []Key{NodeKey("n1")})
	if err != nil {
		return err
	}
	return lease.Release()
}
