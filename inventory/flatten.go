package inventory

import (
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"
)

// A flattener replaces aliases by what they refer to, applies merge keys and drops repeated keys,
// so that readers meet only plain maps, lists and scalars. Aliased values are shared, not copied.
type flattener struct {
	*problemLog
	base  int                // of the file's line numbers
	sizes map[*yaml.Node]int // of each finished anchor, when expanded
}

// walk flattens n, and returns the node that stands in its place.
func (f *flattener) walk(n *yaml.Node, depth int) *yaml.Node {
	n.Line += f.base
	if n.Kind == yaml.AliasNode {
		size, finished := f.sizes[n.Alias]
		if !finished {
			f.stop(n.Line, "move the alias out of its anchor", "an alias refers to a value that contains it")
		}
		f.countValues(n.Line, size)
		return n.Alias
	}
	if depth > maxDepth {
		f.reportDepth(n.Line)
	}
	before := f.values
	if !f.countValues(n.Line, 1+len(n.Value)/64) {
		return n
	}
	if n.Style&yaml.TaggedStyle != 0 && !isCoreTag(n.Tag) {
		f.report(n.Line, "quote a value that starts with !", "YAML tags are not supported")
	}
	for i, child := range n.Content {
		n.Content[i] = f.walk(child, depth+1)
		if f.stopped {
			return n
		}
	}
	if n.Kind == yaml.MappingNode {
		f.mapping(n)
	}
	if n.Anchor != "" {
		f.sizes[n] = f.values - before
	}
	return n
}

func isCoreTag(tag string) bool {
	switch tag {
	case "!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq", "!!merge":
		return true
	}
	return false
}

func (l *problemLog) reportDepth(line int) {
	l.stop(line, "check the brackets and indentation", "values are nested more than %d deep", maxDepth)
}

func (f *flattener) mapping(n *yaml.Node) {
	var merges []*yaml.Node
	kept := n.Content[:0]
	lines := map[string]int{}
	for k, v := range pairs(n) {
		switch first, repeated := lines[k.Value]; {
		case k.Kind != yaml.ScalarNode:
			f.report(k.Line, "quote a value that starts with { or [", "a key must be plain text")
		case k.Tag == "!!merge" && v.Kind == yaml.SequenceNode:
			merges = append(merges, v.Content...)
		case k.Tag == "!!merge":
			merges = append(merges, v)
		case repeated && isBlank(v) && n.Style&yaml.FlowStyle != 0: // may be pieces of a password
			f.report(k.Line, "quote a value that holds a comma", "a key with no value is repeated")
		case repeated:
			f.report(k.Line, repeatFix(k.Value, first-f.base), "duplicate key %s", quoteKey(k.Value))
		default:
			lines[k.Value] = k.Line
			kept = append(kept, k, v)
		}
	}
	for _, from := range merges {
		if from.Kind != yaml.MappingNode {
			f.report(n.Line, "write <<: *anchor, where the anchor is on a map", "<< can only merge maps")
			continue
		}
		for k, v := range pairs(from) {
			if _, overridden := lines[k.Value]; !overridden {
				lines[k.Value] = k.Line
				kept = append(kept, k, v)
			}
		}
	}
	n.Content = kept
}

func repeatFix(key string, first int) string {
	fix := fmt.Sprintf("it is also on line %d, so keep one", first)
	if strings.EqualFold(key, "name") {
		fix += `, or start a new entry with "- "`
	}
	return fix
}
