package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// SelectUnretired is Select for work that needs a running system. Retired nodes are set apart, unless the selector
// asks for them by name or by state.
func (e *Engine) SelectUnretired(ctx context.Context, sel inventory.Selector) (names, retired []string, err error) {
	chosen, err := e.Select(ctx, sel)
	if err != nil || len(sel.Names) > 0 || slices.ContainsFunc(sel.Labels, asksForRetired) {
		return chosen, nil, err
	}
	records := e.store.Latest(ctx).Nodes
	for _, name := range chosen {
		if records[name].Phase == fleet.PhaseRetired {
			retired = append(retired, name)
		} else {
			names = append(names, name)
		}
	}
	return names, retired, nil
}

func asksForRetired(term string) bool {
	states, ok := strings.CutPrefix(term, "state=")
	return ok && slices.Contains(strings.Split(states, ","), string(fleet.Retired))
}

// A directRun does one thing on each of some nodes over SSH, with no plan and no lock on them: exec or copy.
type directRun struct {
	command string // its name in the history
	text    string // what it does
	// createsStore records the run even where there is no store yet.
	createsStore bool
	// work runs for many nodes at once. It returns a few words on its success, for the history.
	work func(ctx context.Context, n *inventory.Node, host driver.Host, log func(string)) (string, error)
	// ended is called for each node that had its turn, also from many goroutines.
	ended func(node string, err error)
}

func (r directRun) run(ctx context.Context, e *Engine, names []string) error {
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
	wrong, err := e.wrongHosts(ctx, state, nodes)
	if err != nil {
		return err
	}
	record := newRecorder(e, r.command, r.text)
	if state.ID != "" || r.createsStore {
		record.start(ctx, names)
	}
	defer record.finish(ctx)
	fanOut(ctx, nodes, e.opts.Parallel, func(n *inventory.Node) {
		log := func(line string) { record.log(n.Name, line) }
		log(r.command + ": " + record.text)
		result, err := "", wrong[n.Name]
		if err == nil {
			result, err = r.onNode(ctx, e, n, log)
		}
		switch {
		case err == nil:
			record.end(ctx, n.Name, "done", result)
		case ctx.Err() != nil:
			record.end(ctx, n.Name, "interrupted", fault.Problem(err, e.text).Reason)
		default:
			record.end(ctx, n.Name, "failed", fault.Problem(err, e.text).Reason)
		}
		r.ended(n.Name, err)
	})
	return ctx.Err()
}

func (r directRun) onNode(ctx context.Context, e *Engine, n *inventory.Node, log func(string)) (string, error) {
	if n.Address == "" {
		return "", errors.New("it has no address")
	}
	host := e.hostOf(ctx, n)
	host.ResetAuth()
	result, err := r.work(ctx, n, host, log)
	return result, errors.Join(err, host.Pin())
}

// oneAtATime makes a callback safe to call from many goroutines.
func oneAtATime[T any](each func(T)) func(T) {
	var mu sync.Mutex
	return func(event T) {
		mu.Lock()
		defer mu.Unlock()
		each(event)
	}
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

// hostOf is the node's in-memory system while that answers: it is where one looks after an install has failed.
func (e *Engine) hostOf(ctx context.Context, n *inventory.Node) driver.Host {
	if installer := recordOf(ctx, e.store, n.Name).Installer; installer != nil {
		if inMemory := e.drivers.SSH.Installer(n, installer.Address, installer.HostKey); inMemory.Connect(ctx) == nil {
			return inMemory
		}
	}
	return e.drivers.SSH.Host(n)
}
