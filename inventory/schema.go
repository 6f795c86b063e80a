package inventory

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"gopkg.in/yaml.v3"
)

// Schema returns the inventory's JSON Schema (draft 7), for editors. It has the keys and the forms of their values.
// Only Parse knows the rest, such as whether a name is defined or an address is used twice.
func Schema() ([]byte, error) {
	s := schemaOf(fileKeys.read, Inventory{})
	s.Required = nil // the schema is for included files too, and only one of the files needs nodes
	s.Draft, s.Title = "http://json-schema.org/draft-07/schema#", "rackhand inventory"
	return json.MarshalIndent(s, "", "  ")
}

// A schema is the part of JSON Schema that the inventory needs.
type schema struct {
	Draft       string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Types       []string           `json:"type,omitempty"`
	Enum        []json.RawMessage  `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     *int               `json:"minimum,omitempty"`
	Maximum     *int               `json:"maximum,omitempty"`
	Secret      bool               `json:"writeOnly,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Others      *schema            `json:"additionalProperties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	OneOf       []*schema          `json:"oneOf,omitempty"`
	AllOf       []*schema          `json:"allOf,omitempty"`
	If          *schema            `json:"if,omitempty"`
	Then        *schema            `json:"then,omitempty"`
}

// nothing is the schema that no value fits.
var nothing = new(schema)

func (s *schema) MarshalJSON() ([]byte, error) {
	if s == nothing {
		return []byte("false"), nil
	}
	type plain schema
	return json.Marshal((*plain)(s))
}

// schemaOf derives a schema from a reader, so that the schema can't differ from the parser. When decoder.asking is set,
// the basic readers report their schema instead of reading. A compound reader may choose by the kind of value, so each
// is run with a single value and with a map. A reader that reports nothing takes text.
func schemaOf[V any](read reader[V], blank V) *schema {
	var s *schema
	for _, kind := range []yaml.Kind{yaml.MappingNode, yaml.ScalarNode} {
		d := &decoder{asking: true, problemLog: problemLog{stopped: true}, inv: new(Inventory)}
		read(d, &yaml.Node{Kind: kind}, new(blank))
		if answer := cmp.Or(d.answer, textSchema()); s == nil {
			s = answer
		} else {
			s.allow(answer.Types...)
			if answer.Enum != nil && s.Enum == nil { // a map, or one of some words
				s.If, s.Then = &schema{Types: answer.Types}, answer
			}
		}
	}
	return s
}

// withSchema wraps a reader so that it reports the given schema to schemaOf.
func withSchema[V any](answer func() *schema, read reader[V]) reader[V] {
	return func(d *decoder, n *yaml.Node, into *V) {
		if d.asking {
			d.answer = answer()
			return
		}
		read(d, n, into)
	}
}

func (s *schema) allow(types ...string) *schema {
	for _, name := range types {
		if !slices.Contains(s.Types, name) {
			s.Types = append(s.Types, name)
		}
	}
	if slices.Contains(types, "null") && s.Enum != nil {
		s.Enum = append(s.Enum, json.RawMessage("null"))
	}
	return s
}

// textSchema takes what YAML would retype, since the parser reads it as written.
func textSchema() *schema { return &schema{Types: []string{"string", "number", "boolean"}} }

func booleanSchema() *schema {
	return &schema{Types: []string{"boolean", "string"},
		Pattern: "^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$"}
}

func durationSchema() *schema {
	return &schema{
		Types: []string{"string", "integer"}, Minimum: new(0), Maximum: new(0),
		Pattern: `^(0|([0-9.]+(ns|us|µs|ms|s|m|h))+)$`,
	}
}

func numberSchema(least, most int) *schema {
	return &schema{Types: []string{"integer", "string"}, Minimum: &least, Maximum: &most, Pattern: "^[0-9]+$"}
}

func wordsSchema(words ...string) *schema {
	s := &schema{Types: []string{"string"}}
	for _, word := range words {
		if _, err := strconv.Atoi(word); err == nil {
			s.Enum = append(s.allow("integer").Enum, json.RawMessage(word))
		}
		s.Enum = append(s.Enum, json.RawMessage(strconv.Quote(word)))
	}
	return s
}

func secretSchema() *schema {
	s := textSchema().allow("object")
	s.Secret, s.Others, s.Properties = true, nothing, map[string]*schema{}
	for form, meaning := range meanings["a secret"] {
		s.Properties[form] = &schema{Types: textSchema().Types, Description: meaning}
	}
	return s
}

func mapSchema(values *schema) *schema {
	return &schema{Types: []string{"object"}, Others: values.allow("null")}
}

// listSchema also takes a lone item that is a single value.
func listSchema(item *schema) *schema {
	s := &schema{Types: []string{"array"}, Items: item}
	return s.allow(slices.DeleteFunc(slices.Clone(item.Types), func(name string) bool { return name == "object" })...)
}

func (t *table[T]) schema() *schema {
	s := &schema{Types: []string{"object"}, Properties: map[string]*schema{}, Others: nothing}
	for _, k := range t.keys {
		value := schemaOf(k.read, t.blank)
		value.Description = meaning(t.what, k.name)
		s.Properties[k.name] = value
		if k.mandatory {
			s.Required = append(s.Required, k.name)
		} else {
			value.allow("null")
		}
	}
	return s
}

func driversSchema[T any](drivers map[string]*table[T]) *schema {
	names := slices.Sorted(maps.Keys(drivers))
	s := &schema{
		Types: []string{"object"}, Required: []string{"driver"},
		Properties: map[string]*schema{"driver": wordsSchema(names...)},
	}
	s.Properties["driver"].Description = "What kind it is. The other keys depend on this."
	for _, name := range names {
		chosen := &schema{Required: s.Required, Properties: map[string]*schema{"driver": wordsSchema(name)}}
		keys := drivers[name].schema()
		keys.Properties["driver"] = s.Properties["driver"]
		s.AllOf = append(s.AllOf, &schema{If: chosen, Then: keys})
	}
	return s
}

// requireOne demands exactly one of these keys. A null one counts as missing.
func (s *schema) requireOne(names []string) {
	for _, name := range names {
		given := &schema{
			Types: slices.DeleteFunc(slices.Clone(s.Properties[name].Types), func(t string) bool {
				return t == "null"
			}),
		}
		s.OneOf = append(s.OneOf, &schema{Required: []string{name}, Properties: map[string]*schema{name: given}})
	}
}
