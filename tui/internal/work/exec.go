package work

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"
	"strings"
	"sync"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
)

// outputBudget is how many lines of a command's output are kept, over all its nodes. Each node's
// share is its last lines, but all of them count in the comparison.
const (
	outputBudget = 200_000
	outputLines  = 2000
	longestLine  = 1000
)

// Outcome is the nodes on which a command has said the same, and has ended alike or runs still.
type Outcome struct {
	Nodes   []string
	Lines   []string
	Dropped int // lines before those
	Ended   bool
	Failure string // empty if it exited with 0
}

// Execution is one command, running on some nodes or finished.
type Execution struct {
	// Stop cancels it.
	Stop func()

	mu      sync.Mutex
	names   []string
	outputs map[string]*output
	keep    int
	version int
	ended   bool
	err     error
}

type output struct {
	Outcome
	// The two streams are summed apart, since their lines may arrive in any order.
	stdout, stderr hash.Hash
}

// Exec starts a command. Like a run, it outlasts the terminal.
func (runner *Runner) Exec(names []string, script string) *Execution {
	return runner.execute(names, func(ctx context.Context, engine Engine, each func(ops.ExecEvent)) error {
		return engine.Exec(ctx, names, script, each)
	})
}

// Copy starts a transfer, whose output is one line for each node.
func (runner *Runner) Copy(names []string, t ops.Transfer) *Execution {
	return runner.execute(names, func(ctx context.Context, engine Engine, each func(ops.ExecEvent)) error {
		return engine.Copy(ctx, names, t, func(c ops.Copied) {
			if c.Problem == nil {
				each(ops.ExecEvent{Node: c.Node, Line: c.Text()})
			}
			each(ops.ExecEvent{Node: c.Node, Ended: true, Problem: c.Problem})
		})
	})
}

func (runner *Runner) execute(names []string, run func(context.Context, Engine, func(ops.ExecEvent)) error) *Execution {
	ctx, stop := context.WithCancel(runner.work)
	x := &Execution{
		Stop: stop, names: names, outputs: map[string]*output{},
		keep: min(max(outputBudget/len(names), 2), outputLines),
	}
	for _, name := range names {
		x.outputs[name] = &output{stdout: sha256.New(), stderr: sha256.New()}
	}
	runner.do(func(engine Engine) {
		defer runner.notifyChange()
		defer stop()
		err := run(ctx, engine, func(e ops.ExecEvent) {
			// An address in the reason would keep any two failures from being alike.
			if address := engine.Inventory().Node(e.Node).Address; e.Problem != nil && address != "" && len(names) > 1 {
				e.Problem = &fleet.Problem{Reason: strings.ReplaceAll(e.Problem.Reason, address, "…")}
			}
			x.note(e, ctx.Err() != nil)
			runner.notifyChange()
		})
		x.mu.Lock()
		defer x.mu.Unlock()
		x.ended, x.version = true, x.version+1
		if ctx.Err() == nil {
			x.err = err
		}
	})
	return x
}

func (x *Execution) note(e ops.ExecEvent, stopped bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.version++
	o := x.outputs[e.Node]
	o.Ended = e.Ended
	if e.Ended {
		switch {
		case e.Status > 0:
			o.Failure = fmt.Sprint("exit ", e.Status)
		case e.Problem != nil && stopped:
			o.Failure = "stopped"
		case e.Problem != nil:
			o.Failure = e.Problem.Reason
		}
		return
	}
	sum := o.stdout
	if e.Stderr {
		sum = o.stderr
	}
	fmt.Fprintln(sum, e.Line)
	if len(e.Line) > longestLine {
		e.Line = e.Line[:longestLine] + "…"
	}
	o.Lines = append(o.Lines, e.Line)
	if len(o.Lines) > x.keep {
		o.Lines, o.Dropped = o.Lines[1:], o.Dropped+1
	}
}

// Progress returns a number that grows with each change, and whether and how the whole has ended.
func (x *Execution) Progress() (version int, ended bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.version, x.ended, x.err
}

// Outcomes groups the nodes. Failures come first, and then the odd ones out.
func (x *Execution) Outcomes() []Outcome {
	x.mu.Lock()
	defer x.mu.Unlock()
	type likeness struct {
		sums, failure string
		ended         bool
	}
	var all []Outcome
	at := map[likeness]int{}
	for _, name := range x.names {
		o := x.outputs[name]
		if x.ended && !o.Ended {
			o.Ended, o.Failure = true, "not run"
		}
		like := likeness{string(o.stderr.Sum(o.stdout.Sum(nil))), o.Failure, o.Ended}
		if _, ok := at[like]; !ok {
			at[like], all = len(all), append(all, o.Outcome)
		}
		all[at[like]].Nodes = append(all[at[like]].Nodes, name)
	}
	slices.SortStableFunc(all, func(a, b Outcome) int {
		if (a.Failure == "") != (b.Failure == "") {
			return len(b.Failure) - len(a.Failure)
		}
		return len(a.Nodes) - len(b.Nodes)
	})
	return all
}
