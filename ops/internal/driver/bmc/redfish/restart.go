package redfish

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

// managerRestarts are the reset types that restart a BMC and keep its settings: the best first.
var managerRestarts = []string{"GracefulRestart", "ForceRestart"}

type restartableManager struct {
	resource
	ManagerType string
	Links       struct{ ManagerForServers []link }
	Actions     struct {
		Reset resetAction `json:"#Manager.Reset"`
	}
}

// Restart implements bmc.Restarter.
func (c *controller) Restart(ctx context.Context) error {
	m, err := c.ownManager(ctx)
	if err != nil {
		return err
	}
	allowed, err := c.advertisedTypes(ctx, m.Actions.Reset)
	if err != nil {
		return err
	}
	best := slices.IndexFunc(managerRestarts, func(kind string) bool {
		return len(allowed) == 0 || slices.Contains(allowed, kind)
	})
	if best < 0 {
		return fault.Errorf(fault.Permanent, "BMC %s offers no way to restart: it has only the reset types %s",
			c.name, some(allowed))
	}
	// A BMC that goes without a word would otherwise keep the request waiting until it is back.
	bounded, cancel := context.WithTimeout(ctx, c.timeouts.BMC)
	defer cancel()
	_, err = c.do(bounded, "restart", request{
		method: http.MethodPost, path: m.Actions.Reset.Target, once: true,
		body: fmt.Appendf(nil, `{"ResetType":%q}`, managerRestarts[best]),
	})
	if errors.As(err, new(unconfirmed)) {
		return ctx.Err()
	}
	return err
}

// ownManager is the BMC of the system. Where a system has several managers, the others are those of its parts.
func (c *controller) ownManager(ctx context.Context) (*restartableManager, error) {
	s, err := c.system(ctx)
	if err != nil {
		return nil, err
	}
	managers, err := c.managersOf(ctx, s)
	if err != nil {
		return nil, err
	}
	managers = slices.DeleteFunc(managers, func(m *restartableManager) bool { return m.Actions.Reset.Target == "" })
	if len(managers) == 0 {
		return nil, fault.Errorf(fault.Permanent, "BMC %s offers no way to restart; try --in-band", c.name)
	}
	return managers[max(0, slices.IndexFunc(managers, func(m *restartableManager) bool {
		return m.ManagerType == "BMC"
	}))], nil
}

// managersOf goes by the managers' own links where the system has none, as on a Cray.
func (c *controller) managersOf(ctx context.Context, s *system) ([]*restartableManager, error) {
	if len(s.Links.ManagedBy) > 0 {
		return follow[restartableManager](ctx, c, s.Links.ManagedBy...)
	}
	all, err := members[restartableManager](ctx, c, link{rootPath + "Managers"})
	if len(all) == 1 {
		return all, err
	}
	return slices.DeleteFunc(all, func(m *restartableManager) bool {
		return !slices.Contains(m.Links.ManagerForServers, s.link)
	}), err
}

// Answers implements bmc.Restarter. It has a connection of its own, since a kept one may be to a BMC that has gone.
// It sends no login, and so doesn't check the certificate.
func (c *controller) Answers(ctx context.Context) bool {
	key := serviceKey{scheme: c.scheme, host: c.host, trust: certPolicy{insecure: true}}
	s := newService(c.open, c.dialer, newConnLimiter(1), key)
	defer s.logOut(ctx)
	answer, err := s.exchange(ctx, c.limits(), request{method: http.MethodGet, path: rootPath})
	return err == nil && answer.status < http.StatusInternalServerError
}
