package tui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rackhand/rackhand/ops/fleet"
)

func (f *fakeEngine) cutPower(names ...string) {
	for _, name := range names {
		f.set(name, func(n *fleet.Node) { n.Seen.Power = fleet.PowerOff })
	}
}

func TestSortingKeepsTheCursorOnItsNode(t *testing.T) {
	f := newFake(t, `nodes: [{name: w10}, {name: w9}, {name: a1}]`)
	f.fail("a1", "broken")
	o := sitDown(t, f)
	o.types("o")
	o.sees("STATE↓", "a1 ✗ error on - broken › w10")
	f.fail("w9", "broken")
	o.sees("w9 ✗ error on - broken a1 ✗ error on - broken › w10")
	o.types("o")
	o.sees("NODE↓", "a1 ✗ error on - broken w9 ✗ error on - broken › w10")
	o.types("O")
	o.sees("NODE↑", "REASON › w10")
}

func TestFilteringByKeyAndRange(t *testing.T) {
	f := newFake(t, smallRack+"  - {name: db, labels: {role: database}}\n")
	f.cutPower("w02", "cp3")
	o := sitDown(t, f)
	for filter, want := range map[string]string{
		"rack=B2": "w[01-04]", "power!=on": "cp3,w02", "rack=a1,b2 state=unhealthy w0": "w02",
		"role=database": "db", "w[01,03-09]": "w[01,03-04]",
	} {
		o.types("/" + filter + enter + "*:")
		o.sees("Actions for " + want + " ─")
		o.types(esc + "*" + esc + "g")
		o.sees("› cp1")
		o.seesNo("marked")
	}
}

func TestAnOldReadingSaysHowOld(t *testing.T) {
	f := newFake(t, smallRack)
	f.set("w01", func(n *fleet.Node) { n.Seen.At = time.Now().Add(-3*time.Hour - time.Minute) })
	f.set("w02", func(n *fleet.Node) { n.Seen.At = time.Now().Add(-time.Hour) }) // the fake's period is an hour
	sitDown(t, f).sees("w01 ● ready on - seen 3h ago w02 ● ready on - w03")
}

func TestARackThatLostItsPowerStandsOut(t *testing.T) {
	f := newFake(t, smallRack)
	f.cutPower("w01", "w02", "w03", "w04")
	o := sitDown(t, f)
	o.types("2")
	o.sees("┌ a1 ─", "┌ b2 ─", "─ ✗ all ┐", "│› ● cp1 │ │ ▲ w01 off │")
	o.types("jL")
	o.sees("› ▲ w02", "w02 ▲ unhealthy off - powered off")
	o.types("M")
	o.sees("4 marked")
	o.types("H:power on" + enter)
	assert.Equal(t, []string{"w01", "w02", "w03", "w04"}, f.nextRun(t).plan.Nodes())
	o.types("1")
	o.sees("› cp2")
}

func TestTenThousandNodesInTheirRacks(t *testing.T) {
	var yaml strings.Builder
	yaml.WriteString("nodes:\n")
	for rack := range 250 {
		fmt.Fprintf(&yaml, "  - {name: \"r%03[1]d-[01-40]\", rack: r%03[1]d}\n", rack)
	}
	f := newFake(t, yaml.String())
	f.fail("r249-40", "broken")
	o := sitDown(t, f)
	o.types("2jjL")
	o.sees("lines 1-16 of 250", "r002 "+strings.Repeat("●", 40), "r002-02 ● ready")
	o.types("G")
	o.sees("r249 "+strings.Repeat("●", 39)+"✗ ✗ 1", "r249-40 ✗ error")
	o.types("/r007-03" + enter + "jL")
	o.sees("r006 r007 ● r008", "r007-03 ● ready")
}

const clustered = `
name: dc1
nodes: [{name: "cp[1-4]", address: "192.0.2.[1-4]", cluster: main, pools: [api]}]
clusters: {main: {driver: etcd}}
pools: {api: {driver: hosts, file: api.hosts, name: api.example}}
`

func newClustered(t *testing.T) *fakeEngine {
	f := newFake(t, clustered)
	for i := range f.nodes {
		n := &f.nodes[i]
		address := f.inv.Nodes[i].Address
		n.Want = fleet.Want{Address: address, MemberName: n.Name, MemberAddress: address, Cluster: "main", Pools: []string{"api"}}
		n.Record.Seat = &fleet.Seat{Cluster: "main", MemberID: n.Name}
	}
	member := func(id, address string) fleet.Member {
		return fleet.Member{Peer: fleet.Peer{ID: id, Name: id, Address: address}, Healthy: true}
	}
	members := []fleet.Member{
		member("cp1", "192.0.2.1"), member("cp2", "192.0.2.2"), member("cp3", "192.0.2.3"), member("e7", "192.0.2.99"),
	}
	members[0].Leader, members[2].Learner = true, true
	f.clusters = []*fleet.Cluster{
		{Name: "main", Record: &fleet.ClusterRecord{ID: "c"}, ClusterView: fleet.ClusterView{Answered: true, ID: "c", Members: members}},
	}
	f.pools = []*fleet.Pool{{Name: "api", Answered: true, Entries: []fleet.PoolEntry{{Address: "192.0.2.1", In: true}}}}
	return f
}

func TestWhoIsWantedBesideWhoIsIn(t *testing.T) {
	f := newClustered(t)
	f.link = &fleet.Link{Name: "bastion", Up: true}
	o := sitDown(t, f)
	o.sees("main: ● quorum 3/3, can lose 1, 1 unknown member ● via bastion", "2 drifted", "not in pool api")
	o.types(" 3")
	o.sees("› ● cp1 voter leader", "◐ cp3 voter learner", "▲ cp4 voter missing", "e7 unknown voter 192.0.2.99",
		"Pool api hosts ▲ 1 in, 4 wanted ● cp1 in in", "cp2 in out apply puts it back")
	o.types("jX")
	o.sees("Targets cp2 (1 node)") // not the mark, which can't be seen here
	o.types(esc + "jjjX")
	o.sees("› e7", "teardown: an unknown member can only leave")
	o.types(":leave" + enter)
	o.sees("Targets e7 (1 node)")
}

func TestALineThatGoesPassesTheCursorToNobody(t *testing.T) {
	f := newClustered(t)
	o := sitDown(t, f)
	o.types("3jjjj")
	o.sees("› e7")
	f.set("cp1", func(*fleet.Node) { f.clusters[0].Members = f.clusters[0].Members[:3] })
	o.seesNo("e7")
	o.types("X")
	o.sees("teardown: no node is chosen")
}

func TestTheMouseScrollsAndPoints(t *testing.T) {
	const wheelUp, wheelDown, click = "\x1b[<64;10;%dM", "\x1b[<65;10;%dM", "\x1b[<0;10;%dM"
	f := newFake(t, smallRack)
	f.say("w01", "line %d.", 1, 50)
	o := sitDown(t, f)
	o.types(fmt.Sprintf(click, 7))
	o.sees("› cp3")
	o.types("g" + fmt.Sprintf(wheelDown, 5) + "l")
	o.sees("› w01", "line 50.")
	o.types(fmt.Sprintf(wheelUp, 20))
	o.sees("› w01", "paused, ↓ 3 more")
	assert.Contains(t, o.output(), "\x1b[?1002h")
}
