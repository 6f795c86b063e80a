package inventory

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

var workflowKeys = table[Workflow]{what: "a workflow", keys: []key[Workflow]{
	field("requires", requiresKeys.read, func(w *Workflow) *Requires { return &w.Requires }),
	field("provision", readSteps, func(w *Workflow) *[]Step { return &w.Provision }),
	field("health", list(readCheck), func(w *Workflow) *[]Check { return &w.Health }),
	field("teardown", readSteps, func(w *Workflow) *[]Step { return &w.Teardown }),
}}

var requiresKeys = table[Requires]{what: "requires", keys: []key[Requires]{
	field("cpus", number(0, 1<<16), func(r *Requires) *int { return &r.CPUs }),
	field("memory", size, func(r *Requires) *int64 { return &r.Memory }),
}}

// A stepKind is a key that says what a step does.
type stepKind struct {
	key[Step]
	// meaning is what an editor shows for the key.
	meaning string
	// content is what Step.Key hashes. Stores hold those keys, so it must not change for an existing step.
	content func(*Step) string
	title   func(*Step) string
}

var stepKinds = []stepKind{{
	key:     field(string(StepRun), command, func(s *Step) *string { return &s.Run }),
	meaning: "Run a command under sh on the node.",
	content: func(s *Step) string { return s.Run },
	title:   func(s *Step) string { return s.Run },
}, {
	key:     field(string(StepUpload), uploadKeys.fresh, func(s *Step) **Upload { return &s.Upload }),
	meaning: "Copy a file to the node.",
	content: func(s *Step) string {
		u := s.Upload
		return fmt.Sprintf("%s\x00%s\x00%o\x00%t", u.written, u.To, uint32(u.Mode), u.Template)
	},
	title: func(s *Step) string { return "upload " + s.Upload.To },
}, {
	key:     field(string(StepNetboot), profileName, func(s *Step) **Profile { return &s.Profile }),
	meaning: "Boot this profile from the network.",
	content: func(s *Step) string { return s.Profile.Name },
	title:   func(s *Step) string { return "boot " + s.Profile.Name + " from the network" },
}, {
	key:     field(string(StepWriteImage), readImage, func(s *Step) **Image { return &s.Image }),
	meaning: "Write an image over the node's disk: a map, or just the source.",
	content: func(s *Step) string { return s.Image.written + "\x00" + s.Image.SHA256 },
	title: func(s *Step) string {
		source, _, _ := strings.Cut(s.Image.written, "?")
		return "write " + path.Base(source)
	},
}, {
	key:     field(string(StepBoot), choice("disk"), func(s *Step) *string { return &s.Boot }),
	meaning: "Boot from the disk.",
	content: func(s *Step) string { return s.Boot },
	title:   func(*Step) string { return "boot from disk" },
}, {
	key:     field(string(StepWipe), choice("os", "all"), func(s *Step) *string { return &s.Wipe }),
	meaning: "Erase the system's disk, or all disks.",
	content: func(s *Step) string { return s.Wipe },
	title:   func(*Step) string { return "wipe" },
}}

var stepKeys, stepActions = func() (table[Step], []string) {
	t := table[Step]{what: "a step"}
	for _, kind := range stepKinds {
		t.keys = append(t.keys, kind.key)
	}
	actions := t.names()
	t.keys = append(t.keys,
		field("name", oneLine, func(s *Step) *string { return &s.Title }),
		field("timeout", timeout, func(s *Step) *time.Duration { return &s.Timeout }),
		field("retries", number(0, 1000), func(s *Step) *int { return &s.Retries }),
		field("on_failure", either("error", "unhealthy"), func(s *Step) *bool { return &s.MayPass }),
	)
	return t, actions
}()

var uploadKeys = table[Upload]{what: "upload", blank: Upload{Mode: 0o644}, keys: []key[Upload]{
	field("from", uploadSource, func(u *Upload) *Upload { return u }).required(),
	field("to", uploadTarget, func(u *Upload) *string { return &u.To }).required(),
	field("mode", fileMode, func(u *Upload) *fs.FileMode { return &u.Mode }),
	field("template", boolean, func(u *Upload) *bool { return &u.Template }),
}}

var checkKeys = table[Check]{what: "a health check", keys: []key[Check]{
	field("run", command, func(c *Check) *string { return &c.Run }),
	field("unit", checked(checkUnit), func(c *Check) *string { return &c.Unit }),
	field("name", oneLine, func(c *Check) *string { return &c.Title }),
	field("timeout", timeout, func(c *Check) *time.Duration { return &c.Timeout }),
}}

func readWorkflow(d *decoder, name string, n *yaml.Node) *Workflow {
	w := &Workflow{Name: name}
	workflowKeys.read(d, n, w)
	return w
}

func readSteps(d *decoder, n *yaml.Node, into *[]Step) {
	provision, before := d.key == "provision", len(d.problems)
	list(readStep)(d, n, into)
	if len(d.problems) > before || d.stopped {
		return
	}
	checkInstallOrder(d, n, *into, provision)
	seen := map[string]int{}
	for i := range *into {
		s := &(*into)[i]
		sum := sha256.Sum256([]byte(string(s.Kind) + "\x00" + s.kind().content(s)))
		key := fmt.Sprintf("%x", sum[:6])
		seen[key]++
		if seen[key] > 1 {
			key = fmt.Sprintf("%s-%d", key, seen[key])
		}
		s.Key = key
	}
}

func (s *Step) kind() *stepKind { return &stepKinds[slices.Index(stepActions, string(s.Kind))] }

func readStep(d *decoder, n *yaml.Node, into *Step) {
	into.Kind = StepKind(readOneOf(d, n, &stepKeys, stepActions, into))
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

func uploadSource(d *decoder, n *yaml.Node, into *Upload) {
	localPath(d, n, &into.From)
	into.written = n.Value
}

var uploadTarget = scalar(func(_ *decoder, text string) (string, *valueError) {
	if strings.HasSuffix(text, "/") {
		return "", &valueError{"is a folder", "add the file's name"}
	}
	return onNode(text)
})

var unitPunctuation = strings.NewReplacer("@", "_", ":", "_", `\`, "_")

func checkUnit(unit string) *valueError {
	if f := checkName(unitPunctuation.Replace(unit)); f != nil {
		return &valueError{f.what, "name one systemd unit, such as etcd or getty@tty1.service"}
	}
	return nil
}

// titleSteps describes what has no name. It runs last, when every literal secret is known and can be left out.
func (d *decoder) titleSteps() {
	for _, w := range d.inv.Workflows {
		for _, steps := range [][]Step{w.Provision, w.Teardown} {
			for i := range steps {
				if s := &steps[i]; s.Title == "" {
					s.Title = d.summary(s.kind().title(s))
				} else {
					s.Title = d.inv.Redact(s.Title)
				}
			}
		}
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
