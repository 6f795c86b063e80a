package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

// etcdRunbooks are the sections of the runbooks that need these members of a cluster too.
var etcdRunbooks = map[string][]lab.Node{
	"Back up etcd":             nodes("workflow: member, cluster: main", "cp1"),
	"Recover from lost quorum": nodes("workflow: member, cluster: main", "cp1", "cp2", "cp3"),
}

func (l *labSite) losePower(names ...string) {
	for _, name := range names {
		l.SetPower(name, false)
	}
	l.awaitVoters(3, 0)
}

func backUpEtcd(t *testing.T, r *runbook) {
	r.wrap = []string{"env", "-C", r.path(".")}
	r.put("cp1", "kept")
	assert.Regexp(t, `main\.db: revision 2, \d+ bytes, SHA-256`, r.next())
	info, err := os.Stat(r.path("main.db"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	whole := read(t, r.path("main.db"))
	write(t, r.path("cut.db"), whole[:len(whole)/2])
	for want, args := range map[string][]string{
		"never replaces a file":  {"backup", "main", "--to", "main.db"},
		"there is no folder":     {"backup", "main", "--to", "missing/main.db"},
		"the inventory has main": {"backup", "other"},
		"takes one cluster":      {"recover", "main", "cp1"},
		"it names no file":       {"recover", "main", "--from", ""},
		"cut short":              {"recover", "main", "--from", "cut.db"},
		"no such file":           {"recover", "main", "--from", "missing.db"},
	} {
		assert.Contains(t, r.run(4, args...), want)
	}
	assert.Equal(t, whole, read(t, r.path("main.db")))
}

func recoverFromLostQuorum(t *testing.T, r *runbook) {
	r.wrap = []string{"env", "-C", r.path(".")}
	r.put("cp3", "saved")
	r.run(0, "backup", "main", "--to", "main.db")
	r.put("cp3", "later")
	r.losePower("cp1", "cp2")
	output := r.next()
	assert.Contains(t, output, "if apply can't bring a majority back: rackhand recover main")
	assert.Contains(t, output, "from cp3, at revision 3")
	assert.Equal(t, "later", r.get("cp1"))

	r.losePower("cp2", "cp3")
	other := newLab(t, counted+withCluster, voters("cp1"))
	other.run(0, "apply", "--yes")
	other.run(0, "backup", "main", "--to", r.path("other.db"))
	assert.Contains(t, r.run(3, "recover", "main", "--from", "other.db", "--plan"), "seems to be of another cluster")
	r.run(0, "recover", "main", "--from", "main.db", "--plan", "--out", "recover.json")
	assert.Contains(t, r.run(0, "apply", "--from", "recover.json", "--plan"), "main.db, at revision 2")
	r.run(3, "--read-only", "recover", "main", "--confirm", "cp[1-3]")

	// The file is from before the first recovery, which has changed every ID.
	assert.Contains(t, r.next(), "Every write since that snapshot is lost")
	assert.Equal(t, "saved", r.get("cp2"))
	r.requireVoters("cp1", "cp1", "cp2", "cp3")
}
