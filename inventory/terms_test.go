package inventory

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const racks = `
pools: {web: {driver: hosts, file: f, name: web}, api: {driver: hosts, file: f, name: api}}
groups: {spare: {}}
nodes:
  - {name: w1, address: 192.0.2.1, rack: a1, pools: [web, api], labels: {disks: "ssd,hdd"}}
  - {name: w2, address: 192.0.2.2, rack: a2, pools: api, labels: {disks: ssd}}
  - {name: w3, rack: a3, labels: {disks: hdd}}
  - {name: w4}
`

func observed(n *Node, key string) string {
	return map[string]string{
		"w1 power": "on", "w2 power": "off", "w3 power": "unknown", "w1 alert": "true", "w2 alert": "false",
	}[n.Name+" "+key]
}

func TestListsNegationAndExcept(t *testing.T) {
	inv := parse(t, racks)
	for _, c := range []struct{ term, except, want, err string }{
		{term: "rack=a1,a2", want: "w1 w2"},
		{term: "rack!=a1", want: "w2 w3 w4"},
		{term: "rack!=a1,a3", except: "w4", want: "w2"},
		{term: "disks=ssd,hdd", want: "w1"},
		{term: "disks=hdd,ssd", want: "w2 w3"},
		{term: "pool=api", want: "w1 w2"},
		{term: "pool!=web", except: "w[3-4]", want: "w2"},
		{term: "group!=spare", want: "w1 w2 w3 w4"},
		{term: "power!=on", want: "w2"},
		{term: "power=off,unknown", want: "w2 w3"},
		{term: "alert=no", want: "w2"},
		{term: "alert!=false", want: "w1"},
		{term: "state=rebooting,updating"},
		{term: "rack=a1,a22", err: `names rack "a22", which no node has`},
		{term: "disks!=sssd", err: `did you mean "ssd"?`},
		{term: "pool=wbe", err: `did you mean "web"?`},
		{term: "power=of", err: "names no power state"},
		{term: "rack=a1,", err: "empty value"},
		{term: "rack!=", err: "not KEY=VALUE"},
		{term: "powr=on", err: `did you mean "power"?`},
		{term: "rack=a1", except: "w9", err: `--except: unknown node "w9"`},
		{term: "rack=a1", except: "w2 ,", err: "--except: the node name is empty"},
	} {
		nodes, err := inv.Select(Selector{Labels: []string{c.term}, Except: strings.Fields(c.except)}, observed)
		if c.err == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, c.err)
		}
		assert.Equal(t, c.want, names(nodes), c)
	}

	nodes, err := inv.Select(Selector{Except: []string{"w1"}}, nil)
	require.NoError(t, err)
	assert.Empty(t, nodes, "leaving one out doesn't choose the others")

	warnings := inv.Unmatched(Selector{Labels: []string{"rack=a1", "group=spare", "disks=sssd"}})
	require.Len(t, warnings, 1)
	assert.ErrorContains(t, warnings[0],
		`selector "disks=sssd" names disks "sssd", which no node has; did you mean "ssd"?`)
	assert.Subset(t, inv.Terms(), []string{"pool=web", "power=on", "member=learner", "drift=true", "alert=true"})
}

func TestALabelKeepsTheNameOfANewerKey(t *testing.T) {
	for key, value := range map[string]string{
		"power": "on", "member": "member", "drift": "true", "alert": "true", "pool": "api",
	} {
		inv := parse(t, racks+"  - {name: labelled, labels: {"+key+": "+value+"}}\n")
		sel := Selector{Labels: []string{key + "=" + value}}
		nodes, err := inv.Select(sel, func(*Node, string) string { return value })
		require.NoError(t, err)
		assert.Equal(t, "labelled", names(nodes))
		assert.Empty(t, inv.LiveKeys(sel))
		assert.Equal(t, key != "pool", sel.Live())
	}
}
