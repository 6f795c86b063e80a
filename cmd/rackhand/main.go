// Command rackhand takes a rack of servers from a YAML file to a running cluster, and back.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/notermquery"
	"github.com/rackhand/rackhand/internal/prompt"
	"github.com/rackhand/rackhand/ops"
)

// exitCode is an error whose story has been told already.
type exitCode int

const (
	exitFailed      exitCode = 1
	exitAttention   exitCode = 2
	exitRefused     exitCode = 3
	exitUsage       exitCode = 4
	exitInterrupted exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func usagef(format string, args ...any) error {
	return &ops.UsageError{Err: fmt.Errorf(format, args...)}
}

func refusef(format string, args ...any) error {
	return &ops.RefusedError{Reason: fmt.Sprintf(format, args...)}
}

func main() {
	notermquery.Restore()
	os.Exit(int(run(os.Args[1:])))
}

func run(args []string) exitCode {
	a := newApp()
	ctx := a.catchSignals(a.printer)
	if a.asker().attended() {
		defer prompt.Use(func(ask func()) { ask() })()
	}
	root := rootCommand(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	// Sessions end before anything waits for a slow reader.
	if a.engine != nil {
		if err := a.engine.Close(); err != nil {
			a.spool.Add(a.err, fmt.Sprintf("rackhand: while closing: %v\n", err))
		}
	}
	a.spool.Drain()

	switch {
	case a.work.Err() != nil, errors.Is(err, context.Canceled), ctx.Err() != nil && !a.busy.Load() && err == nil:
		return exitInterrupted
	case err != nil && !a.started:
		a.err.Printf("rackhand: %v\nSee '%s --help'.\n", err, cmd.CommandPath())
		return exitUsage
	case err != nil:
		return a.explain(err)
	case a.out.Failure() != nil && !a.out.Lost():
		a.err.Printf("rackhand: the output is incomplete: %v\n", a.out.Failure())
		return exitFailed
	}
	return 0
}
