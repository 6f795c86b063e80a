package inventory

import (
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

var workflowKeys = table[Workflow]{what: "a workflow", blank: Workflow{Rollout: rolloutKeys.blank}, keys: []key[Workflow]{
	field("requires", requiresKeys.read, func(w *Workflow) *Requires { return &w.Requires }),
	field("provision", list(readStep), func(w *Workflow) *[]Step { return &w.Provision }),
	field("configure", list(readStep), func(w *Workflow) *[]Step { return &w.Configure }),
	field("rollout", rolloutKeys.read, func(w *Workflow) *Rollout { return &w.Rollout }),
	field("health", list(readCheck), func(w *Workflow) *[]Check { return &w.Health }),
	field("teardown", list(readStep), func(w *Workflow) *[]Step { return &w.Teardown }),
}}

var taskKeys = table[Task]{what: "a task", blank: Task{Drain: true}, keys: []key[Task]{
	field("drain", boolean, func(t *Task) *bool { return &t.Drain }),
	field("order", either("workers-first", "voters-first"), func(t *Task) *bool { return &t.VotersFirst }),
	field("steps", list(readStep), func(t *Task) *[]Step { return &t.Steps }).required(),
}}

var requiresKeys = table[Requires]{what: "requires", keys: []key[Requires]{
	field("cpus", number(0, 1<<16), func(r *Requires) *int { return &r.CPUs }),
	field("memory", size, func(r *Requires) *int64 { return &r.Memory }),
}}

var checkKeys = table[Check]{what: "a health check", keys: []key[Check]{
	field("run", command, func(c *Check) *string { return &c.Run }),
	field("unit", checked(checkUnit), func(c *Check) *string { return &c.Unit }),
	field("name", oneLine, func(c *Check) *string { return &c.Title }),
	field("timeout", timeout, func(c *Check) *time.Duration { return &c.Timeout }),
}}

func readWorkflow(d *decoder, name string, n *yaml.Node) *Workflow {
	w := &Workflow{Name: name, Rollout: rolloutKeys.blank}
	workflowKeys.read(d, n, w)
	return w
}

func readTask(d *decoder, name string, n *yaml.Node) *Task {
	t := new(taskKeys.blank)
	t.Name = name
	taskKeys.read(d, n, t)
	if steps := lookup(n, "steps"); steps != nil && steps.Kind == yaml.SequenceNode && len(steps.Content) == 0 {
		d.report(steps.Line, "add a step, or remove the task", "task %s has no steps", quote(name))
	}
	return t
}

func readCheck(d *decoder, n *yaml.Node, into *Check) {
	readOneOf(d, n, &checkKeys, []string{"run", "unit"}, into)
}

// readOneOf reads a map that must have exactly one of the keys in actions, and returns that key.
func readOneOf[T any](d *decoder, n *yaml.Node, t *table[T], actions []string, into *T) string {
	t.read(d, n, into)
	if d.asking {
		d.answer.requireOne(actions)
		return ""
	}
	given := slices.DeleteFunc(slices.Clone(actions), func(name string) bool { return lookup(n, name) == nil })
	if len(given) > 1 {
		d.report(n.Line, `start each with its own "- "`, "%s has both %s and %s", t.what, given[0], given[1])
	}
	if len(given) > 0 {
		return given[0]
	}
	for k := range pairs(n) {
		if t.index(k.Value) < 0 {
			return "" // reported as an unknown key
		}
	}
	if n.Kind == yaml.MappingNode {
		d.report(n.Line, "add "+oneOf(actions), "%s does nothing", t.what)
	}
	return ""
}

var unitPunctuation = strings.NewReplacer("@", "_", ":", "_", `\`, "_")

func checkUnit(unit string) *valueError {
	if f := checkName(unitPunctuation.Replace(unit)); f != nil {
		return &valueError{f.what, "name one systemd unit, such as etcd or getty@tty1.service"}
	}
	return nil
}

// titleSteps describes what has no name. It runs last, when every literal secret is known and can be left out.
func (d *decoder) titleSteps() {
	for _, section := range d.sections() {
		for _, steps := range section.lists {
			for i := range *steps {
				if s := &(*steps)[i]; s.Title == "" {
					s.Title = d.summary(s.kind().title(s))
				} else {
					s.Title = d.inv.Redact(s.Title)
				}
			}
		}
	}
	for _, w := range d.inv.Workflows {
		for i := range w.Health {
			switch c := &w.Health[i]; {
			case c.Title != "":
				c.Title = d.inv.Redact(c.Title)
			case c.Unit != "":
				c.Title = "unit " + c.Unit
			default:
				c.Title = d.summary(c.Run)
			}
		}
	}
}

// summary is the start of a text, on one line.
func (d *decoder) summary(text string) string {
	return shorten(flatText(d.inv.Redact(text)), 60)
}

// flatText turns each run of spaces and control characters into one space.
func flatText(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || isControl(r) }), " ")
}
