package inventory

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// A reader lays a YAML value, which is not null, over what into already holds, and reports what is wrong with it.
type reader[V any] func(d *decoder, n *yaml.Node, into *V)

// A table lists the keys of one kind of map. To add a key, add a row, and its meaning to meanings.
// Keys are read in the table's order, so a row may rely on those above it.
type table[T any] struct {
	what  string // for messages, such as "a node"
	blank T      // the built-in defaults, which null brings back
	keys  []key[T]
}

// A key is a row of a table.
type key[T any] struct {
	name      string
	read      reader[T]
	clear     func(into, blank *T)
	mandatory bool
	secret    bool
	secretAt  func(*T) *Secret // set for a secret that may differ by node
}

// field is a key whose value goes to the place that at points to.
func field[T, V any](name string, read reader[V], at func(*T) *V) key[T] {
	return key[T]{
		name:  name,
		read:  func(d *decoder, n *yaml.Node, into *T) { read(d, n, at(into)) },
		clear: func(into, blank *T) { *at(into) = *at(blank) },
	}
}

func (k key[T]) required() key[T] {
	k.mandatory = true
	return k
}

func (t *table[T]) index(name string) int {
	return slices.IndexFunc(t.keys, func(k key[T]) bool { return k.name == name })
}

func (t *table[T]) names() []string {
	names := make([]string, len(t.keys))
	for i, k := range t.keys {
		names[i] = k.name
	}
	return names
}

// read is the table's reader.
func (t *table[T]) read(d *decoder, n *yaml.Node, into *T) {
	if d.asking {
		d.answer = t.schema()
		return
	}
	if n.Kind != yaml.MappingNode {
		d.report(n.Line, "write KEY: VALUE, with the keys "+oneOf(t.names()),
			"%s must be a map, not %s", t.what, kindOf(n))
		return
	}
	values := slices.Grow(make([]*yaml.Node, 0, 32), len(t.keys))[:len(t.keys)] // on the stack
	var misspelt []string
	afterSecret := false
	for k, v := range pairs(n) {
		switch i := t.index(k.Value); {
		case i >= 0:
			values[i], afterSecret = v, t.keys[i].secret
		case afterSecret && n.Style&yaml.FlowStyle != 0 && isBlank(v):
			d.report(k.Line, "quote a secret that holds a comma", "a key with no value follows a secret in %s", t.what)
		default:
			misspelt = append(misspelt, t.unknown(d, k))
			afterSecret = isSecretKey(misspelt[len(misspelt)-1])
		}
	}
	for i, v := range values {
		k := &t.keys[i]
		d.key = k.name
		switch {
		case d.stopped:
			return
		case v != nil && k.secret && isBlank(v):
			d.report(v.Line, "quote a secret that starts with #, & or !, or write null for none",
				"%s has no value", k.name)
		case v != nil && !isNull(v):
			k.read(d, v, into)
		case k.mandatory && !slices.Contains(misspelt, k.name):
			d.report(n.Line, "add "+k.name+": with a value", "%s has no %s", t.what, k.name)
		case v != nil:
			k.clear(into, &t.blank)
		}
	}
}

// unknown reports a key that isn't in the table, and returns the one that was probably meant.
func (t *table[T]) unknown(d *decoder, k *yaml.Node) string {
	word, fix := k.Value, "use "+oneOf(t.names())
	if i := strings.IndexAny(word, ":= \t"); i >= 0 && t.index(word[:i]) >= 0 {
		word = word[:i]
		fix = "put a colon and a space after " + word
	} else {
		word = d.speller.nearest(word, slices.Values(t.names()))
		if word != "" {
			fix = didYouMean(word)
		}
	}
	d.report(k.Line, fix, "unknown key %s in %s", quoteKey(k.Value), t.what)
	return word
}

// fresh reads a map into a new value that starts from the table's defaults.
func (t *table[T]) fresh(d *decoder, n *yaml.Node, into **T) {
	*into = new(t.blank)
	t.read(d, n, *into)
}

// byDriver reads a map by the table that its key "driver" chooses. It never returns nil.
func byDriver[T any](d *decoder, n *yaml.Node, what string, drivers map[string]*table[T]) *T {
	into, names := new(T), slices.Sorted(maps.Keys(drivers))
	if d.asking {
		d.answer = driversSchema(drivers)
		return into
	}
	given := lookup(n, "driver")
	if given == nil {
		d.report(n.Line, "add driver: "+oneOf(names), "%s has no driver", what)
		return into
	}
	var driver string
	d.key = "driver"
	choice(names...)(d, given, &driver)
	if driver != "" {
		drivers[driver].fresh(d, n, &into)
	}
	return into
}

// named reads a map from names that the user chose to things of one kind.
func named[V any](read func(d *decoder, name string, n *yaml.Node) V) reader[map[string]V] {
	return func(d *decoder, n *yaml.Node, into *map[string]V) {
		if d.asking {
			d.answer = mapSchema(schemaOf(func(d *decoder, n *yaml.Node, _ *V) { read(d, "", n) }, *new(V)))
			return
		}
		if !d.expect(n, yaml.MappingNode, "write NAME: and indent its keys below") {
			return
		}
		*into = make(map[string]V, len(n.Content)/2)
		for k, v := range pairs(n) {
			if f := checkName(k.Value); f != nil {
				d.report(k.Line, f.fix, "name %s %s", quoteKey(k.Value), f.what)
			}
			if isNull(v) {
				v = &yaml.Node{Kind: yaml.MappingNode, Line: k.Line}
			}
			(*into)[k.Value] = read(d, k.Value, v)
		}
	}
}

// list reads a list, which replaces the one before it. A lone scalar counts as a list of one.
func list[V any](item reader[V]) reader[[]V] {
	return func(d *decoder, n *yaml.Node, into *[]V) {
		if d.asking {
			d.answer = listSchema(schemaOf(item, *new(V)))
			return
		}
		items, name := n.Content, d.key
		if n.Kind == yaml.ScalarNode {
			items = []*yaml.Node{n}
		} else if !d.expect(n, yaml.SequenceNode, `start each item with "- "`) {
			return
		}
		*into = make([]V, len(items))
		for i, v := range items {
			d.key = name
			if isNull(v) {
				d.report(v.Line, "remove it", "%s has an empty item", name)
			} else if !d.stopped {
				item(d, v, &(*into)[i])
			}
		}
	}
}

// expect reports a value of the wrong kind, without showing it.
func (l *problemLog) expect(n *yaml.Node, kind yaml.Kind, fix string) bool {
	if n.Kind != kind {
		l.report(n.Line, fix, "%s must be %s, not %s", l.key, kindOf(&yaml.Node{Kind: kind}), kindOf(n))
	}
	return n.Kind == kind
}

func kindOf(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a map"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(n):
		return "empty"
	}
	return "a single value"
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// isBlank is a null that isn't spelt out.
func isBlank(n *yaml.Node) bool { return isNull(n) && n.Value == "" }

func pairs(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(k, v *yaml.Node) bool) {
		for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// lookup returns the value of a map's key, or nil if it is missing or null.
func lookup(n *yaml.Node, name string) *yaml.Node {
	for k, v := range pairs(n) {
		if k.Value == name && !isNull(v) {
			return v
		}
	}
	return nil
}
