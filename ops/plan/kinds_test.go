package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

const kinds = `
clusters:
  main: {driver: etcd}
  apps: {driver: kubernetes, kubeconfig: admin.conf, etcd: main}
  db: {driver: script, members: m, join: j, leave: l, drain: d, min_members: 3}
nodes:
  - {name: "cp[1-3]", address: "192.0.2.[1-3]", bmc: "198.51.100.[1-3]", cluster: apps, member: {role: control-plane}}
  - {name: "w[1-2]", address: "192.0.2.[4-5]", bmc: "198.51.100.[4-5]", cluster: apps}
  - {name: "db[1-4]", address: "192.0.2.[6-9]", bmc: "198.51.100.[6-9]", cluster: db}
`

// kindsPlan plans against a fleet that is well, but for what ails says: NODE=new, dead, dark, sick or precious.
func kindsPlan(t *testing.T, request, ails string) string {
	inv, err := inventory.Parse("/site/dc1.yaml", []byte(kinds))
	require.NoError(t, err)
	snap, clusters := fleet.Snapshot{StoreID: "ours"}, map[string]*fleet.Cluster{}
	for _, name := range []string{"apps", "db", "main"} {
		c := &fleet.Cluster{
			Name: name, Floor: observe.Floor(inv.Clusters[name]), ClusterView: fleet.ClusterView{Answered: true, ID: name},
		}
		if name == "db" {
			c.Record = &fleet.ClusterRecord{Name: name, ID: name}
		}
		clusters[name], snap.Clusters = c, append(snap.Clusters, c)
	}
	for _, n := range inv.Nodes {
		is := func(what ...string) bool {
			return slices.ContainsFunc(what, func(w string) bool { return strings.Contains(ails, n.Name+"="+w) })
		}
		id := fleet.Identity{Serial: n.Name}
		node := &fleet.Node{Name: n.Name, Want: observe.Want(n), Seen: fleet.Seen{
			At: time.Unix(1, 0), Power: fleet.PowerOn, BMC: fleet.Probe{OK: true},
			SSH: fleet.Probe{OK: true}, Identity: id, Host: fleet.Host{Identity: id},
		}}
		snap.Nodes = append(snap.Nodes, node)
		if is("new") {
			continue
		}
		if is("dead", "dark") {
			node.Seen.SSH = fleet.Probe{Problem: &fleet.Problem{Reason: "no SSH"}}
		}
		if is("dark") {
			node.Seen.BMC, node.Seen.Power = fleet.Probe{Problem: &fleet.Problem{Reason: "no BMC"}}, fleet.PowerUnknown
		}
		if is("precious") {
			node.Seen.Unusable = map[string]string{"drain apps": "a drain would lose pod x"}
		}
		node.Record = fleet.Record{Phase: fleet.PhaseProvisioned, Seat: &fleet.Seat{Cluster: n.Cluster.Name, MemberID: n.Name}}
		m := fleet.Member{
			Peer:    fleet.Peer{ID: n.Name, Name: n.Name, Address: n.Address, Worker: n.Member.Role == inventory.Worker},
			Healthy: !is("dead", "dark", "sick"),
		}
		c := clusters[n.Cluster.Name]
		c.Members = append(c.Members, m)
		if n.Member.Role == inventory.ControlPlane {
			m.Leader = n.Name == "cp1"
			clusters["main"].Members = append(clusters["main"].Members, m)
		}
	}
	p, err := plan.Make(inv, fleet.NewSnapshot(snap), parseRequest(t, strings.Fields(request)))
	require.NoError(t, err)
	var words []string
	for _, s := range p.Steps {
		words = append(words, strings.TrimSuffix(fmt.Sprintf("%s:%s", s.Action, s.Binding.Subject), ":"))
	}
	for _, wave := range p.Waves {
		words = append(words, "["+wave.String()+"]")
	}
	for _, r := range p.Refusals {
		words = append(words, "refused: "+r.Reason)
	}
	return strings.Join(words, " ")
}

func TestPlansForKubernetesAndScriptClusters(t *testing.T) {
	for _, c := range []struct{ request, ails, want string }{
		{"apply", "", ""},
		{"apply", "w1=new", "prepare connect join:apps health"},
		{"apply", "w1=new cp2=dead", "prepare connect join:apps health"},
		{"apply", "cp3=new", "prepare connect join:apps health"},
		{"apply cp3", "cp3=new cp2=dead", "refused: main has 2 voters, 1 healthy (not cp2), and a dead voter leaves before another joins; bring it back, mark it absent, or: rackhand leave cp2 (--force quorum overrides this)"},
		{"drain w1", "", "hold drain:apps"},
		{"drain w1", "w1=precious", "refused: a drain would lose pod x (--force drain overrides this)"},
		{"leave w1", "", "hold drain:apps leave:apps stop:apps"},
		{"leave cp2", "", "hold drain:apps leave:main leave:apps stop:apps"},
		{"leave cp2", "cp3=dead", "refused: main has 3 voters, 2 healthy (not cp3); without cp2, 1 of 2 would be healthy, and quorum needs 2 (--force quorum overrides this)"},
		{"leave cp3", "cp3=dead", "hold leave:main fence:apps leave:apps"},
		{"leave w1", "w1=dead", "hold fence:apps leave:apps"},
		{"leave w1", "w1=sick", "hold stop:apps leave:apps"},
		{"leave w1", "w1=dark", "refused: it is dead in apps, and its pods may still run: no BMC (--force drain overrides this)"},
		{"leave w1 --force=drain", "w1=dark", "hold leave:apps"},
		{"reboot w1", "", "drain:apps restart connect health undrain:apps [w1]"},
		{"reboot cp1", "", "drain:apps restart connect health undrain:apps [cp1: apps keeps 2 of 3 voters, and needs 1; main keeps 2 of 3 voters, and needs 2]"},
		{"provision w1", "", "prepare drain:apps leave:apps connect stop:apps join:apps health [w1]"},
		{"leave db1", "", "hold drain:db leave:db"},
		{"leave db1", "db2=dead", "refused: db has 4 voters, 3 healthy (not db2); without db1, 2 of 3 would be healthy, and quorum needs 3 (--force quorum overrides this)"},
		{"leave db1", "db1=dead db2=dead", "hold leave:db"},
	} {
		t.Run(c.request+" "+c.ails, func(t *testing.T) { require.Equal(t, c.want, kindsPlan(t, c.request, c.ails)) })
	}
}
