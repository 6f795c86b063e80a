package script

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster/clustertest"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

func TestConformance(t *testing.T) {
	clustertest.Run(t, clustertest.Capabilities{Create: true, Serves: true, Restart: true}, newRig)
}

const rigInventory = `
defaults: {timeouts: {ssh: 1s}}
clusters:
  db: {driver: script, members: members, join: join, leave: leave, start: start, stop: stop}
nodes:
  - {name: "n[1-3]", address: "127.0.0.[1-3]", cluster: db}
`

// A rig simulates a clustered service, with commands that behave as the manual asks of an operator's.
type rig struct {
	t        *testing.T
	driver   *Driver
	machines []*machine
	used     int

	mu sync.Mutex // guards the state of all machines
}

// A machine is one node of a rig. It implements Host.
type machine struct {
	*inventory.Node
	rig *rig

	// clusterOf is the machine that created this one's cluster. It is nil unless this one is a member.
	clusterOf                *machine
	hasData, running, silent bool
}

func newRig(t *testing.T) clustertest.Rig {
	inv, err := inventory.Parse("/site/dc1.yaml", []byte(rigInventory))
	require.NoError(t, err)
	r, records := &rig{t: t}, map[string]fleet.Record{}
	for _, n := range inv.Nodes {
		r.machines = append(r.machines, &machine{Node: n, rig: r})
		records[n.Name] = fleet.Record{Seat: &fleet.Seat{Cluster: "db"}}
	}
	host := func(n *inventory.Node) Host { return r.at(n.Address) }
	r.driver = New(inv, inv.Clusters["db"], host, func(context.Context) map[string]fleet.Record { return records })
	return r
}

func (r *rig) at(address string) *machine {
	for _, m := range r.machines {
		if m.Address == address {
			return m
		}
	}
	panic("no machine has the address " + address)
}

func (r *rig) Driver() cluster.Driver { return r.driver }

func (r *rig) NewNode() cluster.Node {
	m := r.machines[r.used]
	r.used++
	return cluster.Node{Name: m.Name, Address: m.Address, Run: m.run, Progress: func(text string) { r.t.Log(text) }}
}

func (r *rig) Running(node cluster.Node) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.at(node.Address).running
}

func (r *rig) Silence(node cluster.Node) { r.at(node.Address).silent = true }

func (m *machine) Connect(context.Context) error { return nil }

func (m *machine) RunOnce(ctx context.Context, _ string, c ssh.Command) error {
	return m.run(ctx, c.Script, c.Env)
}

func (m *machine) run(_ context.Context, script string, env map[string]string) error {
	m.rig.mu.Lock()
	defer m.rig.mu.Unlock()
	switch script {
	case "join":
		m.clusterOf, m.hasData, m.running = m, true, true
		if peers := strings.Fields(env["RACKHAND_PEERS"]); len(peers) > 0 {
			m.clusterOf = m.rig.at(peers[0]).clusterOf
		}
	case "leave":
		leaver := m.rig.at(env["RACKHAND_MEMBER_ADDRESS"])
		leaver.clusterOf, leaver.running = nil, false
	case "start":
		m.running = m.clusterOf != nil
	case "stop":
		m.running = false
	default:
		return &ssh.ExitError{Status: 127, Last: script + ": not found"}
	}
	return nil
}

// Output is the members command.
func (m *machine) Output(ctx context.Context, _ string, _ map[string]string) (string, error) {
	if m.silent || errors.Is(ctx.Err(), context.Canceled) {
		<-ctx.Done()
		return "", ctx.Err()
	}
	m.rig.mu.Lock()
	defer m.rig.mu.Unlock()
	if !m.hasData {
		return "", nil
	}
	if !m.running {
		return "", &ssh.ExitError{Status: 1, Last: "the service is not running"}
	}
	var list strings.Builder
	for _, other := range m.rig.machines {
		if other.clusterOf != m.clusterOf {
			continue
		}
		state := "down"
		if other.running {
			state = "up"
		}
		fmt.Fprintln(&list, other.Name, other.Address, state)
	}
	return list.String(), nil
}
