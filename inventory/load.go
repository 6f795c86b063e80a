package inventory

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rackhand/rackhand/inventory/internal/input"
)

// The limits, which docs/inventory.md lists.
const (
	maxFileSize = input.MaxFileSize
	maxNodes    = input.MaxNodes
	maxDepth    = input.MaxDepth
	maxValues   = input.MaxValues
	maxProblems = 10_000
)

// Load reads an inventory file, and those that it includes. Its error is always Problems.
func Load(path string) (*Inventory, error) {
	data, err := readFile(path, maxFileSize)
	switch {
	case errors.Is(err, errTooLarge):
		return nil, tooLarge(path)
	case errors.Is(err, fs.ErrNotExist):
		return nil, Problems{
			{path, 0, "no such file", "name the inventory with -i FILE, or write one with: rackhand init"},
		}
	case err != nil:
		return nil, Problems{{path, 0, "can't be read: " + err.Error(), "name a readable YAML file with -i FILE"}}
	}
	inv, err := Parse(path, data)
	if err == nil {
		inv.loaded = true
	}
	return inv, err
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Parse is Load for text at hand: path only names the file and its folder, from which included files are read.
func Parse(path string, data []byte) (*Inventory, error) {
	if len(data) > maxFileSize {
		return nil, tooLarge(path)
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, Problems{{path, 0, "can't be located: " + err.Error(), "give its absolute path"}}
	}
	return newDecoder(path, abs).parse(data)
}

func (d *decoder) parse(data []byte) (*Inventory, error) {
	if root := d.readFiles(data); root != nil {
		fileKeys.read(d, root, d.inv)
		if !d.stopped {
			d.nameAndStore()
			d.finishSteps()
			d.checkNeeds()
			d.checkPoolHosts()
			d.checkStacked()
			d.checkLoginFiles()
			checkInterface(d)
		}
	}
	if len(d.problems) > 0 {
		slices.SortStableFunc(d.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
		for i, p := range d.problems {
			p.Message = redactQuoted(p.Message, d.inv.Redact)
			d.problems[i] = d.located(p)
		}
		return nil, d.problems
	}
	d.warnOfMissingFiles()
	d.inv.Warnings = d.warnings
	d.titleSteps()
	d.inv.linkPeers()
	d.inv.groups = slices.Collect(maps.Keys(d.groups))
	d.inv.Hash = d.inv.sums[0]
	if len(d.inv.sums) > 1 { // no path goes into it, so that two checkouts of one inventory agree
		d.inv.Hash = hashOf([]byte(strings.Join(d.inv.sums, "\n")))
	}
	return d.inv, nil
}

// Each section comes after those that it refers to.
var fileKeys = table[Inventory]{what: "the inventory", keys: []key[Inventory]{
	field("version", version, func(*Inventory) *int { return new(int) }),
	includeKey,
	field("name", inventoryName, func(i *Inventory) *string { return &i.Name }),
	{name: "store", read: readStore, clear: func(_, _ *Inventory) {}},
	field("jump", readJump, func(i *Inventory) *[]Hop { return &i.Jump }),
	field("notify", notifyKeys.fresh, func(i *Inventory) **Notify { return &i.Notify }),
	field("netboot", readNetboot, func(i *Inventory) **Netboot { return &i.Netboot }),
	field("workflows", named(readWorkflow), func(i *Inventory) *map[string]*Workflow { return &i.Workflows }),
	field("tasks", named(readTask), func(i *Inventory) *map[string]*Task { return &i.Tasks }),
	field("clusters", named(readCluster), func(i *Inventory) *map[string]*Cluster { return &i.Clusters }),
	field("pools", named(readPool), func(i *Inventory) *map[string]*Pool { return &i.Pools }),
	section("defaults", func(d *decoder, n *yaml.Node) { defaultKeys.read(d, n, &d.defaults) }),
	section("groups", func(d *decoder, n *yaml.Node) { named(readGroup)(d, n, &d.groups) }),
	section("nodes", (*decoder).readNodes).required(),
}}

func section(name string, read func(*decoder, *yaml.Node)) key[Inventory] {
	return key[Inventory]{
		name:  name,
		read:  func(d *decoder, n *yaml.Node, _ *Inventory) { read(d, n) },
		clear: func(_, _ *Inventory) {},
	}
}

var version = withSchema(func() *schema {
	return wordsSchema("1")
}, scalar(func(_ *decoder, text string) (int, *valueError) {
	if text != "1" {
		return 0, &valueError{"is not a version that this rackhand reads", "write version: 1, or upgrade rackhand"}
	}
	return 1, nil
}))

var inventoryName = scalar(func(_ *decoder, text string) (string, *valueError) {
	return text, checkInventoryName(text)
})

// The name is typed at prompts, and is the last part of the default store's path.
func checkInventoryName(name string) *valueError {
	if strings.Trim(name, ". ") == "" || name[0] == '-' || strings.ContainsAny(name, `/\`) || hasControl(name) {
		return &valueError{"can't name an inventory", "give it a name such as dc1, with no slash or control character"}
	}
	return nil
}

func (d *decoder) nameAndStore() {
	inv := d.inv
	if inv.Name == "" {
		base := filepath.Base(inv.Path)
		inv.Name = cmp.Or(strings.TrimSuffix(base, filepath.Ext(base)), base)
		if f := checkInventoryName(inv.Name); f != nil {
			d.report(0, f.fix, "the file's name %s %s", quote(inv.Name), f.what)
		}
	}
	if inv.Store == "" && !inv.Database.IsSet() {
		inv.Store = filepath.Join(d.dir, ".rackhand", inv.Name)
	}
}

var errTooLarge = errors.New("too large")

func tooLarge(path string) Problems {
	return Problems{
		{path, 0, fmt.Sprintf("the file is larger than %d MiB", maxFileSize>>20), "use ranges and groups"},
	}
}

// readFile reads at most limit bytes, also from a pipe. Its errors leave the path out.
func readFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer f.Close()
	var data []byte
	if info, statErr := f.Stat(); statErr != nil || !info.Mode().IsRegular() {
		data, err = io.ReadAll(io.LimitReader(f, limit+1))
	} else if info.Size() > limit {
		return nil, errTooLarge
	} else { // with its size known, it is held only once
		whole := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
		_, err = whole.ReadFrom(io.LimitReader(f, limit+1))
		data = whole.Bytes()
	}
	if int64(len(data)) > limit {
		return nil, errTooLarge
	}
	return data, withoutPath(err)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
