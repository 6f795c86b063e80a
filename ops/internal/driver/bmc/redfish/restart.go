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

// A restarter restarts a machine's BMC.
type restarter struct{ *machine }

// Restart implements bmc.Restarter.
func (r *restarter) Restart(ctx context.Context) error {
	m, err := r.ownManager(ctx)
	if err != nil {
		return err
	}
	allowed, err := r.advertisedTypes(ctx, m.Actions.Reset)
	if err != nil {
		return err
	}
	best := slices.IndexFunc(managerRestarts, func(kind string) bool {
		return len(allowed) == 0 || slices.Contains(allowed, kind)
	})
	if best < 0 {
		return fault.Errorf(fault.Permanent, "BMC %s offers no way to restart: it has only the reset types %s",
			r.name, some(allowed))
	}
	// A BMC that goes without a word would otherwise keep the request waiting until it is back.
	bounded, cancel := context.WithTimeout(ctx, r.timeouts.BMC)
	defer cancel()
	_, err = r.do(bounded, "restart", request{
		method: http.MethodPost, path: m.Actions.Reset.Target, once: true,
		body: fmt.Appendf(nil, `{"ResetType":%q}`, managerRestarts[best]),
	})
	if errors.As(err, new(unconfirmed)) {
		return ctx.Err()
	}
	return err
}

// ownManager is the BMC of the system. Where a system has several managers, the others are those of its parts.
func (r *restarter) ownManager(ctx context.Context) (*restartableManager, error) {
	s, err := r.system(ctx)
	if err != nil {
		return nil, err
	}
	managers, err := r.managersOf(ctx, s)
	if err != nil {
		return nil, err
	}
	managers = slices.DeleteFunc(managers, func(m *restartableManager) bool { return m.Actions.Reset.Target == "" })
	if len(managers) == 0 {
		return nil, fault.Errorf(fault.Permanent, "BMC %s offers no way to restart; try --in-band", r.name)
	}
	return managers[max(0, slices.IndexFunc(managers, func(m *restartableManager) bool {
		return m.ManagerType == "BMC"
	}))], nil
}

// Answers implements bmc.Restarter. It has a connection of its own, since a kept one may be to a BMC that has gone.
// It sends no login, and so doesn't check the certificate.
func (r *restarter) Answers(ctx context.Context) bool {
	key := serviceKey{scheme: r.scheme, host: r.host, trust: certPolicy{insecure: true}}
	s := newService(r.open, r.dialer, newConnLimiter(1), key)
	defer s.logOut(ctx)
	answer, err := s.exchange(ctx, r.limits(), request{method: http.MethodGet, path: rootPath})
	return err == nil && answer.status < http.StatusInternalServerError
}
