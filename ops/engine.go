// Package ops is rackhand's engine: open an inventory, observe it, plan, apply and watch.
// It wires the drivers, and it is where read-only mode and confirmation are enforced.
package ops

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"sync"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/loop"
	"github.com/rackhand/rackhand/ops/internal/notify"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/reconcile"
	"github.com/rackhand/rackhand/ops/internal/redact"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// DefaultParallel is how many steps run at once unless Options says otherwise.
const DefaultParallel = 32

// Options are the choices that hold for all of an engine's work.
type Options struct {
	// ReadOnly refuses whatever could change a node, a cluster, a pool or the store.
	ReadOnly bool
	Parallel int
	// NoJump reaches everything from this machine, whatever the inventory says of a jump host.
	NoJump bool
	// RememberRejections is for a program that a timer starts again and again. After a BMC has rejected a password,
	// such engines don't observe it with that password for a while, since more tries could lock the account.
	RememberRejections bool
}

// Engine works on one inventory. It is safe for concurrent use.
type Engine struct {
	inv      *inventory.Inventory
	opts     Options
	store    *store.Store
	drivers  driver.Set
	text     redact.Redactor
	loop     *loop.Loop
	backlog  reconcile.Backlog
	observer *observe.Observer
	notifier *notify.Queue
	close    func() error
}

// Open readies an engine. It touches no network, and creates nothing until the first change.
func Open(inv *inventory.Inventory, opts Options) (*Engine, error) {
	dialer, link := wayOut(inv, opts)
	s, err := openStore(inv, dialer)
	if err != nil {
		return nil, err
	}
	opts.Parallel = cmp.Or(max(opts.Parallel, 0), DefaultParallel)
	drivers, closeDrivers, err := wire(inv, s, dialer)
	if err != nil {
		return nil, errors.Join(usage(err), s.Close(), link.Close())
	}
	drivers.Link = link
	observer := observe.New(inv, s, drivers)
	if opts.RememberRejections {
		observe.RememberRejections(observer)
	}
	who, where := operator()
	notifier := notify.New(inv)
	return &Engine{
		inv: inv, opts: opts, store: s, drivers: drivers, observer: observer, text: inv.Redact, notifier: notifier,
		loop: &loop.Loop{
			Inventory: inv, Store: s, Drivers: drivers, Observer: observer, Parallel: opts.Parallel,
			Who: who, Where: where,
			Ended: func(s *fleet.Summary) { notifier.Send(notify.RunEnded(who+"@"+where, s)) },
		},
		close: sync.OnceValue(func() error {
			return errors.Join(closeDrivers(), s.Close(), link.Close(), notifier.Close())
		}),
	}, nil
}

// Close ends all sessions and connections. Call it once all other calls have returned.
func (e *Engine) Close() error { return e.close() }

// Inventory is the inventory that the engine was opened with.
func (e *Engine) Inventory() *inventory.Inventory { return e.inv }

// Options are those that the engine was opened with.
func (e *Engine) Options() Options { return e.opts }

// ReadOnly reports whether the engine refuses changes.
func (e *Engine) ReadOnly() bool { return e.opts.ReadOnly }

// operator says who is at work, and on which machine. Under sudo, that is the person and not root.
var operator = sync.OnceValues(func() (who, where string) {
	who = cmp.Or(os.Getenv("USER"), "unknown")
	if u, err := user.Current(); err == nil {
		who = u.Username
	}
	if os.Geteuid() == 0 {
		who = cmp.Or(os.Getenv("SUDO_USER"), who)
	}
	where, _ = os.Hostname()
	return who, cmp.Or(where, "unknown")
})
