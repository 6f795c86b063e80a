package main

import (
	"context"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
)

func powerStatusCommand(a *app) *cobra.Command {
	var c choice
	cmd := &cobra.Command{
		Use:     "status [NODES]",
		Short:   "Print NAME on|off|unknown a line, asking only BMCs",
		Example: "  rackhand power status\n  rackhand power status -l rack=a1",
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := a.chosen(cmd, &c, args)
			if err != nil {
				return err
			}
			return a.printPower(cmd.Context(), a.engine, names)
		},
	}
	c.register(cmd)
	return cmd
}

type powerJSON struct {
	Name   string      `json:"name"`
	Power  fleet.Power `json:"power"`
	Reason string      `json:"reason"`
}

// A list short enough to be read keeps the inventory's order, but no line waits long for a slower BMC.
const (
	longestOrderedList = 100
	longestHoldBack    = 250 * time.Millisecond
)

// powerLines prints readings as they come.
type powerLines struct {
	*printer
	mu sync.Mutex
	// readings are in the inventory's order. Those before next have been printed; so have all, once there is no order.
	readings []powerJSON
	next     int
	ordered  bool
	timer    *time.Timer
}

func (l *powerLines) add(i int, r powerJSON) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readings[i] = r
	if !l.ordered {
		l.print(r)
		return
	}
	for ; l.next < len(l.readings) && l.readings[l.next].Name != ""; l.next++ {
		l.print(l.readings[l.next])
	}
	if i > l.next && l.timer == nil {
		l.timer = time.AfterFunc(longestHoldBack, l.giveUpOrder)
	}
}

func (l *powerLines) giveUpOrder() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.readings[l.next:] {
		if r.Name != "" && l.ordered {
			l.print(r)
		}
	}
	l.ordered = false
}

func (l *powerLines) print(r powerJSON) {
	if !l.json {
		l.spool.Add(l.out, r.Name+" "+string(r.Power)+"\n")
	}
	if r.Reason != "" {
		l.spool.Add(l.err, r.Name+": "+r.Reason+"\n")
	}
}

func (p *printer) printPower(ctx context.Context, engine *ops.Engine, names []string) error {
	places := make(map[string]int, len(names))
	for i, name := range names {
		places[name] = i
	}
	readings := make([]powerJSON, len(names))
	lines := &powerLines{printer: p, readings: readings, ordered: len(names) <= longestOrderedList}
	var outcome error
	err := engine.Power(ctx, names, func(r ops.PowerReading) {
		reading := powerJSON{Name: r.Node, Power: r.Power}
		if r.Problem != nil {
			reading.Reason, outcome = r.Problem.Reason, exitFailed
		}
		lines.add(places[r.Node], reading)
	})
	lines.giveUpOrder()
	if err == nil && p.json {
		err = p.out.Document(struct {
			Version int         `json:"version"`
			Nodes   []powerJSON `json:"nodes"`
		}{output.JSONVersion, readings})
	}
	if err != nil {
		return err
	}
	return outcome
}
