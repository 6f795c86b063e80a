package sim

import (
	"context"
	"net/url"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// controller is a node's BMC, or whichever one its address leads to.
type controller struct {
	p    *Process
	node *inventory.Node
}

func (c controller) reach(do func(*Machine)) func() error {
	return func() error {
		address, err := url.Parse(c.node.BMC.Address)
		if err != nil {
			return err
		}
		m := c.p.w.machineAt(address.Hostname())
		if m == nil || m.DeadBMC {
			return silent("its BMC")
		}
		do(m)
		return nil
	}
}

func (c controller) key() string { return "bmc " + c.node.Name }

func (c controller) Power(ctx context.Context) (power fleet.Power, err error) {
	power = fleet.PowerUnknown
	err = c.p.ask(ctx, c.key(), c.reach(func(m *Machine) {
		power = map[bool]fleet.Power{true: fleet.PowerOn, false: fleet.PowerOff}[m.on]
	}))
	return power, err
}

func (c controller) Identity(ctx context.Context) (id fleet.Identity, err error) {
	err = c.p.ask(ctx, c.key(), c.reach(func(m *Machine) { id = m.identity() }))
	return id, err
}

func (c controller) SetPower(ctx context.Context, action bmc.Action) error {
	return c.p.change(ctx, c.key(), c.reach(func(m *Machine) {
		j := c.p.judge(c.node.Name, m, "power "+string(action))
		switch action {
		case bmc.On:
			j.powerOn()
			m.PowerOn()
		case bmc.Soft:
			j.stop(true)
			if m.system == ownSystem && !m.IgnoresShutdown {
				m.shutDown(false)
			}
		case bmc.Off:
			j.stop(false)
			m.PowerOff()
		case bmc.Cycle:
			j.stop(false)
			m.reset()
		}
	}))
}

func (c controller) SetBoot(ctx context.Context, device bmc.Device) error {
	return c.p.change(ctx, c.key(), c.reach(func(m *Machine) { m.nextBoot = device }))
}

func (c controller) Identify(ctx context.Context, _ bool) error {
	return c.p.change(ctx, c.key(), c.reach(func(*Machine) {}))
}

func (controller) ResetAuth() {}

// The machines have no sensors and no event log.

func (controller) Product(context.Context) (fleet.Product, error)        { return fleet.Product{}, nil }
func (controller) Sensors(context.Context) ([]fleet.Sensor, error)       { return nil, nil }
func (controller) Events(context.Context, int) ([]fleet.BMCEvent, error) { return nil, nil }
