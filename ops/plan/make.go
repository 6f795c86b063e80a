package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
)

type builder struct {
	fleetView
	req  Request
	verb verbRule
	// rollingName is the request's.
	rollingName string
	// err is the first gap in the tables that was met.
	err error

	// refused and postponed outlast a draft. They only grow, so drafting comes to an end.
	refused   map[string][]string
	postponed map[string]string
	// stalled are the nodes at which a rollout has stopped. It only grows, too.
	stalled []stall

	nodePlans
	creators map[string]string // by cluster
	ending   map[string]bool   // by cluster
	rollout  rollout
	quorum   []string
	warnings []string
}

// A fleetView answers the questions that need only the inventory and the snapshot, whatever is being planned.
type fleetView struct {
	inv  *inventory.Inventory
	snap *fleet.Snapshot
	// newNames has, for a name on record, the nodes that were renamed from it. See renamedNodes.
	newNames map[string][]string
}

// nodePlans are those of one draft, in the order in which they were made.
type nodePlans struct {
	nodes  []*nodePlan
	byName map[string]*nodePlan
}

// Make plans a request. An error means that the request itself is wrong, as when a name matches nothing.
func Make(inv *inventory.Inventory, snap *fleet.Snapshot, req Request) (*Plan, error) {
	sel, others, err := selector(inv, req)
	if err = cmp.Or(checkOperand(inv, req), err); err != nil {
		return nil, err
	}
	chosen, err := Select(inv, snap, sel)
	if err != nil {
		return nil, err
	}
	for _, c := range inv.Clusters {
		if err := cluster.CheckTraits(c); err != nil {
			return nil, err
		}
	}
	b := &builder{
		fleetView: fleetView{inv: inv, snap: snap}, req: req, verb: verbRules[req.Verb], refused: map[string][]string{},
		postponed: map[string]string{}, creators: map[string]string{}, rollingName: req.RollingName(),
	}
	// Leaving a node out changes what the others can do, so draft again until nothing more drops out.
	for {
		dropped := len(b.refused) + len(b.postponed) + len(b.stalled)
		if err := b.draft(chosen, others); err != nil {
			return nil, err
		}
		if len(b.refused)+len(b.postponed)+len(b.stalled) > dropped {
			continue
		}
		if steps, ok := b.order(); ok {
			return b.finish(steps, len(chosen)+len(others)), nil
		}
	}
}

func (b *builder) dropped(name string) bool { return b.refused[name] != nil || b.postponed[name] != "" }

func (b *builder) newNodePlan(name string) *nodePlan {
	np := &nodePlan{b: b, name: name, node: b.inv.Node(name), seen: b.snap.Node(name)}
	b.nodes = append(b.nodes, np)
	b.byName[name] = np
	return np
}

func (b *builder) draft(chosen []*inventory.Node, others []string) error {
	b.nodes, b.quorum, b.warnings, b.byName = nil, nil, nil, make(map[string]*nodePlan, len(chosen))
	if b.verb.whole != nil {
		b.draftWhole(chosen)
		return b.err
	}
	for _, n := range chosen {
		if np := b.newNodePlan(n.Name); !b.dropped(n.Name) {
			np.goal = withOldData(np, chooseGoal(np))
		}
	}
	b.chooseCreators()
	b.chooseEndings()
	for _, np := range b.nodes {
		if np.goal.plan != nil {
			np.goal.plan(np)
		}
		np.dropIdleWaits()
	}
	for _, name := range others {
		if err := b.planOtherName(name); err != nil {
			return err
		}
	}
	if known := len(b.stalled); b.findStalled() > known {
		return b.err // the guards would judge steps that the next draft won't have
	}
	b.rollout = rollout{req: &b.req}
	b.rollout.formWaves(b.nodes)
	b.linkNeeds()
	b.linkSecrets()
	b.linkPasswords()
	b.retireBootstraps()
	b.linkPoolHosts()
	b.linkOldData()
	for _, c := range b.snap.Clusters {
		b.linkCluster(c)
	}
	b.guardPools()
	for _, np := range b.nodes {
		planLeftoverMedia(np)
		checkLock(np)
		forceDrain(np)
		noteOperatorsNote(np)
		notePendingBIOS(np)
	}
	return b.err
}

// order sorts the steps so that each follows those it waits for. If some wait for each other in a
// circle, it refuses their nodes.
func (all *nodePlans) order() (steps []Step, ok bool) {
	total := 0
	for _, np := range all.nodes {
		for _, s := range np.steps {
			s.Binding.Forced, s.Binding.Canary, s.Wave = np.forced, np.canary, np.wave
		}
		if last := np.last(); last != nil && !np.truncated {
			last.Binding.ClosesConfigure = last.Binding.ClosesConfigure || np.closesConfigure
			last.Binding.ClosesTask, last.Binding.ClosesBIOS = np.closesTask, last.Binding.ClosesBIOS || np.closesBIOS
		}
		np.markForced()
		np.offset, total = total, total+len(np.steps)
	}
	const visiting, visited = 1, 2
	marks := make([]byte, total)
	steps, ok = make([]Step, 0, total), true
	var visit func(np *nodePlan, i int)
	visit = func(np *nodePlan, i int) {
		s := np.steps[i]
		marks[np.offset+i] = visiting
		for _, ids := range [][]string{s.After, s.Behind} {
			for _, id := range ids {
				switch other, j := np.locate(id); marks[other.offset+j] {
				case 0:
					visit(other, j)
				case visiting:
					ok = false
					all.byName[s.Node].refuse(
						"its steps and those of %s wait for each other; apply them separately, or loosen their needs",
						other.steps[j].Node)
				}
			}
		}
		marks[np.offset+i] = visited
		steps = append(steps, *s)
	}
	for _, np := range all.nodes {
		for i := range np.steps {
			if marks[np.offset+i] == 0 {
				visit(np, i)
			}
		}
	}
	return steps, ok
}

// locate finds a step by its ID. Most are in the asker's own node plan, which spares a map of all steps.
func (np *nodePlan) locate(id string) (*nodePlan, int) {
	if name := id[:strings.LastIndexByte(id, '/')]; name != np.name {
		np = np.b.byName[name]
	}
	return np, slices.IndexFunc(np.steps, func(s *Step) bool { return s.ID == id })
}

func (b *builder) finish(steps []Step, chosen int) *Plan {
	p := &Plan{
		Version: 1, Inventory: b.inv.Name, Hash: b.inv.Hash, Store: b.snap.Store, Request: b.req,
		Steps: steps, Refusals: []Refusal{}, Skipped: []Refusal{}, Waves: b.rollout.describeWaves(),
		Quorum: b.quorum, Warnings: b.warnings,
	}
	for _, np := range b.nodes {
		for _, reason := range b.refused[np.name] {
			p.Refusals = append(p.Refusals, Refusal{np.name, reason})
		}
		if why := b.postponed[np.name]; why != "" && b.refused[np.name] == nil {
			np.notes = []string{why}
			p.Stopped = append(p.Stopped, Refusal{np.name, why})
		} else if stoppedByError(np) {
			p.Stopped = append(p.Stopped, Refusal{np.name, np.seen.Record.Fault.Reason})
		} else if np.undone != "" {
			p.Stopped = append(p.Stopped, Refusal{np.name, np.undone})
		} else if np.stopsShort != "" && (len(np.steps) > 0 || !b.req.Unattended.Repairs) {
			p.Stopped = append(p.Stopped, Refusal{np.name, np.stopsShort})
		}
	}
	if b.req.SkipFailed || b.req.Unattended != nil {
		p.Refusals, p.Skipped = p.Skipped, p.Refusals
	}
	p.Notes = append(b.nodeNotes(), b.fleetNotes()...)
	if b.req.Resume && len(steps)+len(b.refused)+len(p.Stopped)+len(b.nodeNotes()) == 0 {
		p.Notes = append(p.Notes, "no rolling "+cmp.Or(b.rollingName, "configure")+" has left any of these nodes unfinished")
	} else if chosen == 0 {
		p.Notes = append(p.Notes, "no node matches")
	}
	return p
}

func stoppedByError(np *nodePlan) bool {
	return np.b.req.Verb == Apply && np.seen != nil && len(np.steps) == 0 &&
		np.seen.Record.Fault != nil && np.seen.Record.Fault.Lasting
}

// nodeNotes says each thing once, for all the nodes that it holds for.
func (all *nodePlans) nodeNotes() []string {
	var texts []string
	names := map[string][]string{}
	for _, np := range all.nodes {
		for _, text := range np.notes {
			if names[text] == nil {
				texts = append(texts, text)
			}
			if have := names[text]; len(have) == 0 || have[len(have)-1] != np.name {
				names[text] = append(have, np.name)
			}
		}
	}
	notes := []string{}
	for _, text := range texts {
		folded := fleet.Fold(names[text])
		notes = append(notes, folded+": "+fillNames(text, folded))
	}
	return notes
}

func (b *builder) fleetNotes() []string {
	var notes []string
	if b.req.Offline {
		notes = append(notes, "offline: nothing was checked, and built nodes are taken to be well")
	}
	if b.req.Verb != Apply {
		return notes
	}
	for _, c := range b.snap.Clusters {
		for _, m := range c.Strangers() {
			if c.Answered {
				notes = append(notes,
					fmt.Sprintf(
						"%s has a member that the inventory doesn't know, %s at %s; it is left alone. To remove it: rackhand leave %s",
						c.Name, m.Label(), m.Address, m.ID))
			}
		}
	}
	for _, p := range b.snap.Pools {
		if p.Problem != nil {
			notes = append(notes, p.Problem.Reason)
		}
	}
	var orphans []string
	for _, r := range b.snap.Orphans {
		orphans = append(orphans, r.Name)
	}
	slices.SortFunc(orphans, naturalOrder)
	if len(orphans) > 0 {
		notes = append(notes, fmt.Sprintf(
			"%[1]s: on record, but not in the inventory; left alone. To drop the record: rackhand forget %[1]s",
			fleet.Fold(orphans)))
	}
	return notes
}

func (b *builder) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(b.warnings, text) {
		b.warnings = append(b.warnings, text)
	}
}

// fail makes the whole request an error. It is for what only a mistake in rackhand can cause.
func (b *builder) fail(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf(format, args...)
	}
}
