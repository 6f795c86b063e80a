package importer

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory/internal/input"
)

// parseYAML returns the documents that aren't empty. JSON is YAML too.
func (c *converter) parseYAML(file, text string) []*value {
	var docs []*value
	text = unescapeJSON(text)
	b := builder{converter: c, file: file, anchors: map[*yaml.Node]anchor{}}
	for dec := yaml.NewDecoder(strings.NewReader(text)); c.failure == nil; {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return docs
		case err != nil:
			c.syntaxError(file, text, err)
		case len(doc.Content) > 0:
			if v := b.build(doc.Content[0], 0); !v.empty() {
				docs = append(docs, v)
			}
		}
	}
	return nil
}

var jsonEscape = lazy.Regexp(`\\[\\/]|\\u[dD][89abAB]\w\w\\u[dD]\w{3}`)

// unescapeJSON rewrites the escapes of JSON that the YAML parser lacks: \/ and surrogate pairs.
func unescapeJSON(text string) string {
	if !strings.Contains(text, `\`) || !json.Valid([]byte(text)) {
		return text
	}
	return jsonEscape().ReplaceAllStringFunc(text, func(escape string) string {
		var char string
		if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &char) != nil {
			return escape
		}
		return char
	})
}

var (
	parserPrefix = lazy.Regexp(`^yaml: (?:line (\d+): )?`)
	tabIndent    = lazy.Regexp(`(?m)^ *\t`)
)

// pastingSlips come with text that was copied from a page, and the parser's words for them name no cause.
var pastingSlips = []struct {
	pattern   func() *regexp.Regexp
	what, fix string
}{
	{lazy.Regexp("(?m)^```"), "it is inside Markdown's code fence", "remove the lines that start with ```"},
	{lazy.Regexp(`(?m)^[ \t]*//`), "a comment starts with //", "remove it"},
	{lazy.Regexp(`(?m)^ *\x{a0}|:\x{a0}`), "a space is a no-break space", "replace each with a plain one"},
}

func (c *converter) syntaxError(file, text string, err error) {
	at, cause := place{file: file}, err.Error()
	if m := parserPrefix().FindStringSubmatch(cause); m != nil {
		cause = cause[len(m[0]):]
		at.line, _ = strconv.Atoi(m[1]) // no number: unknown
	}
	tab := tabIndent().FindStringIndex(text)
	for _, slip := range pastingSlips {
		if found := slip.pattern().FindStringIndex(text); found != nil {
			at.line = 1 + strings.Count(text[:found[0]], "\n")
			c.fail(at, slip.fix, "not valid YAML or JSON: %s", slip.what)
			return
		}
	}
	switch {
	case strings.Contains(cause, "anchor"): // the parser's text has the name, which may be a password
		c.fail(at, "define the anchor above with &, or quote a value that starts with *",
			"an alias refers to no anchor")
	case strings.Contains(cause, "max depth"):
		c.tooDeep(at)
	case tab != nil && (strings.Contains(cause, "tab") || strings.Contains(cause, "cannot start any token")):
		c.fail(place{file, 1 + strings.Count(text[:tab[0]], "\n")}, "indent with spaces",
			"a tab is used for indentation")
	default:
		c.fail(at, "check the indentation, brackets and quotes; a CSV file needs a header row",
			"not valid YAML or JSON: %s", cause)
	}
}

func (c *converter) tooDeep(at place) {
	c.fail(at, "check the brackets and indentation", "values are nested more than %d deep", input.MaxDepth)
}

// A builder makes values of YAML's nodes. What an alias refers to is shared, but counted as if it were copied.
type builder struct {
	*converter
	file    string
	anchors map[*yaml.Node]anchor
	deepest int
}

type anchor struct {
	value        *value
	size, height int
}

func (b *builder) build(n *yaml.Node, depth int) *value {
	v := &value{place: place{b.file, n.Line}}
	a, finished := b.anchors[n.Alias]
	if depth+a.height > input.MaxDepth {
		b.tooDeep(v.place)
	}
	before, deepest := b.values, max(b.deepest, depth+a.height)
	b.deepest = depth
	if !b.countValues(v.place, 1+a.size+len(n.Value)/64) {
		return v
	}
	switch n.Kind {
	case yaml.AliasNode:
		if !finished {
			b.fail(v.place, "move the alias out of its anchor", "an alias refers to a value that contains it")
			return v
		}
		v = a.value
	case yaml.SequenceNode:
		v.kind = sequence
		for _, item := range n.Content {
			v.items = append(v.items, b.build(item, depth+1))
		}
	case yaml.MappingNode:
		b.mapping(v, n, depth)
	default:
		readScalar(v, n)
	}
	if n.Anchor != "" {
		b.anchors[n] = anchor{v, b.values - before, b.deepest - depth}
	}
	b.deepest = max(b.deepest, deepest)
	return v
}

func readScalar(v *value, n *yaml.Node) {
	v.text = n.Value
	switch n.Tag {
	case "!!null":
		v.text = ""
	case "!!int", "!!float", "!!bool", "!!timestamp", "!!merge":
	case "!!str":
		switch _, inside, _ := strings.Cut(v.text, "{{"); {
		case strings.HasPrefix(v.text, "ENC["), strings.HasPrefix(v.text, "$ANSIBLE_VAULT;"):
			v.opaque = "is encrypted"
		case strings.Contains(inside, "}}"):
			v.opaque = "is a Jinja template"
		}
	case "!unsafe":
		v.literal = true
	case "!vault":
		v.text, v.opaque = "!", "is a vault value"
	default: // may be a password that starts with !
		v.text, v.opaque = "!", "has a YAML tag, or starts with an unquoted !"
	}
}

func (b *builder) mapping(v *value, n *yaml.Node, depth int) {
	v.kind = mapping
	lines := map[string]int{}
	add := func(key string, item *value, line int) {
		lines[key], v.keys, v.items = line, append(v.keys, key), append(v.items, item)
	}
	var merges []*value
	for i := 0; i < len(n.Content) && b.failure == nil; i += 2 {
		k, content := n.Content[i], n.Content[i+1]
		key, item, at := b.build(k, depth+1), b.build(content, depth+1), place{b.file, k.Line}
		switch first, repeated := lines[key.text]; {
		case key.kind != scalar:
			b.fail(at, "quote a value that starts with { or [, such as a template", "a key must be plain text")
		case k.Tag == "!!merge":
			merges = append(merges, item.list()...)
		case n.Style&yaml.FlowStyle != 0 && content.Tag == "!!null" && content.Value == "" && holdsSecret(v):
			b.fail(at, "quote a value that holds a comma", "a key with no value follows a password")
		case repeated:
			b.fail(at, "it is also on line "+strconv.Itoa(first)+", so keep one", "duplicate key %s", showKey(key.text))
		default:
			add(key.text, item, k.Line)
		}
	}
	for _, from := range merges {
		if from.kind != mapping {
			b.fail(v.place, "write <<: *anchor, where the anchor is on a map", "<< can only merge maps")
		}
		for key, item := range from.pairs {
			if _, overridden := lines[key]; !overridden {
				add(key, item, item.line)
			}
		}
	}
}

// holdsSecret looks at the map's last key so far.
func holdsSecret(v *value) bool {
	return len(v.keys) > 0 && secretWord().MatchString(v.keys[len(v.keys)-1])
}
