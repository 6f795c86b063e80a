package plan_test

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

// A world is a model of machines, one cluster called main, one pool called api, and a store.
// It can be observed, and it can take a plan's steps as the executor would.
type world struct {
	t        require.TestingT
	inv      *inventory.Inventory
	machines map[string]*machine
	records  map[string]*fleet.Record
	cluster  *fleet.ClusterRecord
	// members are the live cluster's, by ID; empty while there is none.
	members  map[string]*member
	pool     map[string]bool
	poolDown bool
	nextID   int
}

type machine struct {
	on, bmcDead, sick, running, data, foreign, inMemory bool
	mark                                                string
}

type member struct {
	node    string
	learner bool
}

const sections = `
name: dc1
workflows:
  base:
    provision: [{run: one}, {run: two}]
    teardown: [{run: undo}]
  install:
    provision: [{netboot: installer}, {write_image: os.raw}, {run: chroot}, {boot: disk}, {run: one}]
    teardown: [{netboot: installer}, {wipe: os}]
  preseeded:
    provision: [{netboot: debian}, {boot: disk}]
netboot:
  interface: eth1
  profiles: {installer: {kernel: k}, debian: {kernel: k, answer: preseed.cfg}}
clusters:
  main: {driver: etcd}
pools:
  api: {driver: hosts, file: api.hosts, name: api.example}
groups:
  voter: {workflow: base, cluster: main, pools: [api]}
  worker: {workflow: base}
nodes:
`

func newWorld(t require.TestingT) *world {
	return &world{t: t, machines: map[string]*machine{}, records: map[string]*fleet.Record{}, members: map[string]*member{}, pool: map[string]bool{}}
}

// load takes each node as a name and its keys. A node keeps its address for as long as it keeps its place.
func (w *world) load(nodes [][2]string) {
	text := sections
	for i, n := range nodes {
		host := strconv.Itoa(i + 1)
		text += "  - {name: " + n[0] + ", address: 192.0.2." + host + ", bmc: 198.51.100." + host + ", " + n[1] + "}\n"
		if w.machines[n[0]] == nil {
			w.machines[n[0]], w.records[n[0]] = &machine{}, &fleet.Record{}
		}
	}
	var err error
	w.inv, err = inventory.Parse("/site/dc1.yaml", []byte(text))
	require.NoError(w.t, err, text)
}

func (w *world) memberID(node string) string {
	for id, m := range w.members {
		if m.node == node {
			return id
		}
	}
	return ""
}

func (w *world) runs(m *member) bool {
	machine := w.machines[m.node]
	return machine.on && machine.running
}

func (w *world) hasQuorum() bool {
	voters, up := 0, 0
	for _, m := range w.members {
		if !m.learner {
			voters++
			if w.runs(m) {
				up++
			}
		}
	}
	return up >= fleet.Majority(voters)
}

func (w *world) peers() []fleet.Peer {
	var peers []fleet.Peer
	for _, id := range slices.Sorted(maps.Keys(w.members)) {
		m := w.members[id]
		peers = append(peers, fleet.Peer{ID: id, Name: m.node, Address: w.inv.Node(m.node).Address, Learner: m.learner})
	}
	return peers
}

func (w *world) observeCluster() *fleet.Cluster {
	c := &fleet.Cluster{Name: "main", Record: w.cluster}
	peers := w.peers()
	c.Answered = slices.ContainsFunc(peers, func(p fleet.Peer) bool { return w.runs(w.members[p.ID]) && !p.Learner })
	if c.Answered {
		c.ID = "c1"
	} else if c.Problem, peers = (&fleet.Problem{Reason: "no member of main answers"}), nil; w.cluster != nil {
		peers = w.cluster.Members
	}
	leader := false
	for _, p := range peers {
		live := w.members[p.ID]
		up := live != nil && w.runs(live)
		m := fleet.Member{Peer: p, Healthy: up && w.hasQuorum(), Stopped: !up && w.machines[p.Name].on}
		m.Foreign = w.machines[p.Name].foreign
		if m.Healthy = m.Healthy && !m.Foreign; !m.Healthy {
			m.Reason = "its member is not healthy"
		}
		m.Leader = m.Healthy && !p.Learner && !leader
		leader = leader || m.Leader
		c.Members = append(c.Members, m)
	}
	return c
}

func (w *world) observe() *fleet.Snapshot {
	snap := fleet.Snapshot{Store: "/site/store", StoreID: "ours", Clusters: []*fleet.Cluster{w.observeCluster()}}
	pool := &fleet.Pool{Name: "api", Answered: !w.poolDown}
	if w.poolDown {
		pool.Problem = &fleet.Problem{Reason: "pool api doesn't answer"}
	}
	for _, n := range w.inv.Nodes {
		m := w.machines[n.Name]
		seen := fleet.Seen{At: time.Unix(1, 0), Power: fleet.PowerOff, BMC: fleet.Probe{OK: true}, Identity: fleet.Identity{Serial: "SN-" + n.Name}}
		seen.SSH.Problem = &fleet.Problem{Reason: "SSH doesn't answer"}
		if m.on {
			seen.Power, seen.SSH, seen.Host = fleet.PowerOn, fleet.Probe{OK: true}, fleet.Host{Identity: seen.Identity, Mark: m.mark}
			seen.Checks, seen.Data = []fleet.Check{{OK: !m.sick, Reason: "a check fails"}}, m.data
		}
		if seen.InInstaller = m.on && m.inMemory; seen.InInstaller {
			seen.SSH = fleet.Probe{Problem: &fleet.Problem{Reason: "it is running the in-memory system"}}
		}
		if m.bmcDead {
			seen.Power, seen.Identity = fleet.PowerUnknown, fleet.Identity{}
			seen.BMC = fleet.Probe{Problem: &fleet.Problem{Reason: "its BMC doesn't answer"}}
		}
		if w.pool[n.Name] && !w.poolDown {
			pool.Entries = append(pool.Entries, fleet.PoolEntry{Address: n.Address, In: true})
		}
		snap.Nodes = append(snap.Nodes, &fleet.Node{Name: n.Name, Want: observe.Want(n), Record: w.records[n.Name].Clone(), Seen: seen})
	}
	snap.Pools = []*fleet.Pool{pool}
	return fleet.NewSnapshot(snap)
}

func (w *world) plan(req plan.Request) *plan.Plan {
	p, err := plan.Make(w.inv, w.observe(), req)
	require.NoError(w.t, err)
	return p
}

func (w *world) recordMembers() {
	w.cluster = &fleet.ClusterRecord{Name: "main", ID: "c1", Members: w.peers()}
}

func (w *world) seat(node string) {
	if w.memberID(node) == "" {
		w.nextID++
		w.members["m"+strconv.Itoa(w.nextID)] = &member{node: node}
	}
	w.members[w.memberID(node)].learner = false
	w.machines[node].running, w.machines[node].data = true, true
	w.records[node].Seat = &fleet.Seat{Cluster: "main", MemberID: w.memberID(node)}
	w.recordMembers()
}

func (w *world) powerOff(node string) { w.machines[node].on, w.machines[node].running = false, false }

func lift(r *fleet.Record, kinds ...fleet.HoldKind) {
	r.Holds = slices.DeleteFunc(r.Holds, func(h fleet.Hold) bool { return slices.Contains(kinds, h.Kind) })
}

// begin saves a step's intent.
func (w *world) begin(s plan.Step, req plan.Request) {
	r := w.records[s.Node]
	r.Work = &fleet.Work{Doing: s.Binding.Doing, Step: s.Summary}
	if s.Binding.Doing != "" || s.Action == plan.ActSettle {
		r.Fault = nil
	}
	if kind := s.Binding.Hold; kind != "" {
		lift(r, kind)
		r.Holds = append(r.Holds, fleet.Hold{Kind: kind, Who: "ops", Pending: true, Bulk: req.Bulk()})
	}
	if (s.Action == plan.ActPoolAdd || s.Action == plan.ActPoolRemove && s.Risk != plan.Safe) && len(r.Pools) == 0 {
		r.Pools = []string{"api"}
	}
}

// finish carries a step out, and reports whether it succeeded.
func (w *world) finish(s plan.Step, last bool) bool {
	r := w.records[s.Node]
	if !w.act(s) {
		r.Work = nil
		r.Fault = &fleet.Fault{Problem: fleet.Problem{Reason: "it did not work"}, Visible: true}
		return false
	}
	if s.Binding.Completes {
		r.Phase = fleet.PhaseProvisioned
	}
	if kind := s.Binding.Settles; kind != "" {
		if kind == fleet.HoldLeave || kind == fleet.HoldTeardown {
			if lift(r, fleet.HoldDrain); r.Seat != nil {
				r.Seat.Left = true
			}
		}
		if r.Hold(kind).Pending = false; kind == fleet.HoldTeardown {
			lift(r, fleet.HoldDrain, fleet.HoldLeave, fleet.HoldOff)
			r.Phase = fleet.PhaseRetired
		}
	}
	if last {
		if r.Work = nil; r.Turn != nil && r.Turn.Had {
			r.Turn = nil
		}
	}
	return true
}

func (w *world) act(s plan.Step) bool {
	r, m, id := w.records[s.Node], w.machines[s.Node], w.memberID(s.Node)
	switch s.Action {
	case plan.ActPrepare:
		*r = fleet.Record{Phase: fleet.PhaseProvisioning, Seat: r.Seat, Pools: r.Pools, Work: r.Work, Turn: r.Turn, Provision: fleet.Run{ID: "run", Length: 2, MayErase: s.Binding.MayErase}}
		if r.Turn != nil {
			r.Turn.Had = r.Turn.Verb == string(plan.Provision)
		}
	case plan.ActRelease:
		r.Holds = nil
	case plan.ActPowerOn:
		m.on = true
		lift(r, fleet.HoldOff)
	case plan.ActConnect:
		m.mark = "ours"
		return m.on
	case plan.ActNetboot, plan.ActBootDisk, plan.ActWriteImage, plan.ActWipe:
		m.on, m.inMemory = true, s.Action != plan.ActBootDisk
		if s.Action == plan.ActWriteImage {
			r.Disk = &fleet.Disk{Serial: "S1"}
		}
		fallthrough
	case plan.ActRun:
		run := &r.Provision
		if s.Binding.Teardown {
			run = &r.Teardown
		}
		if m.on {
			run.Steps = append(run.Steps, fleet.StepRun{Key: s.Binding.Subject, Outcome: fleet.Done})
		}
		return m.on
	case plan.ActFound:
		clear(w.members)
		w.seat(s.Node)
	case plan.ActJoin:
		if !m.on || !w.hasQuorum() {
			return false
		}
		w.seat(s.Node)
	case plan.ActStart:
		m.running = true
	case plan.ActHealth:
		return m.on && !m.sick
	case plan.ActPoolAdd:
		w.pool[s.Node] = true
	case plan.ActPoolRemove:
		others := slices.ContainsFunc(w.inv.Nodes, func(n *inventory.Node) bool { return n.Name != s.Node && w.pool[n.Name] })
		if s.Risk == plan.Safe && w.pool[s.Node] && !others && !s.Binding.MayEmpty {
			return false // the executor's own check, which only a repair may leave to it
		}
		w.pool[s.Node], r.Pools = false, nil
	case plan.ActLeave:
		if !w.hasQuorum() {
			return false
		}
		delete(w.members, id)
		m.running, r.Seat = false, &fleet.Seat{Cluster: "main", Left: true}
		w.recordMembers()
	case plan.ActEnd:
		r.Seat = &fleet.Seat{Cluster: "main", MemberID: id, Left: true}
		if w.cluster != nil {
			left := slices.DeleteFunc(slices.Clone(w.cluster.Members), func(p fleet.Peer) bool { return p.Name == s.Node })
			if w.cluster = (&fleet.ClusterRecord{Name: "main", ID: "c1", Ending: true, Members: left}); len(left) == 0 {
				w.cluster = nil
			}
		}
	case plan.ActStop:
		m.running, r.Seat = false, &fleet.Seat{Cluster: "main", Left: true, Stopped: true}
	case plan.ActPowerOff, plan.ActPowerSoft:
		w.powerOff(s.Node)
	case plan.ActPowerCycle, plan.ActRestart:
		if r.Turn != nil && s.Action == plan.ActRestart {
			r.Turn.Had = true
		}
		m.on, m.running = true, false
	}
	return true
}

// run takes the steps in an order that choose picks from those that may run, and calls around with
// each. If around returns false, the process has died. run reports whether every step succeeded.
func (w *world) run(p *plan.Plan, choose func(n int) int, around func(s plan.Step, do func()) bool) bool {
	ended, left := map[string]bool{}, slices.Clone(p.Steps) // true: it succeeded
	all := true
	for _, wave := range p.Waves {
		for _, name := range wave.Nodes {
			w.records[name].Turn = &fleet.Turn{Verb: string(p.Request.Verb)}
		}
	}
	for len(left) > 0 {
		var ready []int
		for i, s := range left {
			if !slices.ContainsFunc(slices.Concat(s.After, s.Behind), func(id string) bool { _, ok := ended[id]; return !ok }) {
				ready = append(ready, i)
			}
		}
		require.NotEmpty(w.t, ready, "the steps wait for each other")
		i := ready[choose(len(ready))]
		s := left[i]
		left = slices.Delete(left, i, i+1)
		if slices.ContainsFunc(s.After, func(id string) bool { return !ended[id] }) {
			ended[s.ID], w.records[s.Node].Work = false, nil
			continue
		}
		w.begin(s, p.Request)
		last := !slices.ContainsFunc(left, func(other plan.Step) bool { return other.Node == s.Node })
		if !around(s, func() { ended[s.ID] = w.finish(s, last) }) {
			return false
		}
		all = all && ended[s.ID]
	}
	return all
}

func (w *world) runInOrder(p *plan.Plan) {
	w.run(p, func(int) int { return 0 }, func(_ plan.Step, do func()) bool { do(); return true })
}
