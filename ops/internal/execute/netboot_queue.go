package execute

import (
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/plan"
)

// netboots reports whether the step boots a profile, from the network or from virtual media.
func netboots(s plan.Step) bool {
	return s.Binding.Kind == inventory.StepNetboot || s.Action == plan.ActDiscover || s.Action == plan.ActRescue
}

// awaitBootTicket waits until the boot service can serve the step, if it needs that. This comes before the step's
// guards and time-outs, and before its machine is touched, so the wait makes no check stale and costs the node no time.
func awaitBootTicket(s *step) (release func(), err error) {
	if !netboots(s.Step) || bootsFromMedia(s.node) {
		return func() {}, nil
	}
	s.bootTicket, err = s.drivers.Netboot.Admit(s.halted, func(why string) {
		text := "waiting for its turn to boot: " + why
		s.event(fleet.Event{Type: fleet.Progress, Text: text})
		// Before a node's first step, its record has no place for this.
		if s.record.setDetail(text) {
			_ = s.record.save() // a failure halts the run
		}
	})
	if err != nil {
		return nil, err
	}
	return s.bootTicket.Release, nil
}
