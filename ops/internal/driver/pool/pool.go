// Package pool says what rackhand asks of whatever sends traffic to nodes. Drivers hold no policy.
package pool

import (
	"context"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Server is a node as a pool knows it. fleet.EntryKey says which entries are its own.
type Server struct {
	Name    string
	Address string
}

// Driver speaks to one pool. It is safe for concurrent use, and its errors carry a fault.Kind and
// name the pool. Each change reads its result back, and may be repeated. The caller lets only one
// Add or Withdraw run at a time.
type Driver interface {
	// List reads the entries. It also fails if it can tell that the pool could not be changed.
	List(ctx context.Context) ([]fleet.PoolEntry, error)
	// Add puts the server in. A pool with health checks of its own may be yet to send it traffic.
	Add(ctx context.Context, s Server) error
	// Withdraw stops new traffic to the server.
	Withdraw(ctx context.Context, s Server) error
	// Settle waits until the traffic of a withdrawn server has ended: connections closed, TTL passed.
	Settle(ctx context.Context, s Server, say func(string)) error
}
