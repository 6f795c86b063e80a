package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/plan"
)

// recoveryWindow is raceWindow for a recovery. A machine that is switched on boots before it serves,
// and a look at all members waits for those that are silent.
const recoveryWindow = bootTime + 4*time.Second

// recoveryState is what recoveries have done to an instance.
type recoveryState struct {
	// doomed says that its replacement has been staged, and replaced that this has been put in place.
	doomed, replaced bool
	// saved is the latest revision of which there is a backup.
	saved int64
}

// staged is restored data that is not in place yet.
type staged struct {
	token    string
	revision int64
}

// replicate gives the members that run all that any of them has, if they have quorum.
func (c *instance) replicate() {
	if !c.works() {
		return
	}
	running := slices.DeleteFunc(slices.Clone(c.members), func(x *member) bool { return !x.runs() })
	var latest int64
	for _, x := range running {
		latest = max(latest, x.revision)
	}
	for _, x := range running {
		x.revision = latest
	}
}

// Write changes a key through the machine's member, if its cluster works. Call it inside Accident.
func (m *Machine) Write() {
	if x := m.data; x != nil && x.runs() && x.of.works() {
		x.revision++
		x.of.replicate()
	}
}

// Revision is how many writes the machine's member holds. Call it inside Accident.
func (m *Machine) Revision() int64 {
	if m.data == nil {
		return -1
	}
	return m.data.revision
}

func (m *Machine) hasOldData() bool { return m.data != nil && m.data.of.replaced }

func (x *member) contents() *fleet.Backup {
	backup := &fleet.Backup{Revision: x.revision + 1} // etcd counts from 1
	for _, other := range x.of.members {
		backup.Members = append(backup.Members, other.Peer)
	}
	return backup
}

func (j judge) racedRecovery() bool { return time.Since(j.w.lastAccident) < recoveryWindow }

// halt judges a member's stop for a recovery, which only a cluster with no quorum may have.
func (j judge) halt() {
	if x := j.m.data; x != nil && x.runs() && x.of.works() && !x.of.doomed && !j.racedRecovery() {
		j.fail("cluster %s has quorum", x.of.name)
	}
}

// wakesNoOldCluster fails if switching the machine on gives a cluster that was replaced its majority back.
func (j judge) wakesNoOldCluster() {
	if !j.m.hasOldData() || !j.w.StartsAtBoot || !j.m.data.enabled || j.consent.forces(plan.GuardQuorum) ||
		j.racedRecovery() || j.m.nextBoot != "" || j.m.mayRebuild {
		return
	}
	willRun := func(x *member) bool {
		booting := x.m.on && x.m.system == firmware && x.enabled && x.m.data == x
		return x.m == j.m || x.runs() || booting
	}
	if c := j.m.data.of; len(c.members) > 1 && c.hasQuorum(willRun) {
		j.fail("the cluster from before the recovery will have quorum again")
	}
}

// restore judges the moment at which a machine's data is replaced.
func (j judge) restore(name string, next *staged) {
	fromFile := j.consent.req.From != ""
	for _, c := range j.w.instances {
		if c.name != name || c.ended {
			continue
		}
		if c.works() && !j.racedRecovery() && !j.consent.forces(plan.GuardQuorum) {
			j.fail("the old cluster still serves")
		}
		if x := j.m.data; x != nil && x.of == c && !fromFile && !c.doomed && x.revision > next.revision {
			j.fail("it had later writes than the snapshot")
		}
		c.doomed, c.replaced, c.ended = true, true, true
	}
}

// stage judges the snapshot that a recovery has chosen.
func (j judge) stage(name string, revision int64) {
	for _, c := range j.w.instances {
		if c.name != name || c.ended || c.doomed {
			continue
		}
		for _, x := range c.members {
			_, wasUp := j.consent.wasUp[x.m]
			switch {
			case !wasUp || x.m.data != x || j.racedRecovery():
			case j.consent.req.From == "" && x.revision > revision:
				j.fail("%s has fresher data", x.m)
			case x.revision > c.saved:
				j.fail("there is no backup of what %s holds", x.m)
			}
		}
		c.doomed = true
	}
}

// recoveringDriver keeps a snapshot as JSON.
type recoveringDriver struct{ clusterDriver }

func (d recoveringDriver) Probe(ctx context.Context, _ cluster.Known, node cluster.Node) (standing fleet.Standing) {
	_ = d.p.ask(ctx, "probe "+node.Address, func() error {
		switch m := d.p.w.machineAt(node.Address); {
		case !m.runsOwnSystem() || m.HidesService:
		case m.Usurped:
			standing.Serves = "other"
		case m.serviceRuns:
			standing = fleet.Standing{
				Serves: m.data.of.id, HasLeader: m.data.of.works(), Data: &fleet.Backup{Revision: m.data.revision + 1},
			}
		}
		return nil
	})
	return standing
}

func (d recoveringDriver) Runs(ctx context.Context, node cluster.Node) (runs bool, err error) {
	err = d.hostOf(node).ask(ctx, func(m *Machine) error {
		runs = m.serviceRuns
		return nil
	})
	return runs, err
}

func (d recoveringDriver) ReadData(ctx context.Context, node cluster.Node) (data *fleet.Backup, err error) {
	err = d.hostOf(node).ask(ctx, func(m *Machine) error {
		if m.data != nil {
			data = m.data.contents()
		}
		return nil
	})
	return data, err
}

func (recoveringDriver) Tool(context.Context, cluster.Node) (string, bool, error) {
	return "etcdutl", true, nil
}

func (d recoveringDriver) Save(ctx context.Context, _ cluster.Known, node cluster.Node, to *os.File) error {
	return d.p.change(ctx, "save "+node.Address, func() error {
		m := d.p.w.machineAt(node.Address)
		if !m.runsOwnSystem() || m.data == nil {
			return silent(node.Address)
		}
		m.data.of.saved = max(m.data.of.saved, m.data.revision)
		return json.NewEncoder(to).Encode(m.data.contents())
	})
}

func (d recoveringDriver) Recoverer() cluster.Recoverer { return d }

func (recoveringDriver) Verify(path string) (backup fleet.Backup, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &backup)
	}
	backup.Sum = fmt.Sprintf("%x", text)
	return backup, err
}

func (m *Machine) halt() {
	m.serviceRuns = false
	if m.data != nil {
		m.data.enabled = false
	}
}

func (d recoveringDriver) Halt(ctx context.Context, node cluster.Node) error {
	return d.onNode(ctx, node, "halt", func(m *Machine, j judge) error {
		j.halt()
		m.halt()
		return nil
	})
}

func (d recoveringDriver) SetAside(ctx context.Context, node cluster.Node) error {
	return d.onNode(ctx, node, "set aside", func(m *Machine, j judge) error {
		if x := m.data; x != nil && x.listed() && !x.of.doomed && !x.of.ended {
			j.fail("it is a member of a cluster that no recovery has given up")
		}
		m.halt()
		m.data = nil
		return nil
	})
}

func (d recoveringDriver) Stage(ctx context.Context, node cluster.Node, token, path string) error {
	return d.onNode(ctx, node, "stage", func(m *Machine, j judge) error {
		if m.data != nil && m.data.token == token || m.staged != nil && m.staged.token == token {
			return nil
		}
		backup, err := d.Verify(path)
		if err == nil {
			m.staged = &staged{token, backup.Revision - 1}
			j.stage(d.name, m.staged.revision)
		}
		return err
	})
}

func (d recoveringDriver) Restore(
	ctx context.Context, node cluster.Node, token string,
) (view fleet.ClusterView, err error) {
	err = d.onNode(ctx, node, "restore", func(m *Machine, j judge) error {
		if m.data == nil || m.data.token != token {
			if m.staged == nil || m.staged.token != token {
				return errors.New("nothing is staged")
			}
			if m.data != nil && m.data.token != "" && m.data.revision > m.staged.revision && j.consent.req.From == "" {
				j.fail("it is restored again, over new writes")
			}
			j.restore(d.name, m.staged)
			m.halt()
			m.data = d.p.w.newInstance(d.name).add(m, d.peerFor(node))
			m.data.token, m.data.revision, m.staged = token, m.staged.revision, nil
		}
		if err := m.startService(); err != nil {
			return err
		}
		view = d.viewOf(m.data.of)
		return nil
	})
	return view, err
}

func (d recoveringDriver) Rejoin(ctx context.Context, known cluster.Known, node cluster.Node) error {
	if m := node.Key().Find(known.Listed()); m != nil && m.Votes() {
		return d.Start(ctx, known, node)
	}
	return d.Join(ctx, known, node)
}
