package inventory

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/internal/lazy"
)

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
		text := fmt.Sprintf("%s\x00%s\x00%o\x00%t", u.written, u.To, uint32(u.Mode), u.Template)
		if u.Owner != "" {
			text += "\x00" + u.Owner
		}
		return text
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
	key:     key[Step]{name: string(StepWipe), read: readWipe, clear: func(_, _ *Step) {}},
	meaning: "Make the system's disk, or all disks, blank. The data stays readable, unless the method is secure.",
	content: wipeContent,
	title:   wipeTitle,
}, {
	key:     field(string(StepReboot), onlyTrue, func(*Step) *bool { return new(bool) }),
	meaning: "Restart the node cleanly, and wait until it is back.",
	content: func(*Step) string { return "" },
	title:   func(*Step) string { return "reboot" },
}, {
	key:     key[Step]{name: string(StepScript), read: readScript, clear: func(_, _ *Step) {}},
	meaning: "Run a file of this machine on the node.",
	content: func(s *Step) string { return s.scriptWritten },
	title:   func(s *Step) string { return "run " + path.Base(s.scriptWritten) },
}, {
	key:     field(string(StepLocal), command, func(s *Step) *string { return &s.Local }),
	meaning: "Run a command under sh on this machine, in the inventory's folder, with the node's variables.",
	content: func(s *Step) string { return s.Local },
	title:   func(s *Step) string { return "locally: " + s.Local },
}}

// stepUse is no kind of step once the file is loaded, since other steps have taken its place.
const stepUse = "use"

var stepKeys, stepActions = func() (table[Step], []string) {
	t := table[Step]{what: "a step"}
	for _, kind := range stepKinds {
		t.keys = append(t.keys, kind.key)
	}
	t.keys = append(t.keys, field(stepUse, word, func(s *Step) *string { return &s.use }))
	actions := t.names()
	t.keys = append(t.keys,
		field("when", command, func(s *Step) *string { return &s.When }),
		field("env", readEnv, func(s *Step) **Env { return &s.Env }),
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
	field("owner", checked(checkOwner), func(u *Upload) *string { return &u.Owner }),
}}

func (s *Step) kind() *stepKind { return &stepKinds[slices.Index(stepActions, string(s.Kind))] }

func readStep(d *decoder, n *yaml.Node, into *Step) {
	into.Kind, into.line = StepKind(readOneOf(d, n, &stepKeys, stepActions, into)), n.Line
	switch {
	case into.Kind == stepUse && len(n.Content) > 2:
		d.report(n.Line, "put it on the steps that are used", "a step with use can have no other key")
	case into.installsOrBoots() && (into.When != "" || into.Env != nil):
		d.report(n.Line, "remove it", "%s takes neither when nor env", into.Kind)
	case into.Kind == StepRun:
		d.warnOfCommand(into.Run, n.Line)
	}
}

// installsOrBoots reports the kinds of step that work on a disk or through the BMC, and run no command of the user's.
func (s *Step) installsOrBoots() bool {
	return s.Kind == StepNetboot || s.Kind == StepWriteImage || s.Kind == StepBoot || s.Kind == StepWipe
}

var onlyTrue = withSchema(booleanSchema, scalar(func(_ *decoder, text string) (bool, *valueError) {
	on, f := parseBool(text)
	if f == nil && !on {
		f = &valueError{"does nothing", "write true, or remove the step"}
	}
	return on, f
}))

func readScript(d *decoder, n *yaml.Node, into *Step) {
	if strings.Contains(strings.TrimSpace(n.Value), "\n") {
		d.report(n.Line, "name a file, or write run in place of script", "script holds commands")
		return
	}
	localPath(d, n, &into.Script)
	into.scriptWritten = n.Value
}

var ownerForm = lazy.Regexp(`^[A-Za-z0-9_][A-Za-z0-9_.@$-]*(:[A-Za-z0-9_][A-Za-z0-9_.@$-]*)?$`)

func checkOwner(text string) *valueError {
	if !ownerForm().MatchString(text) {
		return &valueError{"is not an owner", "write USER or USER:GROUP, by name or number"}
	}
	return nil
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
