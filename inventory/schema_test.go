package inventory

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

// editor checks YAML as an editor would: retyped by YAML's rules, and by a validator that we didn't write.
func editor(t *testing.T) func(text string) error {
	data, err := Schema()
	require.NoError(t, err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("rackhand.schema.json", document))
	compiled, err := compiler.Compile("rackhand.schema.json")
	require.NoError(t, err)
	return func(text string) error {
		var value any
		require.NoError(t, yaml.Unmarshal([]byte(text), &value))
		return compiled.Validate(value)
	}
}

func samples(t *testing.T) []sample {
	all := append(inventoriesInTheDocs(t), sample{"starter.yaml", string(Starter("dc1"))})
	for _, path := range slices.Concat(glob(t, "../examples/*.yaml"), glob(t, "testdata/every-key.yaml")) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		all = append(all, sample{path, string(text)})
	}
	return all
}

func TestSchemaTakesTheExamplesAndTheDocs(t *testing.T) {
	check := editor(t)
	for _, s := range samples(t) {
		assert.NoError(t, check(s.text), s.String())
	}
}

func TestSchemaAndParserAgree(t *testing.T) {
	check := editor(t)
	for text, valid := range map[string]bool{
		"defaults: {rack: 01, mac: 525400000011, bmc: {password: 0123, cipher: '17'}, absent: no}": true,
		"defaults: {ssh: null, firmware: null, labels: {a: null, b: 1}, needs: [], pools: []}":     true,
		"defaults: {ssh: {port: '22', sudo: On, password: {command: x}}, bmc: host}":               true,
		"jump: host":                                          true,
		"jump: {address: host}":                               true,
		"jump: [one, {address: two}]":                         true,
		"store: {env: URL}":                                   true,
		"groups: {g: }\nworkflows: {w: }":                     true,
		"workflows: {w: {health: [{run: x, unit: null}]}}":    true,
		"version: 2":                                          false,
		"jump: {user: ops}":                                   false,
		"defaults: {name: a}":                                 false,
		"defaults: {firmware: efi}":                           false,
		"defaults: {absent: maybe}":                           false,
		"defaults: {ssh: root}":                               false,
		"defaults: {ssh: {port: 65536}}":                      false,
		"defaults: {bmc: {cipher: 0}}":                        false,
		"defaults: {bmc: {password: {vault: x}}}":             false,
		"defaults: {timeouts: {boot: 15}}":                    false,
		"defaults: {timeouts: {boot: 15min}}":                 false,
		"defaults: {labels: {a: [b]}}":                        false,
		"clusters: {c: {driver: consul}}":                     false,
		"clusters: {c: {driver: kubernetes}}":                 false,
		"clusters: {c: {driver: etcd, kubeconfig: x}}":        false,
		"workflows: {w: {provision: [{name: x}]}}":            false,
		"workflows: {w: {provision: [{run: x, boot: disk}]}}": false,
		"workflows: {w: {provision: {run: x}}}":               false,
	} {
		text += "\nnodes: []"
		_, err := Parse("dc1.yaml", []byte(text))
		assert.Equal(t, valid, err == nil, "parser: %s: %v", text, err)
		err = check(text)
		assert.Equal(t, valid, err == nil, "schema: %s: %v", text, err)
	}
}

// visit calls f for each key of s, with the keys that lead to it. A driver's name counts as a key.
func (s *schema) visit(path string, f func(path string, value *schema)) {
	if s == nil {
		return
	}
	for name, value := range s.Properties {
		f(path+"."+name, value)
		value.visit(path+"."+name, f)
	}
	for _, driver := range s.AllOf {
		driver.Then.visit(path+"."+string(driver.If.Properties["driver"].Enum[0]), f)
	}
	s.Items.visit(path, f)
	s.Others.visit(path, f)
}

func TestEveryKeyIsDescribed(t *testing.T) {
	var manual []byte
	for _, path := range glob(t, "../docs/*.md") {
		page, err := os.ReadFile(path)
		require.NoError(t, err)
		manual = append(manual, page...)
	}
	choices := map[string][]json.RawMessage{}
	schemaOf(fileKeys.read, Inventory{}).visit("", func(path string, value *schema) {
		assert.NotEmpty(t, value.Description, "add %s to meanings", path)
		name := path[strings.LastIndexByte(path, '.')+1:]
		assert.True(t, slices.ContainsFunc([]string{name + "`", name + ": "}, func(text string) bool {
			return bytes.Contains(manual, []byte(text))
		}),
			"%s is not in the docs", path)
		choices[path] = value.Enum
	})
	assert.Equal(t, wordsSchema("uefi", "bios").allow("null").Enum, choices[".groups.firmware"])
	assert.Equal(t, wordsSchema("strict", "accept-new").allow("null").Enum, choices[".jump.host_keys"])
}

func TestATypoInAnyKeyFailsBoth(t *testing.T) {
	check := editor(t)
	text, err := os.ReadFile("testdata/every-key.yaml")
	require.NoError(t, err)
	parse(t, string(text))
	var root yaml.Node
	require.NoError(t, yaml.Unmarshal(text, &root))
	var misspell func(n *yaml.Node, parent string)
	misspell = func(n *yaml.Node, parent string) {
		if n.Kind != yaml.MappingNode {
			for _, child := range n.Content {
				misspell(child, parent)
			}
		}
		for k, v := range pairs(n) {
			// Under these, the user chooses the keys.
			if name := k.Value; !slices.Contains([]string{
				"groups", "workflows", "clusters", "pools", "profiles", "labels", "vars", "tasks", "env", "bios", "firmware",
			}, parent) {
				k.Value += "x"
				changed, err := yaml.Marshal(&root)
				require.NoError(t, err)
				assert.Error(t, check(string(changed)), "%s on line %d", k.Value, k.Line)
				assert.NotEmpty(t, problems(t, string(changed)))
				k.Value = name
			}
			misspell(v, k.Value)
		}
	}
	misspell(&root, "")
}
