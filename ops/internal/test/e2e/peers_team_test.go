//go:build peers

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/postgres"
)

// onPostgres is a lab whose store is a new database, and two operators with roles of their own.
func onPostgres(t *testing.T, server *postgres.Server, names ...string) (l *labSite, db string, alice, bob *site) {
	l, db = newLab(t, gated, nodes("workflow: base", names...)), server.NewDatabase()
	l.useStore("{env: STORE}")
	as := func(role string) *site {
		return &site{t: t, inventory: l.inventory, env: []string{"STORE=" + server.URL(role, db), "SUDO_USER=" + role}}
	}
	return l, db, as(postgres.Alice), as(postgres.Bob)
}

func TestPeerATeamOnPostgres(t *testing.T) {
	t.Parallel()
	server := postgres.Start(t)

	t.Run("two racing processes run a node once", func(t *testing.T) {
		l, db, alice, bob := onPostgres(t, server, "w1")
		for _, args := range [][]string{
			{"apply", "--plan"}, {"apply", "--plan", "--json"}, {"exec", "w1", "--plan", "--json", "--", "true"},
		} {
			out := alice.run(0, args...)
			assert.Contains(t, out, "postgres://"+server.Endpoint+"/"+db+" (schema rackhand_lab)")
			assert.NotContains(t, out, "swordfish")
		}
		assert.NotContains(t, alice.run(0, "status", "--json")+alice.run(0, "history")+alice.run(0, "logs", "w1"), "swordfish")
		assert.Zero(t, server.Exec(db, `SELECT FROM pg_namespace WHERE nspname LIKE 'rackhand%'`), "reading creates nothing")

		raceForOneNode(t, l, alice, bob)
		assert.NoDirExists(t, l.path(".rackhand"))
		assert.NotContains(t, alice.run(0, "exec", "w1", "--", "echo '"+postgres.Password+"'")+bob.run(0, "history"), "swordfish")
	})

	t.Run("losing the database stops the run", func(t *testing.T) {
		l, _, alice, bob := onPostgres(t, server, "w1")
		apply := alice.start("apply", "--yes")
		apply.awaitOutput("at the gate")
		server.Crash()
		for _, args := range [][]string{{"status"}, {"exec", "w1", "--", "true"}} {
			out := bob.run(3, args...)
			assert.Contains(t, out, "Check that PostgreSQL is running")
			assert.NotContains(t, out, "swordfish")
		}
		assert.Contains(t, bob.run(0, "power", "status", "w1"), "on")

		// It could connect again, but its locks are no longer its own.
		server.Resume()
		assert.Equal(t, "interrupted", bob.status().node("w1").State)
		l.openGate("w1")
		assert.Contains(t, apply.exits(1).output(), "the connection was lost")
		assert.NotContains(t, apply.output(), "swordfish")
		assert.Equal(t, "one\ngate\n", l.trace("w1"))

		bob.run(0, "apply", "--yes")
		assert.Equal(t, gatedOnce, l.trace("w1"))
		bob.requireNothingToDo()
	})

	t.Run("a step that saves nothing notices the loss", func(t *testing.T) {
		l, db, alice, _ := onPostgres(t, server, "w1")
		l.edit("    provision:\n", "    health: [{run: echo asked >>probes; false}]\n    provision:\n")
		l.openGate("w1")
		apply := alice.start("apply", "--yes", "--json")
		require.Eventually(t, func() bool {
			return strings.Count(read(t, l.Path("w1", "/root/probes")), "asked") > 2
		}, patience, 10*time.Millisecond)
		server.Exec("postgres", `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '`+db+`'`)
		out := apply.exits(1).output()
		assert.Contains(t, out, "the connection was lost")
		assert.NotContains(t, out, "step_failed", "it did not go on until the step timed out")
	})
}

// account gives an operator, whose uid has no entry anywhere, a home with a copy of the lab's files.
func account(t *testing.T, l *labSite, parent, name string, uid, team uint32, umask string) *site {
	home := filepath.Join(parent, name)
	require.NoError(t, os.Mkdir(home, 0o700))
	require.NoError(t, os.Chown(home, int(uid), int(uid)))
	for _, file := range []string{filepath.Base(l.inventory), "id_ed25519", "known_hosts", "bmc-password"} {
		write(t, filepath.Join(home, file), read(t, l.path(file)))
		require.NoError(t, os.Chown(filepath.Join(home, file), int(uid), int(uid)))
	}
	return &site{
		t: t, inventory: filepath.Join(home, filepath.Base(l.inventory)), env: []string{"USER=" + name},
		wrap:    []string{"sh", "-c", "umask " + umask + `; cd; exec "$@"`, "sh"},
		account: &syscall.Credential{Uid: uid, Gid: uid, Groups: []uint32{team}},
	}
}

func TestPeerTwoAccountsShareAFolder(t *testing.T) {
	t.Parallel()
	require.Zero(t, os.Geteuid(), "only root can run as other accounts")
	const team = 61000
	dir, err := os.MkdirTemp("", "rackhand-team-") // they could not reach t.TempDir
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, os.Chown(dir, 0, team))
	require.NoError(t, os.Chmod(dir, 0o770|os.ModeSetgid))
	l := newLab(t, gated, nodes("workflow: base", "w1", "w2"))
	l.useStore(filepath.Join(dir, "store"))
	alice, bob := account(t, l, dir, "alice", 61001, team, "077"), account(t, l, dir, "bob", 61002, team, "022")

	hers := alice.start("apply", "w1", "--yes")
	hers.awaitOutput("at the gate")
	his := bob.start("apply", "w2", "--yes")
	his.awaitOutput("at the gate")
	assert.Regexp(t, `locked by alice@.* since `, bob.run(3, "apply", "w1", "--yes"))
	assert.Regexp(t, `locked by bob@.* since `, alice.run(3, "apply", "w2", "--yes"))

	hers.kill()
	assert.Equal(t, "interrupted", bob.status().node("w1").State)
	l.openGate("w1")
	bob.run(0, "apply", "w1", "--yes")
	l.openGate("w2")
	his.exits(0)
	assert.Equal(t, []string{gatedOnce, gatedOnce}, []string{l.trace("w1"), l.trace("w2")})
	assert.Contains(t, alice.run(0, "logs", "w2"), "at the gate")

	var who []string
	for _, e := range alice.exportedHistory("w1") {
		who = append(who, e.Who)
	}
	assert.Regexp(t, `^(alice )+(bob )+$`, strings.Join(who, " ")+" ")
}
