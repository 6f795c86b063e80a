package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/inventory"
)

const (
	// If a shell takes either text for code, it makes the file "ran".
	shellText   = " $(touch ran) `touch ran` ';touch ran;' \";touch ran;\" %s \\ *"
	controlText = "\ntouch ran\n\x1b]0;title\a\x1b[2J\u009b2J\u202e\x7f\r."
	secretMark  = "s3cret-"
)

// keySchema is what the tests need of the schema, which the parser makes from its own tables.
type keySchema struct {
	Secret     bool `json:"writeOnly"`
	Enum       []any
	Items      *keySchema
	Properties map[string]*keySchema
	Others     *keySchema `json:"additionalProperties"`
	AllOf      []struct{ If, Then *keySchema }
}

func (s *keySchema) UnmarshalJSON(data []byte) error {
	if string(data) == "false" {
		return nil
	}
	type plain keySchema
	return json.Unmarshal(data, (*plain)(s))
}

func loadSchema(t *testing.T) (s *keySchema) {
	data, err := inventory.Schema()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &s))
	return s
}

// below names a key by its path, without the names that users choose. The defaults and groups have a node's keys,
// and all lists of steps have the keys of provision.
func below(path, key string) string {
	if path == "" && (key == "defaults" || key == "groups") {
		return "nodes"
	}
	switch path + "." + key {
	case "workflows.teardown", "workflows.configure", "tasks.steps", "clusters.kubernetes.create.then":
		return "workflows.provision"
	}
	return strings.TrimPrefix(path+"."+key, ".")
}

// keys lists the keys that take a value of their own.
func (s *keySchema) keys(path string) (all []string) {
	if s == nil {
		return nil
	}
	if !s.Secret {
		for name, value := range s.Properties {
			if name != "driver" {
				all = append(all, value.keys(below(path, name))...)
			}
		}
	}
	for _, driver := range s.AllOf {
		all = append(all, driver.Then.keys(below(path, driver.If.Properties["driver"].Enum[0].(string)))...)
	}
	all = slices.Concat(all, s.Items.keys(path), s.Others.keys(path))
	if slices.ContainsFunc(all, func(key string) bool { return key != path }) {
		return slices.DeleteFunc(all, func(key string) bool { return key == path })
	}
	return []string{path}
}

// A spot is a single value in an inventory.
type spot struct {
	*yaml.Node
	key    string
	secret bool // the value is the secret itself
}

func (s *keySchema) spots(path string, n *yaml.Node) (all []spot) {
	switch {
	case n.Kind == yaml.ScalarNode:
		return []spot{{n, path, s.Secret}}
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			all = append(all, s.Items.spots(path, item)...)
		}
		return all
	case s.Secret:
		return []spot{{n.Content[len(n.Content)-1], path, false}}
	}
	for _, driver := range s.AllOf {
		if name := driver.If.Properties["driver"].Enum[0]; n.Content[1].Value == name {
			return driver.Then.spots(below(path, n.Content[1].Value), n)
		}
	}
	for i := 0; i < len(n.Content); i += 2 {
		if name := n.Content[i].Value; s.Properties[name] != nil {
			all = append(all, s.Properties[name].spots(below(path, name), n.Content[i+1])...)
		} else {
			all = append(all, s.Others.spots(path, n.Content[i+1])...)
		}
	}
	return all
}

// A bed is an inventory to plant text in.
type bed struct {
	t     *testing.T
	root  yaml.Node
	spots []spot
}

func newBed(t *testing.T, text string) *bed {
	b := &bed{t: t}
	require.NoError(t, yaml.Unmarshal([]byte(text), &b.root))
	b.spots = loadSchema(t).spots("", b.root.Content[0])
	_, err := inventory.Parse("dc1.yaml", []byte(text))
	require.NoError(t, err)
	return b
}

func (b *bed) text() string {
	text, err := yaml.Marshal(&b.root)
	require.NoError(b.t, err)
	return string(text)
}

// plant leaves the value in place if the parser takes it. If not, the refusal must be harmless.
func (b *bed) plant(s spot, value string) bool {
	before := *s.Node
	s.Value, s.Tag, s.Style = value, "!!str", yaml.DoubleQuotedStyle
	_, err := inventory.Parse("dc1.yaml", []byte(b.text()))
	if err != nil {
		assertHarmless(b.t, "the refusal of "+s.key, err.Error())
		assert.NotContains(b.t, err.Error(), "\ntouch")
		*s.Node = before
	}
	return err == nil
}

func assertHarmless(t *testing.T, what, text string) {
	t.Helper()
	for line := range strings.Lines(text) {
		control := strings.ContainsFunc(line, func(r rune) bool {
			return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
		})
		if control || strings.Contains(line, secretMark) {
			t.Errorf("%s has a secret or a control character: %q", what, line)
			return
		}
	}
}
