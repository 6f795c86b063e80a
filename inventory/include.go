package inventory

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/inventory/internal/input"
)

// A sourceFile is the main file or an included one. Each has its own range of line numbers, so that one int says both
// which file and which line: its line N is base+N, and base itself stands for the whole file.
type sourceFile struct {
	shown string // the path for problems, which is relative if the user named the main file that way
	short string // the path from the main file's folder
	base  int
	end   int // the last number of its range
}

// addFile gives a file its range of line numbers, and returns their base.
func (d *decoder) addFile(shown, short string, text []byte) int {
	base := 0
	if len(d.files) > 0 {
		base = d.files[len(d.files)-1].end + 1
	}
	// YAML has several kinds of line break, but no file has more lines than bytes.
	d.files = append(d.files, sourceFile{shown, short, base, base + len(text) + 2})
	return base
}

func (d *decoder) fileOf(line int) sourceFile {
	return d.files[sort.Search(len(d.files)-1, func(i int) bool { return d.files[i].end >= line })]
}

// where words a line for a message about the line from: "on line 3", or "at racks/a1.yaml:3" if it is in another file.
func (d *decoder) where(line, from int) string {
	f := d.fileOf(line)
	if f == d.fileOf(from) {
		return fmt.Sprintf("on line %d", line-f.base)
	}
	return fmt.Sprintf("at %s:%d", f.shown, line-f.base)
}

// located turns a problem's line number into a file and a line of it.
func (d *decoder) located(p Problem) Problem {
	f := d.fileOf(p.Line)
	p.File, p.Line = f.shown, p.Line-f.base
	return p
}

var includeList = list(func(d *decoder, n *yaml.Node, into *include) {
	scalar((*decoder).parseInclude)(d, n, into)
	into.line = n.Line
})

// includeKey is the row for the schema. readFiles has dealt with the key by the time that the table is read.
var includeKey = section("include", func(d *decoder, n *yaml.Node) {
	if d.asking {
		includeList(d, n, new([]include))
	}
})

// readFiles returns the main file's tree with those of the included files merged in. It returns nil if any can't be
// read, since all that the missing file defines would then be reported as unknown.
func (d *decoder) readFiles(data []byte) *yaml.Node {
	text := input.PlainText(data)
	d.addFile(d.file, filepath.Base(d.file), text)
	d.inv.sums = []string{hashOf(data)}
	if !d.fits(text, 0) {
		return nil
	}
	root := d.document(text, 0)
	if root == nil || lookup(root, "include") == nil {
		return root
	}
	before := len(d.problems)
	d.key = "include"
	includeList(d, lookup(root, "include"), &d.inv.includes)
	if len(d.problems) > before {
		return nil
	}
	texts := d.readIncluded(maxFileSize - len(data))
	roots, whole := []*yaml.Node{root}, len(d.problems) == before
	for i, text := range texts {
		if d.stopped {
			return nil
		}
		part := d.includedDocument(text, d.files[i+1].base)
		roots, whole = append(roots, part), whole && part != nil
	}
	if !whole {
		return nil
	}
	return d.merge("", roots)
}

// readIncluded returns the text of each included file. It parses none, so that too much input is refused quickly.
func (d *decoder) readIncluded(bytesLeft int) (texts [][]byte) {
	files := findIncluded(d.inv.Path, d.inv.includes, func(in include, f *valueError) {
		d.reject(in.line, in.text, f)
	})
	for _, file := range files {
		shown, short := file.path, file.path
		if rel, err := filepath.Rel(d.dir, file.path); err == nil && !filepath.IsAbs(file.by.text) {
			shown, short = filepath.Join(filepath.Dir(d.file), rel), rel
		}
		data, err := d.readFile(file.path, int64(bytesLeft))
		text := input.PlainText(data)
		base := d.addFile(shown, short, text)
		switch {
		case errors.Is(err, errTooLarge):
			d.stop(base, "use ranges and groups", "with this file, the inventory is larger than %d MiB", maxFileSize>>20)
		case err != nil:
			d.report(base, "make it readable, or take it out of include", "can't be read: %s", err)
			text = []byte("{}") // so that it isn't also reported as empty
		}
		if d.stopped || !d.fits(text, base) {
			return nil
		}
		bytesLeft -= len(data)
		texts, d.inv.sums = append(texts, text), append(d.inv.sums, hashOf(data))
	}
	return texts
}

func (d *decoder) includedDocument(text []byte, base int) *yaml.Node {
	root := d.document(text, base)
	if root == nil {
		return nil
	}
	if root.Kind != yaml.MappingNode {
		d.report(root.Line, "put what it holds under a top-level key, such as nodes: or workflows:",
			"an included file must be a map, not %s", kindOf(root))
		return nil
	}
	for k := range pairs(root) {
		if k.Value == "include" {
			d.report(k.Line, "list those files in "+d.files[0].short, "only the main file can include others")
			return nil
		}
	}
	return root
}

// sharedMaps are the maps that several files may add to, with what one of their keys is called.
var sharedMaps = map[string]string{
	"": "key", "defaults": "key", "netboot": "key", "netboot.profiles": "profile",
	"groups": "group", "workflows": "workflow", "tasks": "task", "clusters": "cluster", "pools": "pool",
}

// merge joins what the files have at one path: the lists of nodes, or one of sharedMaps.
// It changes no part, since an alias may share it.
func (d *decoder) merge(path string, parts []*yaml.Node) *yaml.Node {
	kind, fix := yaml.MappingNode, "write KEY: VALUE"
	if path == "nodes" {
		kind, fix = yaml.SequenceNode, `start each node with "- name: NAME"`
	}
	given := slices.DeleteFunc(slices.Clone(parts), isNull)
	if len(given) == 0 {
		return parts[0]
	}
	if len(given) == 1 {
		return given[0]
	}
	merged := &yaml.Node{Kind: kind, Line: given[0].Line}
	d.key = path
	given = slices.DeleteFunc(given, func(n *yaml.Node) bool { return !d.expect(n, kind, fix) })
	if kind == yaml.MappingNode {
		merged.Content = d.mergeKeys(path, given)
		return merged
	}
	for _, part := range given {
		merged.Content = append(merged.Content, part.Content...)
	}
	return merged
}

func (d *decoder) mergeKeys(path string, parts []*yaml.Node) (content []*yaml.Node) {
	pathOf := func(k *yaml.Node) string { return strings.TrimPrefix(path+"."+k.Value, ".") }
	var keys []*yaml.Node
	first, values := map[string]*yaml.Node{}, map[string][]*yaml.Node{}
	for _, part := range parts {
		for k, v := range pairs(part) {
			shared := pathOf(k) == "nodes" || k.Value != "" && sharedMaps[pathOf(k)] != ""
			switch other := first[k.Value]; {
			case other == nil:
				keys, first[k.Value] = append(keys, k), k
			case !shared:
				d.report(k.Line, "keep it in one file", "duplicate %s %s%s, also %s",
					sharedMaps[path], quoteKey(k.Value), under(path), d.where(other.Line, k.Line))
				continue
			}
			values[k.Value] = append(values[k.Value], v)
		}
	}
	for _, k := range keys {
		content = append(content, k, d.merge(pathOf(k), values[k.Value]))
	}
	return content
}

// under names the map of a key whose name alone doesn't say where it is.
func under(path string) string {
	if path == "" || sharedMaps[path] != "key" {
		return ""
	}
	return " in " + path
}
