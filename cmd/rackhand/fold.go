package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/view"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
)

// maxFolded bounds what is kept of one stream of one node. The rest still counts in the comparison.
const maxFolded = 16 << 20

// A folder gathers exec's output, and keeps one copy for all the nodes that gave the same.
type folder struct {
	inv     *inventory.Inventory
	names   []string
	running map[string]*nodeOutput
	ended   map[string]*nodeOutput // nodes that are alike share one
	alike   map[likeness]*nodeOutput
}

type likeness struct{ stdout, stderr, failure string }

// nodeOutput keeps the two streams apart, since their lines may arrive in any order.
type nodeOutput struct {
	stdout, stderr keptLines
	failure        string
	nodes          []string
}

type keptLines struct {
	text    strings.Builder
	sum     hash.Hash
	dropped int
}

func (k *keptLines) add(line string) {
	fmt.Fprintln(k.sum, line)
	if k.text.Len() >= maxFolded {
		k.dropped++
		return
	}
	k.text.WriteString(line + "\n")
}

func newFolder(inv *inventory.Inventory, names []string) *folder {
	return &folder{
		inv: inv, names: names,
		running: map[string]*nodeOutput{}, ended: map[string]*nodeOutput{}, alike: map[likeness]*nodeOutput{},
	}
}

func (f *folder) add(e ops.ExecEvent) {
	o := f.running[e.Node]
	if o == nil {
		o = &nodeOutput{stdout: keptLines{sum: sha256.New()}, stderr: keptLines{sum: sha256.New()}}
		f.running[e.Node] = o
	}
	switch {
	case e.Ended:
		o.failure = f.failure(e)
		like := likeness{string(o.stdout.sum.Sum(nil)), string(o.stderr.sum.Sum(nil)), o.failure}
		f.alike[like] = cmp.Or(f.alike[like], o)
		f.ended[e.Node] = f.alike[like]
		delete(f.running, e.Node)
	case e.Stderr:
		o.stderr.add(e.Line)
	default:
		o.stdout.add(e.Line)
	}
}

func (f *folder) failure(e ops.ExecEvent) string {
	address := f.inv.Node(e.Node).Address
	switch {
	case e.Status > 0:
		return fmt.Sprint("exit status ", e.Status)
	case e.Problem == nil:
		return ""
	case address != "" && len(f.names) > 1: // it would keep any two failures from being alike
		return strings.ReplaceAll(e.Problem.Reason, address, "…")
	}
	return e.Problem.Reason
}

// print puts the largest group first, so that the odd ones out stay on the screen.
func (f *folder) print(out, errs *output.Stream) {
	var groups []*nodeOutput
	for _, name := range f.names {
		if o := f.ended[name]; o != nil {
			if o.nodes == nil {
				groups = append(groups, o)
			}
			o.nodes = append(o.nodes, name)
		}
	}
	slices.SortStableFunc(groups, func(a, b *nodeOutput) int { return len(b.nodes) - len(a.nodes) })
	for _, o := range groups {
		names := fleet.Fold(o.nodes)
		title := names
		if len(o.nodes) > 1 {
			title += " (" + view.Count(len(o.nodes), "node") + ")"
		}
		if o.stdout.text.Len() > 0 {
			out.Print(title + ":\n" + prefixLines("  ", o.stdout.text.String()))
		} else if o.stderr.text.Len() == 0 && o.failure == "" {
			out.Print(title + ": no output\n")
		}
		errs.Print(prefixLines(names+": ", o.stderr.text.String()))
		if dropped := o.stdout.dropped + o.stderr.dropped; dropped > 0 {
			errs.Printf("%s: %s left out, since --fold keeps %d MiB\n",
				names, view.Count(dropped, "line"), maxFolded>>20)
		}
		if o.failure != "" {
			errs.Print(names + ": " + o.failure + "\n")
		}
	}
}

func prefixLines(prefix, text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(prefix + line)
	}
	return b.String()
}
