package observe

import (
	"context"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A reading of the hardware is a request for each sensor, so it is made seldom, and by few at a time.
const (
	minHardwarePeriod     = 30 * time.Second
	hardwarePeriodPerNode = 60 * time.Millisecond // so 10,000 nodes take ten minutes
	maxHardwarePolls      = 64
	// longestReading leaves a slow BMC time to list its sensors.
	longestReading = 3 * time.Minute
	// recentEvents is how far back in the log an alert is looked for.
	recentEvents = 64
)

// readHardware gives up after limit, and returns what it has by then.
func (o *Observer) readHardware(ctx context.Context, n *inventory.Node, limit time.Duration) fleet.Hardware {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	controller, h := o.drivers.BMC(n), fleet.Hardware{At: time.Now()}
	// One part that is refused doesn't hide the others, but a silent BMC costs only one time-out.
	for _, read := range []func() error{
		func() (err error) { h.Product, err = controller.Product(ctx); return err },
		func() (err error) { h.Events, err = controller.Events(ctx, recentEvents); return err },
		func() (err error) { h.Sensors, err = controller.Sensors(ctx); return err },
	} {
		err := read()
		if err == nil {
			continue
		}
		if ctx.Err() != nil {
			err = fault.Errorf(fault.Transient, "its BMC needs more than %s for its sensors and events", limit)
		}
		h.Problem = o.problem(err)
		if fault.KindOf(err) != fault.Permanent {
			break
		}
	}
	return h
}

// observeHardware is for one look, and so has no trends.
func (o *Observer) observeHardware(ctx context.Context, n *inventory.Node, depth Depth) *fleet.Hardware {
	limit := n.Timeouts.BMC
	if depth&AllHardware != 0 {
		limit = longestReading
	}
	return new(fleet.Hardware).Next(o.readHardware(ctx, n, limit))
}

// A hardwarePoller reads the hardware for a poller, apart from its probes and their slots.
type hardwarePoller struct {
	*Observer
	schedule *schedule
	wg       sync.WaitGroup
	done     chan hardwareReading
	nodes    []hardwareState
}

type hardwareState struct {
	last  *fleet.Hardware
	power fleet.Power // when it was read
}

type hardwareReading struct {
	node int
	*fleet.Hardware
}

func newHardwarePoller(o *Observer) *hardwarePoller {
	count := len(o.inv.Nodes)
	return &hardwarePoller{
		Observer: o, schedule: newSchedule(count, max(minHardwarePeriod, time.Duration(count)*hardwarePeriodPerNode),
			maxHardwarePolls),
		done: make(chan hardwareReading, 2*maxHardwarePolls), nodes: make([]hardwareState, count),
	}
}

// launch reads the nodes that are due, or whose power has changed. It leaves alone a BMC that isn't known to answer.
func (p *hardwarePoller) launch(ctx context.Context) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, state := range p.nodes {
		if state.power != "" && state.power != p.seen[p.inv.Nodes[i].Name].Power {
			p.schedule.markDue(i)
		}
	}
	read := func(i int) bool {
		n, last := p.inv.Nodes[i], p.nodes[i].last
		seen := p.seen[n.Name]
		if !seen.BMC.OK {
			return false
		}
		p.nodes[i].power = seen.Power
		p.wg.Go(func() {
			var read fleet.Hardware
			if p.whileConnected(ctx, func() { read = p.readHardware(ctx, n, longestReading) }) {
				last = last.Next(read)
			}
			if hasSettings(n) {
				p.rememberSettings(n.Name, p.readSettings(ctx, n))
			}
			p.done <- hardwareReading{i, last}
		})
		return true
	}
	p.schedule.prioritize(now, p.inFocus(), minHardwarePeriod, read)
	p.schedule.launch(now, read)
}

func (p *hardwarePoller) collect(r hardwareReading) {
	p.nodes[r.node].last = r.Hardware
	p.schedule.end(r.node)
}
