// Package yamledit changes values in the text of a YAML file, and leaves every other byte as it is.
// Encoding the parsed tree again would lose blank lines, alignment and some comments.
//
// It knows the layouts that people write, not all of YAML, so the caller must load the result and check it.
package yamledit

import (
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// File is a parsed text, and the changes to it so far.
type File struct {
	text    string
	newline string
	// starts and ends of nodes are offsets in text. The parser gives only a line and a column.
	lines   []int
	aliased map[*yaml.Node]bool
	changes []splice
}

// A splice puts new text in the place of old.
type splice struct {
	from, to int
	text     string
}

const byteOrderMark = "\ufeff"

// New prepares to change text, of which root is the parsed tree with its aliases still in place.
func New(text string, root *yaml.Node) *File {
	f := &File{text: text, newline: "\n", aliased: map[*yaml.Node]bool{}}
	if 2*strings.Count(text, "\r\n") > strings.Count(text, "\n") {
		f.newline = "\r\n"
	} else if strings.Count(text, "\r") > strings.Count(text, "\n") {
		f.newline = "\r"
	}
	f.lines = []int{len(text) - len(strings.TrimPrefix(text, byteOrderMark))}
	for i, r := range text {
		if strings.ContainsRune("\n\r\u0085\u2028\u2029", r) && !strings.HasPrefix(text[i:], "\r\n") {
			f.lines = append(f.lines, i+utf8.RuneLen(r))
		}
	}
	f.findAliases(root)
	return f
}

func (f *File) findAliases(n *yaml.Node) {
	if n.Kind == yaml.AliasNode {
		f.aliased[n.Alias] = true
	}
	for _, child := range n.Content {
		f.findAliases(child)
	}
}

// String is the text with its changes.
func (f *File) String() string { return f.spliced(0, len(f.text), f.changes) }

// start is where a node begins, with its anchor or tag.
func (f *File) start(n *yaml.Node) int {
	at := f.lines[min(n.Line, len(f.lines))-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(f.text[at:])
		at += size
	}
	return at
}

// body is where a node begins, after its anchor and tag.
func (f *File) body(n *yaml.Node) int {
	at := f.start(n)
	for at < len(f.text) && (f.text[at] == '&' || f.text[at] == '!') {
		at = f.skip(f.find(at, " \t\r\n"), "")
	}
	return at
}

// end is where a node ends, before any comment.
func (f *File) end(n *yaml.Node) int {
	switch last := len(n.Content) - 1; {
	case n.Kind == yaml.AliasNode:
		return f.start(n) + len("*"+n.Value)
	case n.Kind == yaml.ScalarNode:
		return f.scalarEnd(n)
	case isFlow(n) && last < 0:
		return min(f.skip(f.body(n)+1, "")+1, len(f.text))
	case isFlow(n):
		return min(f.skip(f.lastEnd(n), ",")+1, len(f.text))
	}
	return f.lastEnd(n)
}

// lastEnd is where the last item or value of a list or map ends.
func (f *File) lastEnd(n *yaml.Node) int {
	last := len(n.Content) - 1
	if n.Kind == yaml.MappingNode && isBlank(n.Content[last]) {
		return f.afterColon(n.Content[last-1])
	}
	return f.end(n.Content[last])
}

func (f *File) afterColon(key *yaml.Node) int {
	end := f.end(key)
	if at := f.skip(end, ""); strings.HasPrefix(f.text[at:], ":") {
		return at + 1
	}
	return end
}

func (f *File) scalarEnd(n *yaml.Node) int {
	at := f.body(n)
	switch {
	case n.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		return f.closingQuote(at)
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		at = f.lineEnd(at)
	}
	// Only the white space of such a value differs from its text.
	for _, word := range strings.Fields(n.Value) {
		if i := strings.Index(f.text[at:], word); i >= 0 {
			at += i + len(word)
		}
	}
	return at
}

// closingQuote returns the offset after the string whose opening quote is at that offset.
func (f *File) closingQuote(open int) int {
	quote := f.text[open]
	for at := open + 1; at < len(f.text); at++ {
		switch {
		case quote == '"' && f.text[at] == '\\', quote == '\'' && strings.HasPrefix(f.text[at:], "''"):
			at++
		case f.text[at] == quote:
			return at + 1
		}
	}
	return len(f.text)
}

// skip passes over white space, comments and the characters of also.
func (f *File) skip(at int, also string) int {
	for at < len(f.text) {
		switch c := f.text[at]; {
		case c == '#':
			at = f.lineEnd(at)
		case strings.IndexByte(" \t\r\n"+also, c) >= 0:
			at++
		default:
			return at
		}
	}
	return len(f.text)
}

func (f *File) find(at int, chars string) int {
	if i := strings.IndexAny(f.text[at:], chars); i >= 0 {
		return at + i
	}
	return len(f.text)
}

func (f *File) lineEnd(at int) int { return f.find(at, "\r\n") }

// startsLine reports whether only white space comes before the node on its line.
func (f *File) startsLine(n *yaml.Node) bool {
	return strings.TrimSpace(f.text[f.lines[n.Line-1]:f.start(n)]) == ""
}

// lineTo is a line break, and the indentation that leads to the node's column.
func (f *File) lineTo(n *yaml.Node) string { return f.newline + strings.Repeat(" ", n.Column-1) }

func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

func isBlank(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Tag == "!!null" && n.Value == ""
}
