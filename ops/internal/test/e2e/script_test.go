package e2e

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withRing is a cluster of files. Each member has a line in the folder ring, whose files all nodes share.
const withRing = `
clusters:
  db:
    driver: script
    members: |
      echo asked >>asked
      test -e joined || exit 0
      if test -e hung; then sleep 600; fi
      if test -e stopped; then echo "connection refused" >&2; exit 7; fi
      if test -e stale; then cat stale; else cat ring/*; fi
    join: |
      echo "join $RACKHAND_ROLE [$RACKHAND_PEERS]" >>calls
      rm -f stale; touch joined
      echo "$RACKHAND_MEMBER $RACKHAND_MEMBER_ADDRESS up" >"ring/$RACKHAND_MEMBER"
    leave: 'echo "leave $RACKHAND_MEMBER [$RACKHAND_LOCAL]" >>calls; : >"ring/$RACKHAND_MEMBER"'
    start: echo start >>calls; rm -f stopped
    drain: test ! -e busy && echo drain >>calls
    undrain: echo undrain >>calls
`

func newRing(t *testing.T, keys string, voterNames []string, workerNames ...string) *labSite {
	t.Helper()
	const member = "workflow: base, cluster: db"
	l := newLab(t, counted+withRing+keys, nodes(member, voterNames...), nodes(member+", member: {role: worker}", workerNames...))
	for _, host := range l.Nodes() {
		require.NoError(t, os.MkdirAll(l.Path(host, "/root/ring"), 0o755))
	}
	for _, name := range append(l.Nodes(), "odd") {
		write(t, l.path("ring-"+name), "")
		for _, host := range l.Nodes() {
			require.NoError(t, os.Link(l.path("ring-"+name), l.Path(host, "/root/ring/"+name)))
		}
	}
	return l
}

// take returns a file of the node's home, and empties it.
func (l *labSite) take(node, file string) string {
	text := read(l.t, l.Path(node, "/root/"+file))
	l.plant(node, file, "")
	return text
}

func (l *labSite) plant(node, file, text string) { write(l.t, l.Path(node, "/root/"+file), text) }

func (l *labSite) unplant(node, file string) {
	require.NoError(l.t, os.Remove(l.Path(node, "/root/"+file)))
}

func (l *labSite) ringLine(node, health string) string {
	return node + " " + l.Address(node) + " " + health + "\n"
}

func TestScriptClusterIsPlannedAndMended(t *testing.T) {
	t.Parallel()
	l := newRing(t, "", []string{"db1", "db2", "db3"}, "w1")
	out := l.run(2, "--plan", "--detailed-exitcode")
	assert.Contains(t, out, "create cluster db")
	assert.Contains(t, out, "join cluster db as a worker")
	l.run(0, "apply", "--yes")
	assert.Equal(t, "join voter []\n", l.take("db1", "calls"))
	assert.Contains(t, l.take("db2", "calls"), "join voter ["+l.Address("db1"))
	assert.Contains(t, l.take("w1", "calls"), "join worker ["+l.Address("db1"))
	assert.Equal(t, clusterStatus{Name: "db", Voters: 3, HealthyVoters: 3, Strangers: []string{}}, l.status().Clusters[0])

	// The creator is removed by hand, and goes on claiming that it is in.
	l.plant("db1", "stale", l.ringLine("db1", "up")+l.ringLine("db2", "up")+l.ringLine("db3", "up"))
	write(t, l.path("ring-db1"), "")
	write(t, l.path("ring-odd"), "odd 127.0.0.9:8301 up worker\n")
	l.await("db1 missing", func(st status) bool {
		return st.node("db1").Membership == "missing" && assert.ObjectsAreEqual([]string{"odd"}, st.Clusters[0].Strangers)
	})
	l.run(0, "apply", "--yes")
	assert.Equal(t, "join voter ["+l.Address("db2")+" "+l.Address("db3")+"]\n",
		l.take("db1", "calls"), "it joins, and doesn't found")
	l.run(0, "leave", "odd", "--yes")
	assert.Empty(t, read(t, l.path("ring-odd")))

	l.take("db1", "calls")
	l.plant("db1", "busy", "")
	assert.Contains(t, l.run(1, "leave", "db1", "--yes"), "the cluster's drain command: exit status 1")
	l.unplant("db1", "busy")
	l.run(0, "retry", "db1", "--yes")
	assert.Equal(t, "drain\nleave db1 [1]\n", l.take("db1", "calls"))
	l.take("db1", "asked")
	l.requireNothingToDo()
	l.run(0, "reboot", "w1", "--yes")
	assert.Equal(t, "drain\nstart\nundrain\n", l.take("w1", "calls"))
	assert.Empty(t, l.take("db1", "asked"), "a member that was removed is never asked")

	l.run(0, "join", "db1")
	l.plant("db1", "hung", "")
	l.edit("ssh: 10s", "ssh: 5m")
	began := time.Now()
	assert.Equal(t, 3, l.status().Clusters[0].HealthyVoters)
	assert.Less(t, time.Since(began), patience, "one host that hangs stalls nothing")
	l.unplant("db1", "hung")

	l.edit("cluster: db", "cluster: data", "  db:", "  data:")
	assert.Contains(t, l.run(3, "apply", "--yes"), "cluster data is on record as db")
	l.run(0, "adopt", "--all", "--yes")
	l.requireNothingToDo()
}

func TestScriptClusterKeepsItsMinimum(t *testing.T) {
	t.Parallel()
	l := newRing(t, "    min_members: 3\n", []string{"db1", "db2", "db3", "db4"})
	l.run(0, "apply", "--yes")
	l.run(0, "leave", "db1", "--plan")

	l.SetPower("db4", false)
	write(t, l.path("ring-db4"), l.ringLine("db4", "down"))
	assert.Contains(t, l.run(3, "leave", "db1", "--yes"),
		"db has 4 voters, 3 healthy (not db4); without db1, 2 of 3 would be healthy, and quorum needs 3")
	assert.Contains(t, l.run(3, "reboot", "db1", "--yes"), "quorum needs 3")
	assert.Contains(t, l.run(3, "power", "off", "db1", "--yes"), "quorum needs 3")
	l.run(0, "leave", "db4", "--yes")
	assert.Contains(t, l.take("db1", "calls")+l.take("db2", "calls")+l.take("db3", "calls"),
		"leave db4 []\n", "a dead member leaves through a survivor")

	write(t, l.path("ring-odd"), "Node Address Status\n")
	assert.Contains(t, l.run(3, "leave", "db1", "--yes"),
		`it printed "Node Address Status": "Status" is neither up nor down; a line is NAME ADDRESS up|down`)
}

func TestScriptClusterThatIsSilentIsNotFoundedAgain(t *testing.T) {
	t.Parallel()
	l := newRing(t, "", []string{"db1", "db2"})
	l.run(0, "apply", "--yes")
	stopAll := func() {
		for _, name := range l.Nodes() {
			l.take(name, "calls")
			l.plant(name, "stopped", "")
		}
	}
	stopAll()
	assert.Contains(t, l.status().node("db2").Reason,
		"cluster db doesn't answer: members on db1: exit status 7: connection refused")
	l.run(0, "apply", "--yes")
	assert.Equal(t, "start\nstart\n", l.take("db1", "calls")+l.take("db2", "calls"))

	// With no record and a blank creator, all that stands in the way is one failing command.
	stopAll()
	l.run(0, "forget", "--all", "--yes")
	l.unplant("db1", "joined")
	assert.Contains(t, l.run(3, "apply", "--yes"),
		"cluster db is not created: db2 may be in a cluster that this store has no record of")
	assert.Empty(t, l.take("db1", "calls")+l.take("db2", "calls"))

	l.plant("db1", "joined", "")
	l.unplant("db1", "stopped")
	l.unplant("db2", "stopped")
	l.run(0, "adopt", "--all", "--yes")
	l.requireNothingToDo()
}

func TestScriptClusterThatWasEndedIsFoundedAgain(t *testing.T) {
	t.Parallel()
	l := newRing(t, "", []string{"db1", "db2"})
	l.run(0, "apply", "--yes")
	l.run(0, "teardown", "db1", "db2", "--confirm", "db1,db2")
	// What the old cluster left behind makes members fail, until the join command sets it aside.
	l.edit("rm -f stale;", "rm -f stale stopped;")
	for _, name := range l.Nodes() {
		l.take(name, "calls")
		l.plant(name, "stopped", "")
		write(t, l.path("ring-"+name), "")
	}
	l.run(0, "provision", "db1", "db2", "--confirm", "db1,db2")
	assert.Contains(t, l.take("db1", "calls"), "join voter []\n")
	assert.Equal(t, 2, l.status().Clusters[0].HealthyVoters)
}
