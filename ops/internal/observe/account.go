package observe

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// accounts remembers how logins went, so that a second plan and the run don't repeat one that failed.
type accounts struct {
	once   sync.Once
	byName map[string]*account

	mu      sync.Mutex
	state   *store.State
	changes map[string]*fleet.PasswordChange // in that state
}

// An account is one user of one BMC.
type account struct {
	nodes []*inventory.Node

	// mu is held for a whole login, so that the account's other nodes learn from it.
	mu       sync.Mutex
	worked   *bmc.Password
	rejected error
}

func (o *Observer) account(n *inventory.Node) *account {
	all := &o.accounts
	all.once.Do(func() {
		all.byName = map[string]*account{}
		for _, n := range o.inv.Nodes {
			if n.BMC == nil {
				continue
			}
			name := accountName(n)
			if all.byName[name] == nil {
				all.byName[name] = &account{}
			}
			all.byName[name].nodes = append(all.byName[name].nodes, n)
		}
	})
	return all.byName[accountName(n)]
}

// ResetAccount lets OpenAccount try again after both passwords were rejected.
func (o *Observer) ResetAccount(n *inventory.Node) {
	a := o.account(n)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.rejected = nil
}

// OpenAccount logs in to the node's BMC, to change its password. It tries first the password that worked last
// or, if it knows of none, guess.
func (o *Observer) OpenAccount(ctx context.Context, n *inventory.Node, guess bmc.Password) (bmc.Account, error) {
	opener, ok := o.drivers.BMC(n).(bmc.AccountOpener)
	if !ok {
		return nil, errors.New("rackhand can't change the password of such a BMC")
	}
	a := o.account(n)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.rejected != nil {
		return nil, a.rejected
	}
	if a.worked != nil {
		guess = *a.worked
	}
	note := o.rejectionOf(ctx, n)
	if err := note.check(); err != nil {
		return nil, err
	}
	opened, err := opener.OpenAccount(ctx, guess)
	if err == nil {
		a.worked = new(opened.Password())
	} else if fault.KindOf(err) == fault.Rejected {
		a.rejected = fmt.Errorf("%w. Each try may count towards a lock-out", err)
		err = errors.Join(a.rejected, note.save())
	}
	return opened, err
}

// ForgetPassword has OpenAccount go by its guess, since the BMC may have been given another password.
func (o *Observer) ForgetPassword(n *inventory.Node) {
	a := o.account(n)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.worked = nil
}

func (o *Observer) lastChange(state *store.State, n *inventory.Node) *fleet.PasswordChange {
	all := &o.accounts
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.state != state {
		all.state, all.changes = state, lastChanges(state)
	}
	return all.changes[accountName(n)]
}

// askAccount stands in for askBMC where either password may be the one that works.
func (o *Observer) askAccount(ctx context.Context, n *inventory.Node, seen *fleet.Seen) {
	err := o.checkPasswords(ctx, n)
	if err == nil {
		err = o.readAccount(ctx, n, seen)
	}
	// A BMC that withholds its identity has not said that it has none.
	withheld := err == nil && seen.Account.MustChange && seen.Identity == fleet.Identity{}
	seen.BMC = fleet.Probe{OK: err == nil && !withheld, Problem: o.problem(err)}
	if err == nil {
		seen.BMCAddress = o.bmcAddress(ctx, n)
	}
}

// checkPasswords finds what is wrong with the inventory's passwords, before any is sent.
func (o *Observer) checkPasswords(ctx context.Context, n *inventory.Node) error {
	if !n.BMC.PreviousPassword.IsSet() {
		return errors.New("it has no bmc.previous_password. Put there the password that its BMC has now")
	}
	password, err := n.BMC.Password.Resolve(ctx)
	if err != nil {
		return fmt.Errorf("no bmc.password: %w", err)
	}
	if password == "" {
		return errors.New("its bmc.password is empty. Put there the password that its BMC is to have")
	}
	// An arrow key at a prompt leaves such characters, and nobody could type the password again.
	if strings.ContainsFunc(password, func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }) {
		return fmt.Errorf("its bmc.password holds a control character or an invisible one. Fix %s", n.BMC.Password.Source())
	}
	const longestForIPMI = 20
	if n.BMC.Console != "" && len(password) > longestForIPMI {
		return fmt.Errorf("its bmc.console needs IPMI, which takes passwords of at most %d bytes. Fix %s",
			longestForIPMI, n.BMC.Password.Source())
	}
	for _, other := range o.account(n).nodes {
		theirs, err := other.BMC.Password.Resolve(ctx)
		if err != nil {
			return fmt.Errorf("no bmc.password for %s, which shares its BMC's account: %w", other.Name, err)
		}
		if theirs != password {
			return fmt.Errorf("it shares its BMC's account with %s, whose bmc.password differs. Give them one",
				other.Name)
		}
	}
	return nil
}

func (o *Observer) readAccount(ctx context.Context, n *inventory.Node, seen *fleet.Seen) error {
	state := o.store.Latest(ctx)
	last, guess := o.lastChange(state, n), bmc.PreviousPassword
	if last != nil {
		// Another login now, with the wrong one of the two, would count against the run's own.
		if holder := changer(state, last); holder != nil {
			return fault.Errorf(fault.Transient, "%s is changing its BMC's password (pid %d); wait for that",
				holder.Who, holder.PID)
		}
		guess = bmc.NewPassword
	}
	opened, err := o.OpenAccount(ctx, n, guess)
	if err != nil {
		return err
	}
	defer opened.Close()
	if seen.Power, err = opened.Power(ctx); err != nil {
		return err
	}
	if seen.Identity, err = opened.Identity(ctx); err != nil {
		return err
	}
	seen.Identity = seen.Identity.Usable()
	seen.Account = &fleet.Account{
		Changed: opened.Password() == bmc.NewPassword, MustChange: opened.MustChange(), Last: last,
	}
	if seen.Account.Changed {
		return nil
	}
	if err := opened.Check(ctx); err != nil {
		seen.Account.Unfit = o.text.Sanitize(err.Error())
	}
	return nil
}

// changer returns the run that is in the middle of the change, or nil.
func changer(state *store.State, change *fleet.PasswordChange) *fleet.Holder {
	if !change.Pending {
		return nil
	}
	for _, holder := range state.Locks {
		if holder.Run == change.Run {
			return &holder
		}
	}
	return nil
}
