package ipmi

import (
	"context"
	"errors"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

var (
	reserveLog = command{netFn: netStorage, code: 0x42, purpose: "reserve its event log"}
	clearLog   = command{netFn: netStorage, code: 0x47, purpose: "clear its event log", privileged: true}
)

// PrepareClear implements bmc.LogClearer.
// A BMC cancels the reservation when it adds an entry, and then refuses to clear.
func (c *controller) PrepareClear(ctx context.Context) (bmc.Clearing, error) {
	reply, err := c.request(ctx, reserveLog)
	if err != nil && !notSupported(err) {
		return bmc.Clearing{}, err
	}
	guarded, reservation := len(reply) >= 2, append(reply, 0, 0) // a BMC with no reservations takes zero
	cmd := clearLog
	cmd.once = !guarded // a repeat would clear what came after the first
	return bmc.Clearing{Guarded: guarded, Clear: func(ctx context.Context) error {
		const erase = 0xAA
		err := c.call(ctx, func(ctx context.Context) error {
			_, err := c.do(ctx, cmd, reservation[0], reservation[1], 'C', 'L', 'R', erase)
			return err
		})
		if errors.Is(err, codeCancelled) {
			return bmc.ErrLogChanged
		}
		return err
	}}, nil
}
