package inventory

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxSteps bounds one list of steps, which use could otherwise double at each level.
const maxSteps = 10_000

// A stepSection is one list of steps of every workflow, or of every task. A step may use another list of its section.
type stepSection struct {
	key, owner string
	lists      map[string]*[]Step
}

func (d *decoder) sections() []stepSection {
	ofWorkflows := func(key string, at func(*Workflow) *[]Step) stepSection {
		s := stepSection{key, "workflow", map[string]*[]Step{}}
		for name, w := range d.inv.Workflows {
			s.lists[name] = at(w)
		}
		return s
	}
	tasks := stepSection{"steps", "task", map[string]*[]Step{}}
	for name, t := range d.inv.Tasks {
		tasks.lists[name] = &t.Steps
	}
	return []stepSection{
		ofWorkflows("provision", func(w *Workflow) *[]Step { return &w.Provision }),
		ofWorkflows("configure", func(w *Workflow) *[]Step { return &w.Configure }),
		ofWorkflows("teardown", func(w *Workflow) *[]Step { return &w.Teardown }),
		tasks,
		d.thenSection(),
	}
}

// finishSteps does what needs all the lists: it puts steps in the place of each use, checks their order,
// and gives them their keys.
func (d *decoder) finishSteps() {
	for _, section := range d.sections() {
		e := expander{d, section, map[string]bool{}}
		for _, name := range slices.Sorted(maps.Keys(section.lists)) {
			if steps := e.expand(name, nil); !slices.ContainsFunc(steps, Step.unreadable) {
				d.checkOrder(section, steps)
				assignKeys(steps)
			}
		}
	}
	for _, r := range d.secretNodes {
		if n := d.inv.byName[r.name]; n == nil {
			d.unknownNode(r, "a secret")
		} else if n.Address == "" {
			d.report(r.line, "give that node an address", "a secret comes from %s, which has no address", n.Name)
		}
	}
}

// unreadable reports a step whose problem has been reported, and which lacks what its kind needs.
func (s Step) unreadable() bool {
	return s.Kind == "" || s.Kind == StepNetboot && s.Profile == nil
}

type expander struct {
	*decoder
	stepSection
	expanded map[string]bool
}

// expand replaces each use in the named list. path is the lists that led to it.
func (e expander) expand(name string, path []string) []Step {
	list := e.lists[name]
	if e.expanded[name] || !slices.ContainsFunc(*list, func(s Step) bool { return s.Kind == stepUse }) {
		return *list
	}
	path = append(path, name)
	var steps []Step
	for _, s := range *list {
		switch {
		case s.Kind != stepUse:
			steps = append(steps, s)
		case s.use == "":
		case e.lists[s.use] == nil:
			e.report(s.line, e.speller.fix(s.use, maps.Keys(e.lists), "define it under "+e.owner+"s"),
				"unknown %s %s", e.owner, quote(s.use))
		case slices.Contains(path, s.use):
			e.report(s.line, "remove one of them", "uses form a cycle: %s -> %s", strings.Join(path, " -> "), s.use)
		case len(path) > maxDepth:
			e.report(s.line, "use fewer levels", "uses are nested more than %d deep", maxDepth)
		case len(*e.lists[s.use]) == 0:
			e.report(s.line, "remove this step; use takes the steps of the same section",
				"%s %s has no %s", e.owner, quote(s.use), e.key)
		default:
			used := e.expand(s.use, path)
			if len(steps)+len(used) > maxSteps {
				e.stop(s.line, "use less", "%s %s comes to more than %d steps", e.owner, quote(name), maxSteps)
			} else if e.countValues(s.line, 16*len(used)) {
				steps = append(steps, used...)
			}
		}
	}
	*list, e.expanded[name] = steps, true
	return steps
}

// checkOrder makes sure that disks are written only from an in-memory system, and that a node which is to serve
// doesn't stay in one.
func (d *decoder) checkOrder(section stepSection, steps []Step) {
	var booted *Profile
	for _, s := range steps {
		switch {
		case section.key == "configure" && s.installsOrBoots():
			d.report(s.line, "move it to provision, or to a task", "configure can't have the step %s", s.Kind)
		case s.Kind == StepNetboot:
			booted = s.Profile
		case s.Kind == StepBoot:
			booted = nil
		case booted != nil && booted.Answer != "":
			d.report(s.line, "put boot: disk before it",
				"a step follows a distribution's installer, which rackhand can't log in to")
		case booted == nil && (s.Kind == StepWriteImage || s.Kind == StepWipe):
			d.report(s.line, "put netboot: PROFILE before it", "%s needs an in-memory system to run in", s.Kind)
		case booted != nil && s.Kind == StepReboot:
			d.report(s.line, "write boot: disk in its place", "an in-memory system doesn't come back from a reboot")
		}
	}
	switch {
	case booted == nil:
	case section.key == "provision":
		d.report(steps[len(steps)-1].line, "add the step boot: disk",
			"provision ends before the node has booted from its disk")
	case section.owner == "task" && !slices.ContainsFunc(steps, Step.Erases):
		d.report(steps[len(steps)-1].line, "add the step boot: disk",
			"the task ends before the node has booted from its disk")
	}
}

// Erases reports whether the step destroys what a disk holds.
func (s Step) Erases() bool { return s.Kind == StepWipe || s.Installs() }

func assignKeys(steps []Step) {
	seen := map[string]int{}
	for i := range steps {
		s := &steps[i]
		text := string(s.Kind) + "\x00" + s.kind().content(s)
		if s.When != "" {
			text += "\x00when\x00" + s.When
		}
		// Only the names count, since a key is stored, and a secret's value may be guessed from its hash.
		for _, secret := range s.Env.secrets() {
			text += "\x00env\x00" + secret.Name
		}
		sum := sha256.Sum256([]byte(text))
		s.Key = fmt.Sprintf("%x", sum[:6])
		seen[s.Key]++
		if n := seen[s.Key]; n > 1 {
			s.Key = fmt.Sprintf("%s-%d", s.Key, n)
		}
	}
}
