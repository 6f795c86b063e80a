package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

const gatedOnce = "one\ngate\nthree\n"

func (l *labSite) useStore(store string) {
	l.t.Helper()
	l.edit("name: lab\n", "name: lab\nstore: "+store+"\n")
}

func (l *labSite) openGate(node string) { write(l.t, l.Path(node, "/root/open"), "") }

// exportedHistory is the entries of history --json.
func (s *site) exportedHistory(args ...string) []fleet.Entry {
	s.t.Helper()
	var history struct{ Entries []fleet.Entry }
	out := s.start(append([]string{"history", "--json"}, args...)...).exits(0).stdout.String()
	require.NoError(s.t, json.Unmarshal([]byte(out), &history))
	require.NotEmpty(s.t, history.Entries)
	return history.Entries
}

func TestTwoProcessesRacingOnSQLiteRunANodeOnce(t *testing.T) {
	t.Parallel()
	l := newLab(t, gated, nodes("workflow: base", "w1"))
	raceForOneNode(t, l, &l.site, &l.site)
}

// raceForOneNode starts from no store, so the two race to make that too.
func raceForOneNode(t *testing.T, l *labSite, one, other *site) {
	began := time.Now()
	winner, loser := one.start("apply", "--yes"), other.start("apply", "--yes")
	select {
	case <-winner.ended:
		winner, loser = loser, winner
	case <-loser.ended:
	case <-time.After(patience):
		require.FailNow(t, "neither gave way", "%s\n%s", winner.output(), loser.output())
	}
	refusal := loser.exits(3).output()
	winner.awaitOutput("at the gate")
	assert.Equal(t, "provisioning", other.status().node("w1").State)
	l.openGate("w1")
	winner.exits(0)
	assert.Equal(t, gatedOnce, l.trace("w1"))
	assert.Equal(t, 1, l.Stats("w1").PowerOns)
	assert.Contains(t, other.run(0, "logs", "w1"), "at the gate")

	host, err := os.Hostname()
	require.NoError(t, err)
	entries := other.exportedHistory()
	first := entries[0]
	require.NotEmpty(t, first.Who)
	for _, e := range entries {
		assert.Equal(t, []string{first.Who, host, first.Run, "apply", "w1"}, []string{e.Who, e.Where, e.Run, e.Command, e.Node})
		assert.WithinRange(t, e.Time, began, time.Now())
	}
	assert.Contains(t, one.run(0, "history"), first.Who+"@"+host)
	assert.Regexp(t, `locked by `+first.Who+"@"+host+`.* since .*\d\d:\d\d`, refusal)
	assert.Contains(t, refusal, fmt.Sprint("pid ", winner.cmd.Process.Pid))
}
