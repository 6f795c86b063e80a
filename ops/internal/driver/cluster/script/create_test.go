package script

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

// A firstNode is a host whose members command gives one result until join has run, and a cluster of one after.
type firstNode struct {
	fixedHost
	err    error
	joined bool
}

func (f *firstNode) Output(context.Context, string, map[string]string) (string, error) {
	if f.joined {
		return string(lists("1")), nil
	}
	return string(f.fixedHost), f.err
}

func (f *firstNode) newDriver(t *testing.T, seat fleet.Seat) (*Driver, cluster.Node) {
	d, _ := newDriver(t)
	d.startupTimeout = 0
	d.host = func(*inventory.Node) Host { return f }
	d.records = func(context.Context) map[string]fleet.Record { return map[string]fleet.Record{"n1": {Seat: &seat}} }
	node := cluster.Node{Name: "n1", Address: "127.0.0.1", Progress: func(string) {}}
	node.Run = func(context.Context, string, map[string]string) error {
		f.joined = true
		return nil
	}
	return d, node
}

func TestCreateRunsJoinOnlyOnANodeThatIsInNoCluster(t *testing.T) {
	for name, c := range map[string]struct {
		host    firstNode
		left    bool
		joins   bool
		refusal string
	}{
		"blank":                 {joins: true},
		"left an ended cluster": {host: firstNode{fixedHost: lists("12")}, left: true, joins: true},
		"down in a cluster":     {host: firstNode{fixedHost: "n1 127.0.0.1 down\n" + lists("2")}, refusal: "rackhand adopt"},
		"lists only another":    {host: firstNode{fixedHost: lists("2")}, refusal: "rackhand adopt"},
		"stopped":               {host: firstNode{err: &ssh.ExitError{Status: 7}}, refusal: "may hold a cluster's data"},
		"garbled":               {host: firstNode{fixedHost: "Node Address Status"}, refusal: "neither up nor down"},
		"can't be asked":        {host: firstNode{err: errors.New("login refused")}, refusal: "login refused"},
	} {
		t.Run(name, func(t *testing.T) {
			d, node := c.host.newDriver(t, fleet.Seat{Cluster: "db"})
			node.Left = c.left
			view, err := d.Create(t.Context(), "", node)
			assert.Equal(t, c.joins, c.host.joined)
			if c.refusal != "" {
				assert.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			assert.Len(t, view.Members, 1)
		})
	}
}

func TestANodeOnRecordIsAskedUnlessItHasLeft(t *testing.T) {
	for _, left := range []bool{false, true} {
		host := &firstNode{fixedHost: lists("12")}
		d, node := host.newDriver(t, fleet.Seat{Cluster: "db", MemberID: "n1", Left: left})
		has, err := d.HasData(t.Context(), node)
		require.NoError(t, err)
		assert.Equal(t, !left, has)
		id, err := d.Serves(t.Context(), node.Address)
		require.NoError(t, err)
		assert.Equal(t, !left, id == "db")
	}
}

func TestAMemberThatIsListedAtItsHostsAddressDoesNotJoinAgain(t *testing.T) {
	d, known := newDriver(t, lists("12"), lists("12"))
	node := cluster.Node{Name: "n2", Address: "127.0.1.2", Host: "127.0.0.2", Progress: func(string) {}}
	node.Run = func(context.Context, string, map[string]string) error { return errors.New("join was run") }
	assert.NoError(t, d.Join(t.Context(), known, node))
}
