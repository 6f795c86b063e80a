package main

import (
	"errors"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/cmd/rackhand/internal/render"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
)

// A printer writes results as text or, with --json, as JSON.
type printer struct {
	json     bool
	out, err *output.Stream
	spool    output.Spool
}

// explain prints an error, and returns the exit code for it.
func (p *printer) explain(err error) exitCode {
	if code, ok := errors.AsType[exitCode](err); ok {
		return code
	}
	if problems, ok := errors.AsType[inventory.Problems](err); ok {
		p.err.Printf("%v\n", problems)
		return exitUsage
	}
	if refused, ok := errors.AsType[*ops.RefusedError](err); ok {
		p.err.Printf("%srackhand: %s\n", render.Refusals(p.err.Palette, refused.Refusals), refused.Reason)
		return exitRefused
	}
	p.err.Printf("rackhand: %v\n", err)
	if _, ok := errors.AsType[*ops.UsageError](err); ok {
		return exitUsage
	}
	// What goes wrong in a run is in its summary, so any other error came before the first change.
	return exitRefused
}
