package redfish

import (
	"context"
	"net/http"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// PrepareClear implements bmc.LogClearer. Redfish has no reservations, so the clearing is not guarded.
func (r *logReader) PrepareClear(ctx context.Context) (bmc.Clearing, error) {
	log, err := r.eventLog(ctx)
	switch {
	case err != nil:
		return bmc.Clearing{}, err
	case log == nil:
		return bmc.Clearing{}, fault.Errorf(fault.Permanent, "BMC %s has no event log", r.name)
	case log.Actions.Clear.Target == "":
		return bmc.Clearing{}, fault.Errorf(fault.Permanent, "BMC %s offers no way to clear %s",
			r.name, brief(log.Path))
	}
	return bmc.Clearing{Clear: func(ctx context.Context) error {
		_, err := r.do(ctx, "clear its event log", request{
			method: http.MethodPost, path: log.Actions.Clear.Target, body: []byte("{}"), once: true,
		})
		r.last.Store(nil)
		return err
	}}, nil
}
