package inventory

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/inventory/internal/yamledit"
)

// An Addition is keys to give a node. What is empty is left as it is.
type Addition struct {
	MAC []string
	// Of the disk's hints, only the serial, the WWN and the path are written.
	Disk   DiskHints
	Serial string
}

// An Edit is a change to the inventory's files that has been checked, and not yet written.
type Edit struct {
	Files []EditedFile
	of    *Inventory
}

// An EditedFile is one file of an Edit.
type EditedFile struct {
	Path          string
	Nodes         []string
	Before, After string
}

var errChanged = errors.New("the inventory has changed since it was read")

// Add works out the text that gives nodes, by name, more keys. It splits a range where it must, and keeps comments and
// layout. It loads that text, and fails unless every node is as before but for those keys. It writes nothing.
func (inv *Inventory) Add(additions map[string]Addition) (*Edit, error) {
	if info, err := os.Stat(inv.Path); err != nil || !inv.loaded || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", inv.Path)
	}
	texts, entries := map[string][]byte{}, map[string][]placedEntry{}
	var paths []string
	before, err := reload(inv.Path, texts, func(path string, e placedEntry) {
		if entries[path] == nil {
			paths = append(paths, path)
		}
		entries[path] = append(entries[path], e)
	})
	if err != nil || before.Hash != inv.Hash {
		return nil, errChanged
	}
	edit := &Edit{of: inv}
	for _, path := range paths {
		file, err := editFile(path, texts[path], entries[path], additions)
		if err != nil {
			return nil, fmt.Errorf("%s %w", path, err)
		}
		if len(file.Nodes) > 0 {
			edit.Files, texts[path] = append(edit.Files, file), []byte(file.After)
		}
	}
	after, err := reload(inv.Path, texts, nil)
	if problems, ok := errors.AsType[Problems](err); ok {
		return nil, fmt.Errorf("the result would not be valid: %s", problems[0].Message)
	} else if err != nil {
		return nil, err
	}
	if err := checkOnlyAdded(before, after, additions); err != nil {
		return nil, err
	}
	return edit, nil
}

// A placedEntry is an item of a file's nodes, with the nodes that it stands for.
type placedEntry struct {
	draft
	nodes []*Node
}

// reload loads an inventory from texts, which gains the files that it lacks. each, if set, is told of every entry.
func reload(path string, texts map[string][]byte, each func(path string, e placedEntry)) (*Inventory, error) {
	d := newDecoder(path, path)
	d.readFile = func(path string, limit int64) (data []byte, err error) {
		if texts[path] == nil {
			texts[path], err = readFile(path, limit)
		}
		return texts[path], err
	}
	if each != nil {
		d.eachEntry = func(e *entry, nodes []*Node) { each(d.fileOf(e.line).shown, placedEntry{e.draft, nodes}) }
	}
	data, err := d.readFile(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	return d.parse(data)
}

func editFile(path string, data []byte, entries []placedEntry, additions map[string]Addition) (EditedFile, error) {
	file := EditedFile{Path: path, Before: string(data)}
	var changed []int
	for i, e := range entries {
		known := len(file.Nodes)
		for _, n := range e.nodes {
			if len(additions[n.Name].values()) > 0 {
				file.Nodes = append(file.Nodes, n.Name)
			}
		}
		if len(file.Nodes) > known {
			changed = append(changed, i)
		}
	}
	if len(changed) == 0 {
		return file, nil
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return file, errors.New("is not in UTF-8; save it as that")
	}
	root, _, err := parseYAML(data)
	list := yamledit.Lookup(root, "nodes")
	if err != nil || list == nil || list.Kind != yaml.SequenceNode || len(list.Content) != len(entries) {
		return file, errors.New("doesn't have its nodes in a plain list")
	}
	text := yamledit.New(file.Before, root)
	for _, i := range changed {
		text.Rewrite(list, list.Content[i], entries[i].split(additions))
	}
	file.After = text.String()
	return file, nil
}

func (a Addition) values() (values []yamledit.Value) {
	if len(a.MAC) > 0 {
		values = append(values, yamledit.Value{Key: "mac", List: a.MAC})
	}
	values = appendMap(values, "disk", yamledit.Value{Key: "serial", Text: a.Disk.Serial},
		yamledit.Value{Key: "wwn", Text: a.Disk.WWN}, yamledit.Value{Key: "path", Text: a.Disk.Path})
	return appendMap(values, "hardware", yamledit.Value{Key: "serial", Text: a.Serial})
}

// appendMap adds a map of those keys that have a value, if any has.
func appendMap(values []yamledit.Value, name string, keys ...yamledit.Value) []yamledit.Value {
	keys = slices.DeleteFunc(keys, func(v yamledit.Value) bool { return v.Text == "" && v.Keys == nil })
	if len(keys) == 0 {
		return values
	}
	return append(values, yamledit.Value{Key: name, Keys: keys})
}

func checkOnlyAdded(before, after *Inventory, additions map[string]Addition) error {
	if len(after.Nodes) != len(before.Nodes) {
		return fmt.Errorf("the result would have %s, not %d", plural(len(after.Nodes), "node"), len(before.Nodes))
	}
	for i, n := range before.Nodes {
		want, a := *n, additions[n.Name]
		if len(a.MAC) > 0 {
			want.MAC = a.MAC
		}
		want.Disk.Serial = cmp.Or(a.Disk.Serial, n.Disk.Serial)
		want.Disk.WWN = cmp.Or(a.Disk.WWN, n.Disk.WWN)
		want.Disk.Path = cmp.Or(a.Disk.Path, n.Disk.Path)
		want.Hardware.Serial = cmp.Or(a.Serial, n.Hardware.Serial)
		if keys := differingKeys(&want, after.Nodes[i]); len(keys) > 0 {
			return fmt.Errorf("the edit would also change %s of %s, by way of an anchor, a group or the defaults",
				strings.Join(keys, ", "), n.Name)
		}
	}
	return nil
}

func differingKeys(a, b *Node) (keys []string) {
	var resolved [2]map[string]json.RawMessage
	for i, n := range []*Node{a, b} {
		if data, err := n.MarshalJSON(); err != nil || json.Unmarshal(data, &resolved[i]) != nil {
			return []string{"the keys"}
		}
	}
	for _, key := range nodeKeys.names() {
		if !bytes.Equal(resolved[0][key], resolved[1][key]) {
			keys = append(keys, key)
		}
	}
	// JSON shows only whether a secret is set.
	same := sameSecret(a.SSH.Password, b.SSH.Password) && sameSecret(a.SSH.Passphrase, b.SSH.Passphrase)
	if a.BMC != nil && b.BMC != nil {
		same = same && sameSecret(a.BMC.Password, b.BMC.Password) && sameSecret(a.BMC.Kg, b.BMC.Kg)
	}
	if !same {
		keys = append(keys, "a secret")
	}
	return keys
}

// sameSecret compares the values of secrets that are written in the file, and the sources of others.
func sameSecret(a, b Secret) bool {
	if !a.IsSet() || !b.IsSet() {
		return a.IsSet() == b.IsSet()
	}
	if x, y := a.source.value.Load(), b.source.value.Load(); x != nil && y != nil {
		return (*x)() == (*y)()
	}
	return a.Source() == b.Source()
}
