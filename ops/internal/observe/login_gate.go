package observe

import (
	"context"
	"sync"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/store"
)

const (
	// GateDelay is how long it may take other processes to notice that a change of password has begun.
	GateDelay = 100 * time.Millisecond
	// A store that is away must not keep an operator from the BMCs. It gets gateTimeout, once in gateRetry.
	gateTimeout, gateRetry = time.Second, 30 * time.Second
)

// LoginGates keeps this process from failing logins because some process changes a BMC's password.
// It goes by the store's records, and by whether this process's password has worked.
type LoginGates struct {
	store *store.Store

	mu      sync.Mutex
	due     time.Time // when the store is to be read again
	state   *store.State
	changes map[string]*fleet.PasswordChange // by account
	running map[string]bool                  // the runs that hold a lock
}

// NewLoginGates does no I/O.
func NewLoginGates(s *store.Store) *LoginGates { return &LoginGates{store: s} }

// For returns a new gate for the node's account.
func (g *LoginGates) For(n *inventory.Node) bmc.Gate {
	return &loginGate{gates: g, account: accountName(n), node: n.Name}
}

func accountName(n *inventory.Node) string { return fleet.AccountName(n.BMC.Address, n.BMC.User) }

// lastChanges finds each account's latest change, whichever node's record has it.
func lastChanges(state *store.State) map[string]*fleet.PasswordChange {
	changes := map[string]*fleet.PasswordChange{}
	for _, r := range state.Nodes {
		if p := r.Password; p != nil && p.Supersedes(changes[p.Account]) {
			changes[p.Account] = p
		}
	}
	return changes
}

// last returns the account's latest change, which is zero if there was none, and whether it is under way.
func (g *LoginGates) last(ctx context.Context, account string) (_ fleet.PasswordChange, underWay bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Now().After(g.due) {
		g.refresh(ctx)
	}
	if change := g.changes[account]; change != nil {
		return *change, change.Pending && g.running[change.Run]
	}
	return fleet.PasswordChange{}, false
}

func (g *LoginGates) refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), gateTimeout)
	defer cancel()
	state, err := g.store.Load(ctx)
	g.due = time.Now().Add(GateDelay)
	if ctx.Err() != nil {
		g.due = time.Now().Add(gateRetry)
	}
	if err != nil || state == g.state {
		return
	}
	g.state, g.changes, g.running = state, lastChanges(state), map[string]bool{}
	for _, holder := range state.Locks {
		g.running[holder.Run] = true
	}
}

// A loginGate is for one driver's logins to one account.
type loginGate struct {
	gates         *LoginGates
	account, node string

	mu sync.Mutex
	// checked is the latest change as of the last login, and worked says that this login succeeded.
	checked fleet.PasswordChange
	worked  bool
}

func (g *loginGate) Check(ctx context.Context) error {
	change, underWay := g.gates.last(ctx, g.account)
	g.mu.Lock()
	defer g.mu.Unlock()
	// A secret is read once, so a password that worked before a change is the old one for as long as we run.
	outdated := g.worked && change.Began.After(g.checked.Began)
	switch {
	case underWay:
		return fault.Errorf(fault.Transient, "%s is changing its BMC's password; logins wait for that", change.Who)
	case outdated && change.Pending:
		return fault.Errorf(fault.Permanent,
			"%s began to change its BMC's password, and didn't finish; polling stopped. "+
				"To finish: rackhand bmc password %s",
			change.Who, g.node)
	case outdated:
		return fault.Errorf(fault.Permanent,
			"%s has changed its BMC's password; polling stopped. Start rackhand again, with the new one", change.Who)
	}
	g.checked = change
	return nil
}

func (g *loginGate) Accepted() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.worked = true
}

func (g *loginGate) Changed(ctx context.Context) bool {
	change, _ := g.gates.last(ctx, g.account)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.worked && change.Began.After(g.checked.Began) {
		return false // the failed login came just as the old password was replaced
	}
	g.worked = false
	if change.Pending || change.Began.IsZero() || !g.checked.Pending && !change.Began.After(g.checked.Began) {
		return false
	}
	g.checked = change
	return true
}
