package script

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const site = `
clusters:
  db: {driver: script, members: m, join: j, leave: l}
nodes:
  - {name: "n[1-3]", address: "127.0.0.[1-3]", cluster: db}
  - {name: n4, address: 127.0.0.4, cluster: db, member: {role: worker}}
`

// fixedHost is a host whose members command prints this, or hangs.
type fixedHost string

const hangs fixedHost = "hangs"

func (fixedHost) Connect(context.Context) error { return nil }

func (fixedHost) RunOnce(context.Context, string, ssh.Command) error { return nil }

func (s fixedHost) Output(ctx context.Context, _ string, _ map[string]string) (string, error) {
	if s == hangs {
		<-ctx.Done()
	}
	return string(s), ctx.Err()
}

// lists is a list of healthy members, given by their numbers.
func lists(numbers string) (out fixedHost) {
	for _, n := range numbers {
		out += fixedHost("n" + string(n) + " 127.0.0." + string(n) + " up\n")
	}
	return out
}

func newDriver(t *testing.T, hosts ...fixedHost) (*Driver, cluster.Known) {
	inv, err := inventory.Parse("/site/dc1.yaml", []byte(site))
	require.NoError(t, err)
	known, byName := cluster.Known{ID: "db"}, map[string]Host{}
	for i, host := range hosts {
		n := inv.Nodes[i]
		byName[n.Name], known.Members = host, append(known.Members, fleet.Peer{ID: n.Name, Name: n.Name, Address: n.Address})
	}
	return New(inv, inv.Clusters["db"], func(n *inventory.Node) Host { return byName[n.Name] },
		func(context.Context) map[string]fleet.Record { return nil }), known
}

func TestTheListIsRead(t *testing.T) {
	d, _ := newDriver(t)
	members, err := d.parse("# name address\r\n\nx@y [::1]:8301 down voter\r\n  n4\t127.0.0.4:80 up\nn1 n1.example up leader # first\nz ::2 up worker")
	require.NoError(t, err)
	assert.Equal(t, []fleet.Member{
		{Peer: fleet.Peer{ID: "n1", Name: "n1", Address: "n1.example"}, Healthy: true, Leader: true},
		{Peer: fleet.Peer{ID: "n4", Name: "n4", Address: "127.0.0.4", Worker: true}, Healthy: true},
		{Peer: fleet.Peer{ID: "x@y", Name: "x@y", Address: "::1"}, Reason: "cluster db lists it as down"},
		{Peer: fleet.Peer{ID: "z", Name: "z", Address: "::2", Worker: true}, Healthy: true},
	}, members)

	for out, want := range map[string]string{
		"n1 127.0.0.1":                 "too few words",
		"n1 127.0.0.1 alive":           `"alive" is neither up nor down`,
		"n1 http://127.0.0.1 up":       `"http://127.0.0.1" is not a valid address`,
		"n1 * up":                      `"*" is not a valid address`,
		"--all 127.0.0.1 up":           `"--all" is not a valid name`,
		"n1 127.0.0.1 up voter worker": `"worker" is not expected there`,
		"n1 a up\nn1 b up":             `it printed "n1 b up": that name is listed twice`,
	} {
		_, err := d.parse(out)
		assert.ErrorIs(t, err, errFormat, out)
		assert.ErrorContains(t, err, want)
	}
}

func TestWhoIsBelieved(t *testing.T) {
	for name, c := range map[string]struct {
		hosts []fixedHost
		want  string
	}{
		"a removed member has an old list":   {[]fixedHost{lists("123"), lists("23"), lists("23")}, "n2 n3"},
		"a removed member is now alone":      {[]fixedHost{lists("1"), lists("23"), lists("23")}, "n2 n3"},
		"it is alone, and a survivor is out": {[]fixedHost{lists("1"), lists("23"), ""}, "n2 n3"},
		"the first two hang":                 {[]fixedHost{hangs, hangs, lists("1234"), lists("1234")}, "n1 n2 n3 n4"},
		"one has yet to see a newcomer":      {[]fixedHost{lists("12"), lists("123")}, "n1 n2 n3"},
		"two halves": {[]fixedHost{lists("1"), lists("2")},
			"cluster db is split: n1 and n2 don't list each other; stop the one that is not in it"},
		"it is not healthy": {[]fixedHost{"n1 127.0.0.1 down"},
			"cluster db doesn't answer: members on n1 lists it as down"},
	} {
		t.Run(name, func(t *testing.T) {
			d, known := newDriver(t, c.hosts...)
			view := d.Observe(t.Context(), known)
			if !view.Answered {
				assert.Equal(t, c.want, view.Problem.Reason)
				return
			}
			var names []string
			for _, m := range view.Members {
				names = append(names, m.Name)
			}
			assert.Equal(t, c.want, strings.Join(names, " "))
		})
	}
}

func TestJoinIsNeverRunWithoutPeers(t *testing.T) {
	const list = "n1 127.0.0.1 up worker\nn2 127.0.0.2 down\n"
	d, known := newDriver(t, list, "")
	ctx, cancel := context.WithCancel(t.Context())
	err := d.Join(ctx, known, cluster.Node{
		Name: "n3", Address: "127.0.0.3", Progress: func(string) { cancel() },
		Run: func(context.Context, string, map[string]string) error { t.Error("join was run"); return nil },
	})
	assert.EqualError(t, err, "cluster db has no healthy voter to join")
	assert.Equal(t, fault.Transient, fault.KindOf(err))
}
