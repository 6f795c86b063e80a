package content

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

func (f *Files) source(u *inventory.Upload) (*file, error) {
	key := fileKey{u.From, maxKept}
	if u.Template {
		key.limit = maxTemplate
	}
	switch got := f.read(key); {
	case got.err != nil:
		return nil, fmt.Errorf("upload source %s %w; fix the file, or from in the inventory", u.From, got.err)
	case u.Template && !got.kept:
		return nil, fmt.Errorf("template %s is larger than %d MiB", u.From, maxTemplate>>20)
	default:
		return got, nil
	}
}

// Upload opens what an upload step puts on the node. With nil secrets, a template gets a stand-in for each.
func (f *Files) Upload(def inventory.Step, n *inventory.Node, secrets map[string]string) (io.ReadCloser, error) {
	source, err := f.source(def.Upload)
	if err != nil {
		return nil, err
	}
	if !def.Upload.Template {
		return source.open(def.Upload.From)
	}
	out, err := render(def, n, source, secrets)
	return io.NopCloser(bytes.NewReader(out)), err
}

// standIn is long, so that a template may take a slice of a secret.
var standIn = strings.Repeat("x", 256)

func render(def inventory.Step, n *inventory.Node, source *file, secrets map[string]string) ([]byte, error) {
	if secrets == nil && def.Env != nil {
		secrets = map[string]string{}
		for _, s := range def.Env.Secrets {
			secrets[s.Name] = standIn
		}
	}
	return inventory.Render(def.Upload.From, string(source.data), struct {
		inventory.TemplateData
		Env map[string]string
	}{n.TemplateData(), secrets})
}

// HasSecrets reports whether the step may put secrets in a file.
func HasSecrets(def inventory.Step) bool {
	return def.Upload != nil && def.Upload.Template && def.Env != nil
}

// Script is a script step's file, as a node's programs can read it.
func (f *Files) Script(def inventory.Step) ([]byte, error) {
	switch got := f.read(fileKey{def.Script, maxKept}); {
	case got.err != nil:
		return nil, fmt.Errorf("script %s %w; fix the file, or its path in the inventory", def.Script, got.err)
	case !got.kept:
		return nil, fmt.Errorf("script %s is larger than %d MiB; upload it, and then run it", def.Script, maxKept>>20)
	case bytes.IndexByte(got.data, 0) >= 0:
		return nil, fmt.Errorf("script %s is not text; save it as UTF-8, or upload it and then run it", def.Script)
	default:
		return bytes.ReplaceAll(bytes.TrimPrefix(got.data, []byte("\ufeff")), []byte("\r\n"), []byte("\n")), nil
	}
}

// unreadable is the sum of a step whose file is missing or wrong. The check before a run says what is wrong with it.
const unreadable = "unreadable"

var variable = lazy.Regexp(`RACKHAND_VAR_[A-Z0-9_]+`)

// Sum is a checksum of the step's file as it is for the node, and of the variables that its commands name.
// It is empty if there is neither. No secret goes into it.
func (f *Files) Sum(def inventory.Step, n *inventory.Node) string {
	var parts []string
	commands := def.Run + " " + def.Local + " " + def.When
	switch def.Kind {
	case inventory.StepUpload:
		part, err := f.uploadPart(def, n)
		if err != nil {
			return unreadable
		}
		parts = append(parts, part)
	case inventory.StepScript:
		text, err := f.Script(def)
		if err != nil {
			return unreadable
		}
		parts, commands = append(parts, string(text)), commands+" "+string(text)
	}
	if strings.Contains(commands, "RACKHAND_VAR_") {
		values := n.Env()
		for _, name := range variable().FindAllString(commands, -1) {
			parts = append(parts, values[name])
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return checksum(parts...)
}

func (f *Files) uploadPart(def inventory.Step, n *inventory.Node) (string, error) {
	source, err := f.source(def.Upload)
	if err != nil {
		return "", err
	}
	if !def.Upload.Template {
		return string(source.sum[:]), nil
	}
	out, err := render(def, n, source, nil)
	if def.Env != nil {
		out = append(out, source.sum[:]...) // the real secrets may take the template down other branches
	}
	return string(out), err
}

func checksum(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:12])
}

// Configure is what a pass through the node's configure steps would record, or nil if it has none.
// The caller must not change it.
func (f *Files) Configure(n *inventory.Node) *fleet.Run {
	if n.Workflow == nil || len(n.Workflow.Configure) == 0 {
		return nil
	}
	if known, ok := f.wanted.Load(n); ok {
		return known.(*fleet.Run)
	}
	want, runsCommands := &fleet.Run{}, false
	var parts []string
	for _, def := range n.Workflow.Configure {
		sum := f.Sum(def, n)
		want.Steps = append(want.Steps, fleet.StepRun{Key: def.Key, Title: fleet.Clean(def.Title), Sum: sum})
		parts = append(parts, def.Key, sum)
		runsCommands = runsCommands || def.Run+def.Local+def.Script+def.When != ""
	}
	// A command may hand any variable on to a program, without naming it.
	if runsCommands {
		want.Vars = make(map[string]string, len(n.Vars))
		for _, name := range slices.Sorted(maps.Keys(n.Vars)) {
			want.Vars[name] = checksum(n.Vars[name])
			parts = append(parts, name, n.Vars[name])
		}
	}
	want.Sum = checksum(parts...)
	f.wanted.Store(n, want)
	return want
}

// CreateConfig is the content of the cluster's create.config, or nil if it has none.
func (f *Files) CreateConfig(c *inventory.Cluster) ([]byte, error) {
	if c == nil || c.Create == nil || c.Create.Config == "" {
		return nil, nil
	}
	switch got := f.read(fileKey{c.Create.Config, maxKept}); {
	case got.err != nil:
		return nil, fmt.Errorf("create.config %s %w; fix the file, or its path in the inventory", c.Create.Config, got.err)
	case !got.kept:
		return nil, fmt.Errorf("create.config %s is larger than %d MiB", c.Create.Config, maxKept>>20)
	default:
		return got.data, nil
	}
}

// CreateConfigSum is a checksum of that. It is empty if there is no such file, or it can't be read.
func (f *Files) CreateConfigSum(c *inventory.Cluster) string {
	if text, _ := f.CreateConfig(c); text != nil {
		return checksum(string(text))
	}
	return ""
}
