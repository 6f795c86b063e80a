package inventory

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/inventory/internal/input"
)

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
	if !d.text.fits(text, 0) {
		return nil
	}
	root := d.text.document(text, 0)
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
		part := d.text.includedDocument(text, d.files[i+1].base)
		roots, whole = append(roots, part), whole && part != nil
	}
	if !whole {
		return nil
	}
	return d.text.merge("", roots)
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
		if d.stopped || !d.text.fits(text, base) {
			return nil
		}
		bytesLeft -= len(data)
		texts, d.inv.sums = append(texts, text), append(d.inv.sums, hashOf(data))
	}
	return texts
}

func (tr *textReader) includedDocument(text []byte, base int) *yaml.Node {
	root := tr.document(text, base)
	if root == nil {
		return nil
	}
	if root.Kind != yaml.MappingNode {
		tr.report(root.Line, "put what it holds under a top-level key, such as nodes: or workflows:",
			"an included file must be a map, not %s", kindOf(root))
		return nil
	}
	for k := range pairs(root) {
		if k.Value == "include" {
			tr.report(k.Line, "list those files in "+tr.files[0].short, "only the main file can include others")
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
func (tr *textReader) merge(path string, parts []*yaml.Node) *yaml.Node {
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
	tr.key = path
	given = slices.DeleteFunc(given, func(n *yaml.Node) bool { return !tr.expect(n, kind, fix) })
	if kind == yaml.MappingNode {
		merged.Content = tr.mergeKeys(path, given)
		return merged
	}
	for _, part := range given {
		merged.Content = append(merged.Content, part.Content...)
	}
	return merged
}

func (tr *textReader) mergeKeys(path string, parts []*yaml.Node) (content []*yaml.Node) {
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
				tr.report(k.Line, "keep it in one file", "duplicate %s %s%s, also %s",
					sharedMaps[path], quoteKey(k.Value), under(path), tr.where(other.Line, k.Line))
				continue
			}
			values[k.Value] = append(values[k.Value], v)
		}
	}
	for _, k := range keys {
		content = append(content, k, tr.merge(pathOf(k), values[k.Value]))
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
