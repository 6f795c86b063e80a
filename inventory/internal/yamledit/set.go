package yamledit

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/internal/lazy"
)

// A Value is what a key of a map is to have: a text, a list of texts, or some keys of a further map.
type Value struct {
	Key  string
	Text string
	List []string
	// Keys are set in the map that is there, which keeps its other keys.
	Keys []Value
	// Short says that the key takes a text in place of a map with only the one of Keys.
	Short bool
}

// Rewrite replaces an item of a list, which is a map, by a copy of it for each set of values.
func (f *File) Rewrite(list, item *yaml.Node, copies [][]Value) {
	from, to := f.start(item), f.end(item)
	separator := ", "
	switch {
	case !isFlow(list):
		to = f.lineEnd(to)
		separator = f.lineTo(list) + "-" + strings.Repeat(" ", max(item.Column-list.Column-1, 1))
	case f.startsLine(item):
		separator = "," + f.lineTo(item)
	}
	// Quoted keys are a sign of JSON, which should stay JSON.
	w := writer{f, len(item.Content) > 0 && item.Content[0].Style&yaml.DoubleQuotedStyle != 0}
	texts := make([]string, len(copies))
	for i, values := range copies {
		texts[i] = f.spliced(from, to, w.setKeys(item, values))
	}
	f.changes = append(f.changes, splice{from, to, strings.Join(texts, separator)})
}

func (f *File) spliced(from, to int, changes []splice) string {
	var b strings.Builder
	slices.SortStableFunc(changes, func(a, b splice) int { return cmp.Compare(a.from, b.from) })
	for _, c := range changes {
		b.WriteString(f.text[from:max(c.from, from)] + c.text)
		from = max(c.to, from)
	}
	return b.String() + f.text[from:max(to, from)]
}

type writer struct {
	*File
	json bool
}

// setKeys gives the changes that set values in a map.
func (w writer) setKeys(m *yaml.Node, values []Value) (changes []splice) {
	if m.Kind == yaml.AliasNode || w.aliased[m] {
		return []splice{w.extend(m, values)}
	}
	var added []Value
	for _, v := range values {
		if key, old := ownKey(m, v.Key); key != nil {
			changes = append(changes, w.setValue(key, old, v)...)
		} else {
			added = append(added, v)
		}
	}
	if len(added) == 0 {
		return changes
	}
	if len(m.Content) == 0 {
		return []splice{w.replace(m, "{"+w.pairs(m, added, ", ")+"}")}
	}
	at, separator := w.lastEnd(m), ", "
	switch lastKey := m.Content[len(m.Content)-2]; {
	case !isFlow(m):
		at, separator = w.lineEnd(at), w.lineTo(m.Content[0])
	case w.startsLine(lastKey):
		separator = "," + w.lineTo(lastKey)
	}
	return append(changes, splice{at, at, separator + w.pairs(m, added, separator)})
}

// extend leaves a map that others share as it is, and merges it into a new one that has the values.
func (w writer) extend(m *yaml.Node, values []Value) splice {
	if m.Kind == yaml.AliasNode || isFlow(m) {
		return w.replace(m, "{<<: "+w.text[w.start(m):w.end(m)]+", "+w.pairs(m, values, ", ")+"}")
	}
	from, to, line := w.start(m), w.lineEnd(w.end(m)), w.lineTo(m.Content[0])
	lineBreak := w.newline[len(w.newline)-1:]
	text := "<<: " + strings.ReplaceAll(w.text[from:to], lineBreak, lineBreak+"  ") + line + w.pairs(m, values, line)
	if m.Column != m.Content[0].Column {
		from, text = len(strings.TrimRight(w.text[:from], " ")), line+text
	}
	return splice{from, to, text}
}

func (w writer) setValue(key, old *yaml.Node, v Value) (changes []splice) {
	switch {
	case isBlank(old):
		return []splice{{w.end(key), w.afterColon(key), ": " + w.value(nil, v)}}
	case v.Keys != nil && target(old).Kind == yaml.MappingNode:
		return w.setKeys(old, v.Keys)
	case old.Kind == yaml.SequenceNode && len(old.Content) == len(v.List) && len(v.List) > 0:
		for i, item := range old.Content {
			changes = append(changes, w.replace(item, w.scalar(v.List[i])))
		}
		return changes
	}
	return []splice{w.replace(old, w.value(nil, v))}
}

func (w writer) replace(n *yaml.Node, text string) splice { return splice{w.start(n), w.end(n), text} }

// pairs writes values that will hide what the map m has, or merges in, under the same keys. m may be nil.
func (w writer) pairs(m *yaml.Node, values []Value, separator string) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = w.scalar(v.Key) + ": " + w.value(Lookup(m, v.Key), v)
	}
	return strings.Join(texts, separator)
}

// value writes v on one line. A merge key doesn't reach into maps, so the one that v hides is repeated in it.
func (w writer) value(hidden *yaml.Node, v Value) string {
	switch {
	case v.Keys != nil && hidden != nil && target(hidden).Kind == yaml.MappingNode:
		return "{<<: " + w.repeat(hidden) + ", " + w.pairs(hidden, v.Keys, ", ") + "}"
	case v.Short:
		return w.scalar(v.Keys[0].Text)
	case v.Keys != nil:
		return "{" + w.pairs(nil, v.Keys, ", ") + "}"
	case v.List != nil:
		items := make([]string, len(v.List))
		for i, item := range v.List {
			items[i] = w.scalar(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return w.scalar(v.Text)
}

// repeat writes a node again, on one line.
func (w writer) repeat(n *yaml.Node) string {
	var parts []string
	switch {
	case target(n).Anchor != "":
		return "*" + target(n).Anchor
	case n.Tag == "!!null":
		return "null"
	case n.Tag == "!!merge":
		return "<<"
	case n.Kind == yaml.ScalarNode:
		return w.scalar(n.Value)
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			parts = append(parts, w.repeat(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	for pair := range slices.Chunk(n.Content, 2) {
		parts = append(parts, w.repeat(pair[0])+": "+w.repeat(pair[1]))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

var (
	// bare matches names, IPv4 addresses and small numbers, which every reader of YAML takes as they are written.
	bare     = lazy.Regexp(`^([A-Za-z][\w.-]*|\d+(\.\d+){3}|[1-9]\d{0,4})$`)
	reserved = lazy.Regexp(`^(?i:null|true|false|yes|no|on|off|y|n)$`)
)

func (w writer) scalar(text string) string {
	if !w.json && bare().MatchString(text) && !reserved().MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

func target(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

func ownKey(m *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; m.Kind == yaml.MappingNode && i+1 < len(m.Content); i += 2 {
		if m.Content[i].Value == name {
			return m.Content[i], m.Content[i+1]
		}
	}
	return nil, nil
}

// Lookup returns the value that a map has for a key, by itself or through a merge key, or nil.
func Lookup(m *yaml.Node, name string) *yaml.Node {
	if m == nil {
		return nil
	}
	if _, value := ownKey(target(m), name); value != nil {
		return value
	}
	_, merged := ownKey(target(m), "<<")
	if merged == nil || target(merged).Kind != yaml.SequenceNode {
		return Lookup(merged, name)
	}
	for _, from := range target(merged).Content {
		if value := Lookup(from, name); value != nil {
			return value
		}
	}
	return nil
}
