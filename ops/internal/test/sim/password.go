package sim

import (
	"context"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// account is a login for a change of password. Other logins are not simulated, and so never fail.
type account struct {
	controller
	password bmc.Password
}

func (c controller) OpenAccount(ctx context.Context, _ bmc.Password) (bmc.Account, error) {
	a := &account{controller: c}
	if err := c.p.ask(ctx, c.key(), c.reach(func(m *Machine) { a.password = m.password })); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *account) Set(ctx context.Context, to bmc.Password) error {
	return a.p.change(ctx, a.key(), a.reach(func(m *Machine) {
		a.p.judge(a.node.Name, m, "set the BMC's password")
		m.password = to
	}))
}

func (a *account) Password() bmc.Password    { return a.password }
func (*account) MustChange() bool            { return false }
func (*account) Check(context.Context) error { return nil }
func (*account) Close()                      {}
