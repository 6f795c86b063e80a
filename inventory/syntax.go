package inventory

import (
	"bytes"
	"errors"
	"io"
	"sort"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory/internal/input"
)

// A textReader turns the text of the files into one tree of YAML. It knows nothing of what most keys mean.
type textReader struct {
	*problemLog
	separators, entries int // counted in the files' text, before it is parsed
}

// fits counts a file's keys and nodes against the limits. The parser allocates some 200 bytes for each value,
// so a flood of tiny ones is refused unparsed.
func (tr *textReader) fits(data []byte, base int) bool {
	tr.separators += input.Separators(data)
	if tr.separators > maxValues/2 {
		what := "the file"
		if base > 0 {
			what = "with this file, the inventory"
		}
		tr.stop(base, "use ranges and groups", "%s has more than %d keys and list items", what, maxValues/2)
		return false
	}
	entries, line := countEntries(data, maxNodes-tr.entries)
	tr.entries += entries
	if line > 0 {
		tr.tooManyNodes(base + line)
	}
	return !tr.stopped
}

// document parses a file into a tree without aliases or merge keys, whose line numbers count from base.
// It returns nil if there is nothing to read on from.
func (tr *textReader) document(data []byte, base int) *yaml.Node {
	root, second, err := parseYAML(data)
	if err != nil {
		tr.syntaxError(data, err, base)
		return nil
	}
	if second > 0 {
		tr.report(base+second, "remove the --- and merge the two, or move one to its own file",
			"a second YAML document starts here")
	}
	if root == nil && base > 0 { // it may have been cut short, and have lost its nodes
		tr.report(base+1, "bring its text back, remove it, or write nodes: [] in it", "the included file is empty")
		return nil
	}
	if root == nil {
		tr.report(1, "list your servers under nodes:, or write a starter with: rackhand init", "the inventory is empty")
		return nil
	}
	f := flattener{problemLog: tr.problemLog, base: base, sizes: map[*yaml.Node]int{}}
	f.walk(root, 0)
	if tr.stopped {
		return nil
	}
	return root
}

// countEntries counts the entries under nodes, and finds the line of the one past the limit, if there is one.
// It does without the parser, which would first build them all.
// It knows the usual layouts: items that start with a dash, and JSON's with a brace, each at the start of a line.
func countEntries(data []byte, limit int) (entries, pastLimit int) {
	line, inside, keyIndent, itemIndent := 0, false, -1, -1
	for l := range bytes.Lines(data) {
		line++
		text := bytes.TrimLeft(l, " ")
		indent := len(l) - len(text)
		switch {
		case len(text) == 0 || text[0] == '#' || text[0] == '\n':
		case !inside:
			if keyIndent < 0 && text[0] != '{' && text[0] != '-' {
				keyIndent = indent
			}
			inside = indent == keyIndent &&
				(bytes.HasPrefix(text, []byte("nodes:")) || bytes.HasPrefix(text, []byte(`"nodes":`)))
		case (text[0] == '-' || text[0] == '{') && (itemIndent < 0 || indent == itemIndent):
			itemIndent, entries = indent, entries+1
			if entries > limit {
				return entries, line
			}
		case indent <= keyIndent:
			return entries, 0
		}
	}
	return entries, 0
}

// parseYAML returns the first document that isn't empty, and the line of the next such, if any.
func parseYAML(data []byte) (root *yaml.Node, second int, err error) {
	dec := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, 0, nil
		case err != nil:
			return nil, 0, err
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			return root, doc.Line, nil
		default:
			root = doc.Content[0]
		}
	}
}

var (
	parserPrefix  = lazy.Regexp(`^yaml: (?:line (\d+): )?`)
	unquotedRange = lazy.Regexp(`[\w.:-]\[[0-9a-fA-F]|\]:\d`)
)

func (tr *textReader) syntaxError(data []byte, err error, base int) {
	cause, line := err.Error(), 0
	if m := parserPrefix().FindStringSubmatch(cause); m != nil {
		cause = cause[len(m[0]):]
		line, _ = strconv.Atoi(m[1]) // no number: the first line, or unknown
	}
	line, text := locate(data, err, line)
	indent := text[:len(text)-len(strings.TrimLeft(text, " \t-"))]
	spaced := lastOddSpace(data, line)
	line += base
	switch {
	case strings.Contains(cause, "unknown anchor"): // the parser's text has the name, which may be a password
		tr.report(line, "define the anchor above with &, or quote a value that starts with *",
			"an alias refers to no anchor")
	case strings.Contains(cause, "max depth"):
		tr.reportDepth(line)
	case strings.Contains(cause, "UTF"), strings.Contains(cause, "Unicode"),
		strings.Contains(cause, "control characters"):
		tr.report(line, "remove the character, or save the file as UTF-8", "not plain text: %s", cause)
	case strings.Contains(indent, "\t"), strings.Contains(cause, "tab character"):
		tr.report(line, "indent with spaces", "a tab is used for indentation")
	case strings.HasPrefix(strings.TrimSpace(text), "```"):
		tr.report(line, "remove the lines that start with ```", "the text is inside a Markdown code fence")
	case spaced > 0:
		tr.report(base+spaced, "type a plain space in its place",
			"not valid YAML: the line has a no-break or other special space, as pasted text often does")
	case unquotedRange().MatchString(text):
		tr.report(line, `quote a range inside [ ] or { }, and an address that starts with [, as in "w[01-20]"`,
			"not valid YAML: %s", cause)
	default:
		tr.report(line, "check the indentation, brackets and quotes, and quote a value with special characters",
			"not valid YAML: %s", cause)
	}
}

// oddSpace matches a space that YAML takes for a letter, where the syntax needs a plain one: in the indentation,
// or after a key.
var oddSpace = lazy.Regexp(`^[ -]*(?:[\w.-]+:)?[^\PZ ]`)

// lastOddSpace returns the nearest line with such a space, up to the given one, or zero.
// The parser often fails only further on.
func lastOddSpace(data []byte, upTo int) (found int) {
	line := 0
	for l := range bytes.Lines(data) {
		line++
		if line > upTo {
			break
		}
		if line > upTo-10 && oddSpace().Match(l) {
			found = line
		}
	}
	return found
}

// locate finds the line of a syntax error. The parser often names the start of the enclosing block, or no
// line at all, so this looks for the shortest run of lines that fails in the same way, if the file is small enough.
func locate(data []byte, failure error, named int) (line int, text string) {
	const searchable = 1 << 20
	if len(data) > searchable {
		for l := range bytes.Lines(data) {
			line++
			if line == named {
				return named, string(l)
			}
		}
		return named, ""
	}
	ends := []int{0}
	for l := range bytes.Lines(data) {
		ends = append(ends, ends[len(ends)-1]+len(l))
	}
	line = max(1, sort.Search(len(ends)-1, func(i int) bool {
		_, _, err := parseYAML(data[:ends[i]])
		return err != nil && err.Error() == failure.Error()
	}))
	return line, string(data[ends[line-1]:ends[line]])
}
