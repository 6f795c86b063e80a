package inventory

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// readSharedSecret reads a secret that is no node's, and so has no row in a sheet.
func readSharedSecret(d *decoder, n *yaml.Node, into *Secret) {
	if !d.asking && lookup(n, "csv") != nil {
		d.report(n.Line, "write {env: NAME}, {file: PATH} or {command: TEXT}",
			"%s can't come from a sheet: a row is found by a node, and this secret is no node's", d.key)
		return
	}
	readSecret(d, n, into)
}

func sharedSecretField[T any](name string, at func(*T) *Secret) key[T] {
	k := field(name, readSharedSecret, at)
	k.secret = true
	return k
}

// readCSVSecret reads {csv: FILE, column: NAME}. What it gives has no value until For has chosen the node.
func readCSVSecret(d *decoder, n *yaml.Node, into *Secret) {
	filled := func(v *yaml.Node) bool {
		return v != nil && v.Kind == yaml.ScalarNode && !isNull(v) && strings.TrimSpace(v.Value) != ""
	}
	file, title := lookup(n, "csv"), lookup(n, "column")
	if len(n.Content) != 4 || !filled(file) || !filled(title) || sheet.Fold(title.Value) == "" {
		d.report(n.Line, "write {csv: FILE, column: NAME}", "%s is not a valid secret from a sheet", d.key)
		return
	}
	path, f := d.absolute(file.Value)
	if f != nil {
		d.report(n.Line, f.fix, "csv of %s %s", d.key, f.what)
		return
	}
	name := fmt.Sprintf("column %q of %s", title.Value, path)
	*into = d.secret(secretID{"csv", name}, name, func(context.Context) (string, error) {
		return "", fmt.Errorf("%s has a value for each node, and no node was given", name)
	})
	if src := into.source; src.column == nil {
		column := &csvColumn{path: path, title: title.Value, learn: d.redactor.learn, turn: make(chan struct{}, 1)}
		src.column = column
		d.redactor.pending = append(d.redactor.pending, column.peek)
	}
}

// For returns the secret as that node has it. Only one that comes from a sheet differs by node.
// A node's own secrets are chosen already; those of a step are not.
func (s Secret) For(n *Node) Secret {
	if s.source == nil || s.source.column == nil {
		return s
	}
	column, name, serial := s.source.column, n.Name, n.Hardware.Serial
	return Secret{&source{
		name: name + "'s cell in " + s.source.name, learn: s.source.learn, turn: make(chan struct{}, 1),
		fetch: func(ctx context.Context) (string, error) { return column.cell(ctx, name, serial) },
	}}
}

// chooseRows gives each of a table's secrets the value that it has for the node.
func chooseRows[T any](keys []key[T], of *T, n *Node) {
	for _, k := range keys {
		if k.secretAt != nil {
			*k.secretAt(of) = k.secretAt(of).For(n)
		}
	}
}

// A csvColumn is a column of secrets, which is read once for all nodes.
type csvColumn struct {
	path, title string
	learn       func(string)

	turn   chan struct{} // guards the rest
	find   func(name, serial string) (string, error)
	readAt time.Time
}

func (c *csvColumn) cell(ctx context.Context, name, serial string) (string, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if c.find != nil {
		// After a failure the file is read again, since a console stays open while the sheet is corrected.
		value, err := c.find(name, serial)
		if err == nil || time.Since(c.readAt) < failureTTL || !isPlainFile(c.path) {
			return value, err
		}
	}
	data, err := readSecretFile(ctx, c.path, sheet.MaxSize)
	if err != nil {
		return "", err
	}
	column, invalid := c.parse(data)
	c.readAt = time.Now()
	c.find = func(name, serial string) (value string, _ error) {
		err := invalid
		if err == nil {
			value, err = column.Cell(name, serial)
		}
		if err != nil {
			return "", fmt.Errorf("sheet %s: %w", c.path, err)
		}
		return value, nil
	}
	return c.find(name, serial)
}

// parse has the whole column redacted, since a node may print another's password.
func (c *csvColumn) parse(data []byte) (*sheet.Column, error) {
	column, err := sheet.ReadColumn(data, c.title)
	if err != nil {
		return nil, err
	}
	for _, value := range column.Values() {
		c.learn(value)
	}
	return column, nil
}

func (c *csvColumn) peek() {
	if isPlainFile(c.path) {
		data, _ := readFile(c.path, sheet.MaxSize)
		_, _ = c.parse(data) // whoever needs a value reports the error
	}
}

// isPlainFile reports whether reading the file drains no pipe.
func isPlainFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && !strings.HasPrefix(path, "/dev/")
}
