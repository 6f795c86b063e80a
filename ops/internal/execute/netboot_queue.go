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

// maxQueuedBoots is how many of a run's nodes may stand in the boot service's queue, or hold a place there while they wait
// for one under --parallel. It is half the service's places, so that another run's boot doesn't wait for a whole hall.
const maxQueuedBoots = 32

// awaitBootTicket waits until the boot service can serve the step, if it needs that. This comes before the step's
// guards and time-outs, and before its machine is touched, so the wait makes no check stale and costs the node no time.
// The caller calls started once the step waits no more.
func awaitBootTicket(s *step, queued chan struct{}) (started, release func(), err error) {
	if !netboots(s.Step) || bootsFromMedia(s.node) {
		return func() {}, func() {}, nil
	}
	waiting := func(why string) {
		text := "waiting for its turn to boot: " + why
		s.event(fleet.Event{Type: fleet.Progress, Text: text})
		// Before a node's first step, its record has no place for this.
		if s.record.setDetail(text) {
			_ = s.record.save() // a failure halts the run
		}
	}
	if len(queued) == cap(queued) {
		waiting("other nodes of this run come first")
	}
	if started, err = acquire(s.halted, queued); err != nil {
		return nil, nil, err
	}
	if s.bootTicket, err = s.drivers.Netboot.Admit(s.halted, waiting); err != nil {
		started()
		return nil, nil, err
	}
	return started, s.bootTicket.Release, nil
}
