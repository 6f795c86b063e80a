package ops

import (
	"context"
	"sync"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/observe"
)

// maxHardwareReadings bounds a sweep, in which each BMC is asked many times.
const maxHardwareReadings = 512

// StatusWithHardware is Status, and also fills each chosen node's Hardware where its BMC answers.
// Unless it is thorough, it gives that reading no more than the node's BMC time-out.
func (e *Engine) StatusWithHardware(
	ctx context.Context, sel inventory.Selector, thorough bool,
) (*fleet.Snapshot, []*fleet.Node, error) {
	if thorough {
		return e.status(ctx, sel, observe.Status|observe.AllHardware)
	}
	return e.status(ctx, sel, observe.Status|observe.Hardware)
}

// SensorReading is one BMC's sensors.
type SensorReading struct {
	Node    string
	Sensors []fleet.Sensor
	Problem *fleet.Problem // why there are none; nil for a node that has no BMC
}

// Sensors asks the nodes' BMCs and nothing else. It calls each as the answers arrive, one call at a time.
func (e *Engine) Sensors(ctx context.Context, names []string, each func(SensorReading)) error {
	return sweep(ctx, e, names, maxHardwareReadings,
		func(c bmc.Controller) ([]fleet.Sensor, error) { return c.Sensors(ctx) },
		func(node string, sensors []fleet.Sensor, p *fleet.Problem) { each(SensorReading{node, sensors, p}) })
}

// EventReading is one BMC's event log, oldest first.
type EventReading struct {
	Node    string
	Events  []fleet.BMCEvent
	Problem *fleet.Problem // why there are none; nil for a node that has no BMC
}

// Events is like Sensors, for the newest limit entries (0: all) of each BMC's event log.
func (e *Engine) Events(ctx context.Context, names []string, limit int, each func(EventReading)) error {
	return sweep(ctx, e, names, maxHardwareReadings,
		func(c bmc.Controller) ([]fleet.BMCEvent, error) { return c.Events(ctx, limit) },
		func(node string, events []fleet.BMCEvent, p *fleet.Problem) { each(EventReading{node, events, p}) })
}

func sweep[T any](
	ctx context.Context, e *Engine, names []string, atOnce int, ask func(bmc.Controller) (T, error),
	each func(string, T, *fleet.Problem),
) error {
	nodes, err := e.nodes(names)
	if err != nil {
		return err
	}
	if err := e.awaitLink(ctx); err != nil {
		return err
	}
	var mu sync.Mutex
	fanOut(ctx, nodes, atOnce, func(n *inventory.Node) {
		var found T
		var err error
		if n.BMC != nil {
			found, err = ask(e.drivers.BMC(n))
		}
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() == nil {
			each(n.Name, found, fault.Problem(err, e.text))
		}
	})
	return ctx.Err()
}
