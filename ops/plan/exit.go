package plan

import (
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// goOut is the way out of service, as far as the hold says: pools, cluster, teardown steps, power (R5).
func (l *lane) goOut(kind fleet.HoldKind) goal {
	if l.seen.Record.Phase == fleet.PhaseRetired && len(l.seen.Pools) == 0 && len(l.places()) == 0 && l.seen.Seen.Power != fleet.PowerOn {
		l.note("already retired")
		return nil
	}
	l.leaving = kind
	return l.exit
}

func (l *lane) exit() {
	kind, risk := l.leaving, Disruptive
	l.doing = fleet.Leaving
	if kind == fleet.HoldTeardown {
		risk = Destructive
	}
	before := len(l.steps)
	hold := l.seen.Record.Hold(kind)
	if hold == nil || !hold.Pending && l.stillIn(kind) {
		l.add(ActHold, risk, fmt.Sprintf("record the %s, and hold it out", kind), Binding{Hold: kind})
	} else if !hold.Pending {
		l.note("already held (%s)", l.seen.Reason)
		return
	}
	if l.seen.WrongHost {
		l.needIdentity() // pools and clusters know the node by that address too
	}
	l.leavePools()
	if kind == fleet.HoldDrain {
		l.drain(true)
	} else {
		l.leaveClusters()
	}
	switch {
	case kind == fleet.HoldLeave:
		l.stopService()
	case kind == fleet.HoldTeardown && !l.dismantle():
		return
	}
	if len(l.steps) == before {
		l.add(ActSettle, risk, fmt.Sprintf("record the %s as done", kind), Binding{})
	}
	if !l.cut {
		l.last().Binding.Settles = kind
	}
	// Whatever is left of a teardown is confirmed as one.
	if kind == fleet.HoldTeardown && len(l.steps) > before && l.b.req.Unattended == nil &&
		!slices.ContainsFunc(l.steps, func(s *Step) bool { return s.Risk == Destructive }) {
		l.last().Risk = Destructive
	}
}

// stillIn reports whether something that the hold rules out has come back.
func (l *lane) stillIn(kind fleet.HoldKind) bool {
	return len(l.seen.Pools) > 0 || kind != fleet.HoldDrain && len(l.places()) > 0 ||
		kind == fleet.HoldTeardown && l.seen.Seen.Power == fleet.PowerOn
}

// dismantle adds the teardown steps and the power-off, and reports whether they can be done now.
func (l *lane) dismantle() bool {
	record, seen := l.seen.Record, l.seen.Seen
	var all, left []inventory.Step
	if l.touched() {
		all = l.node.Workflow.Teardown
		left = l.stepsLeft(all, record.Teardown)
	}
	needsSystem := needsOwnSystem(all, left)
	up := l.reachable() || l.reached != nil
	if obstacle := l.obstacle(up, needsSystem); obstacle != "" {
		// R1: a dead node must be able to leave, so only what needs the node itself waits for it.
		alive := slices.ContainsFunc(l.seen.Places, func(p fleet.Place) bool { return p.Member.Healthy })
		if l.b.req.Verb == Teardown && l.out == nil || alive {
			l.refuse("%s. If it is gone for good: rackhand forget %s", obstacle, l.name)
		}
		l.note("the rest of its teardown stays pending: %s. If it is gone for good: rackhand forget %s", obstacle, theseNodes)
		return false
	}
	if p := seen.BMC.Problem; p != nil && (record.Hold(fleet.HoldTeardown) != nil || l.node.Absent) && l.b.req.Verb == Apply && l.out == nil {
		l.note("the rest of its teardown stays pending: %s", p.Reason)
		return false
	}
	l.needBMC()
	if needsSystem && l.reached == nil {
		l.bringUp(false)
		l.needSSH()
	}
	l.stopService()
	l.workflow(all, left, true)
	switch {
	case l.node.BMC == nil && up:
		l.needSSH()
		l.add(ActPowerSoft, Destructive, "shut down over SSH, and retire it", Binding{})
	case l.node.BMC != nil && (len(left) > 0 && groupStart(all, left[len(left)-1].Key) >= 0 || seen.InInstaller):
		l.add(ActPowerOff, Destructive, "power off, and retire it"+l.unverified(), Binding{})
	case l.node.BMC != nil:
		l.add(ActPowerSoft, Destructive, "power off, and retire it"+l.unverified(), Binding{})
	}
	return true
}

// touched reports whether the workflow has left something of its own on the node. An install that
// never wrote has not, and what is on the disk is then not rackhand's to wipe (R8).
func (l *lane) touched() bool {
	switch record := l.seen.Record; {
	case l.node.Workflow == nil:
		return false
	case record.Phase == fleet.PhaseProvisioned || l.builds:
		return true
	case l.node.Workflow.Installs():
		return record.Disk != nil || record.HostKey != "" || record.Provision.MayErase
	default:
		return len(record.Provision.Steps) > 0
	}
}

// obstacle says why a node that isn't up can't be dismantled now.
func (l *lane) obstacle(up, needsSSH bool) string {
	seen := l.seen.Seen
	switch {
	case up || seen.InInstaller && !needsSSH:
		return ""
	case seen.BMC.Problem != nil && !seen.BMC.Problem.Lasting:
		return seen.BMC.Problem.Reason
	case needsSSH && seen.Power != fleet.PowerOff && seen.SSH.Problem != nil && !seen.SSH.Problem.Lasting:
		return seen.SSH.Problem.Reason
	case l.node.BMC == nil && seen.SSH.Problem != nil && !needsSSH && l.mayBeOn():
		return "it has no BMC, and can't be shut down: " + seen.SSH.Problem.Reason
	}
	return ""
}

// mayBeOn reports whether a node with no BMC was brought up, and has not been shut down since.
func (l *lane) mayBeOn() bool {
	record := l.seen.Record
	shutDown := func(h fleet.Hold) bool { return h.ShutDown || h.Kind == fleet.HoldOff && !h.Pending }
	built := record.Phase == fleet.PhaseProvisioned || len(record.Provision.Steps) > 0
	return built && record.Phase != fleet.PhaseRetired && !slices.ContainsFunc(record.Holds, shutDown)
}

// places lists the node's memberships, less those of a cluster that it has been stopped to end.
func (l *lane) places() []fleet.Place {
	seat := l.seen.Record.Seat
	return slices.DeleteFunc(slices.Clone(l.seen.Places), func(p fleet.Place) bool {
		ending := p.Cluster.Record == nil || p.Cluster.Record.Ending
		return ending && seat != nil && seat.Left && seat.Cluster == p.Cluster.Name
	})
}

func (l *lane) markOut(s *Step) *Step {
	if l.out == nil {
		l.out = s
	}
	return s
}

func (l *lane) leaveClusters() {
	l.drain(false)
	places := l.places()
	if l.retires && l.voter != nil && len(places) == 0 {
		l.leaveCluster(l.node.Cluster.Name, "") // it is yet to get its ID
	}
	// A stacked etcd is left while the node still runs, and its Node is deleted last.
	slices.SortStableFunc(places, func(x, y fleet.Place) int {
		return order(l.b.isKubernetes(x.Cluster.Name), l.b.isKubernetes(y.Cluster.Name))
	})
	for _, p := range places {
		if l.b.ending[p.Cluster.Name] {
			l.markOut(l.add(ActEnd, Destructive, "end cluster "+p.Cluster.Name+", with all its other members",
				Binding{Subject: p.Cluster.Name, Clusters: []string{p.Cluster.Name}}))
		} else {
			l.guardUnseenEtcd(p)
			l.fence(p)
			l.leaveCluster(p.Cluster.Name, "")
		}
	}
}

// leaveCluster removes the member of that ID or, with none, whichever the node is when the step runs.
func (l *lane) leaveCluster(name, memberID string) {
	summary := "leave cluster " + name
	if l.b.driver(name) == "etcd" {
		summary += ", handing over leadership if it leads"
	}
	s := l.markOut(l.add(ActLeave, Disruptive, summary, Binding{Subject: name, MemberID: memberID, Clusters: []string{name}}))
	if m := l.member(l.b.snap.Cluster(name)); m == nil || !m.Worker {
		s.Exclusive = "cluster/" + name
	}
}

// stopService stops the cluster's service on a node that has left or is about to, if it can be reached.
func (l *lane) stopService() {
	if !l.reachable() && l.reached == nil {
		return
	}
	var names []string
	for _, s := range l.find(ActLeave, ActEnd) {
		names = append(names, s.Binding.Subject)
	}
	if seat := l.seen.Record.Seat; len(names) == 0 && seat != nil && !seat.Stopped {
		names = append(names, seat.Cluster)
	}
	for _, name := range names {
		switch c := l.b.inv.Clusters[name]; {
		case c == nil, l.hasStep(ActStop, name), l.stackedOn(name), c.Driver == "script" && c.Stop == "":
		case l.runsForeign(name) && l.leaving == fleet.HoldTeardown:
			l.guard(GuardIdentity, "it runs a member of another cluster; stop that first")
		case l.runsForeign(name):
			l.note("it runs a member of another cluster, which is left running")
		default:
			l.needSSH()
			bind := Binding{Subject: name}
			if l.b.founders[name] == l.name {
				bind.Clusters = []string{name} // a founding that never got going ends here
			}
			l.add(ActStop, Disruptive, stopSummary(c), bind)
		}
	}
}

// outsider plans for a name that is not the inventory's.
func (b *builder) outsider(name string) error {
	l := b.newLane(name)
	if b.dropped(name) {
		return nil
	}
	if b.req.Verb == Forget && slices.ContainsFunc(b.snap.Orphans, func(r fleet.Record) bool { return r.Name == name }) {
		l.forget()
		return nil
	}
	for _, n := range b.snap.Nodes {
		if b.req.Verb == Forget && slices.Contains(n.Record.FormerNames, name) {
			l.note("has no record, since %s took it over", n.Name)
			return nil
		}
	}
	for _, c := range b.snap.Clusters {
		for _, m := range c.Members {
			if b.req.Verb != Leave || m.ID != name && m.Name != name {
				continue
			}
			if m.Node != "" {
				l.refuse("that member of %s is the node %[2]s: rackhand leave %[2]s", c.Name, m.Node)
			}
			l.leaveCluster(c.Name, m.ID)
			l.last().Binding.Stranger = true
			l.guardStranger(m)
		}
	}
	if len(l.steps) > 1 {
		l.refuse("several members have that name; give the member ID")
	}
	if len(l.steps) == 0 {
		_, err := b.inv.Select(inventory.Selector{Names: []string{name}}, nil)
		return err
	}
	return nil
}
