package ops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/loop"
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

// ExecOptions are what ExecWith adds to Exec.
type ExecOptions struct {
	// Input is each command's standard input. It is not recorded.
	Input []byte
	// Timeout bounds each node's command, from when its turn comes. Zero means no bound.
	Timeout time.Duration
}

// Exec runs a script on the nodes, in parallel. It calls each from one goroutine at a time.
// Outcomes go to the history and output to the nodes' logs, if there is a store.
func (e *Engine) Exec(ctx context.Context, names []string, script string, each func(ExecEvent)) error {
	return e.ExecWith(ctx, names, script, ExecOptions{}, each)
}

// ExecWith is Exec with options.
func (e *Engine) ExecWith(
	ctx context.Context, names []string, script string, opts ExecOptions, each func(ExecEvent),
) error {
	report := oneAtATime(each)
	work := func(ctx context.Context, n *inventory.Node, host driver.Host, log func(string)) (string, error) {
		output := func(line string, stderr bool) {
			line = e.text.Sanitize(line)
			log(line)
			report(ExecEvent{Node: n.Name, Line: line, Stderr: stderr})
		}
		c := ssh.Command{Script: script, Env: n.Env(), Output: output}
		if len(opts.Input) > 0 {
			c.Stdin = bytes.NewReader(opts.Input)
		}
		return "exit status 0", runWithin(ctx, host, c, opts.Timeout)
	}
	ended := func(node string, err error) {
		end := ExecEvent{Node: node, Ended: true, Problem: fault.Problem(err, e.text)}
		if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
			end.Status = exit.Status
		} else if err != nil {
			end.Status = -1
		}
		report(end)
	}
	return directRun{command: loop.Exec, text: script, work: work, ended: ended}.run(ctx, e, names)
}

func runWithin(ctx context.Context, host driver.Host, c ssh.Command, timeout time.Duration) error {
	if timeout <= 0 {
		return host.Run(ctx, c)
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := host.Run(bounded, c)
	_, exited := errors.AsType[*ssh.ExitError](err)
	if err != nil && !exited && bounded.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("timed out after %s (--timeout): %w", timeout, err)
	}
	return err
}
