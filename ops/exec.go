package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// ExecEvent is a line of a command's output or, with Ended, its outcome on one node.
type ExecEvent struct {
	Node   string
	Line   string
	Stderr bool

	Ended bool
	// Status is the exit status, or -1 if the command gave none. Problem is nil only if it is 0.
	Status  int
	Problem *fleet.Problem
}

// Exec runs a script on the nodes, in parallel. It calls each from one goroutine at a time.
func (e *Engine) Exec(ctx context.Context, names []string, script string, each func(ExecEvent)) error {
	if e.opts.ReadOnly {
		return errReadOnly
	}
	nodes, err := e.nodes(names)
	if err != nil {
		return err
	}
	if err := e.awaitLink(ctx); err != nil {
		return err
	}
	// The store has the nodes' host keys, so it must be readable.
	state, err := e.store.Load(ctx)
	if err != nil {
		return err
	}
	if state.ID != "" {
		e.noteExec(ctx, names, script)
	}
	wrong, err := e.wrongHosts(ctx, state, nodes)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	report := func(event ExecEvent) {
		mu.Lock()
		defer mu.Unlock()
		each(event)
	}
	fanOut(ctx, nodes, e.opts.Parallel, func(n *inventory.Node) {
		err := wrong[n.Name]
		if err == nil {
			err = e.execOn(ctx, n, script, func(line string, stderr bool) {
				report(ExecEvent{Node: n.Name, Line: e.text.Sanitize(line), Stderr: stderr})
			})
		}
		end := ExecEvent{Node: n.Name, Ended: true, Problem: fault.Problem(err, e.text)}
		if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
			end.Status = exit.Status
		} else if err != nil {
			end.Status = -1
		}
		report(end)
	})
	return ctx.Err()
}

// wrongHosts says which of the nodes have an address that leads to another machine.
// To keep exec fast, it asks only those whose address is not the one on record, or is an alias in ~/.ssh/config.
func (e *Engine) wrongHosts(
	ctx context.Context, state *store.State, nodes []*inventory.Node,
) (map[string]error, error) {
	moved := slices.DeleteFunc(slices.Clone(nodes), func(n *inventory.Node) bool {
		recorded := state.Nodes[n.Name].Address
		return recorded == "" || fleet.SameHost(recorded, n.Address) && !e.drivers.SSH.Host(n).Redirected()
	})
	wrong := map[string]error{}
	if len(moved) == 0 {
		return wrong, nil
	}
	snap, err := e.observer.Observe(ctx, moved, observe.Host)
	if err != nil {
		return nil, err
	}
	for _, n := range moved {
		if seen := snap.Node(n.Name); seen.WrongHost {
			where := "the inventory"
			if e.drivers.SSH.Host(n).Redirected() {
				where = "the inventory or ~/.ssh/config"
			}
			wrong[n.Name] = fmt.Errorf("%s; correct %s or, if it has moved: rackhand adopt %s",
				seen.WrongMachine, where, n.Name)
		}
	}
	return wrong, nil
}

func (e *Engine) execOn(ctx context.Context, n *inventory.Node, script string, output func(string, bool)) error {
	if n.Address == "" {
		return fmt.Errorf("it has no address")
	}
	host := e.hostOf(ctx, n)
	host.ResetAuth()
	err := host.Run(ctx, ssh.Command{Script: script, Env: n.Env(), Output: output})
	return errors.Join(err, host.Pin())
}

// hostOf is the node's in-memory system while that answers: it is where one looks after an install has failed.
func (e *Engine) hostOf(ctx context.Context, n *inventory.Node) driver.Host {
	if installer := recordOf(ctx, e.store, n.Name).Installer; installer != nil {
		if inMemory := e.drivers.SSH.Installer(n, installer.Address, installer.HostKey); inMemory.Connect(ctx) == nil {
			return inMemory
		}
	}
	return e.drivers.SSH.Host(n)
}

// noteExec adds to the history. The command runs even where the store can't be written.
func (e *Engine) noteExec(ctx context.Context, names []string, script string) {
	entries := make([]fleet.Entry, len(names))
	for i, name := range names {
		entries[i] = e.loop.Stamp("", "exec")
		entries[i].Time, entries[i].Node, entries[i].Action = time.Now(), name, "exec"
		entries[i].Outcome, entries[i].Text = "started", e.text.Sanitize(script)
	}
	_ = e.store.Note(ctx, entries...)
}
