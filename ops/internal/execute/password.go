package execute

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/plan"
)

// changePassword takes a BMC from bmc.previous_password to bmc.password. The intent on the record keeps other
// processes from logging in meanwhile, and tells a later run to try the new password first.
type changePassword struct {
	*step
	noCheck
	// before is what the record had, and gets back if the BMC is seen to have kept its password.
	before *fleet.PasswordChange
}

func (a *changePassword) intend(r *fleet.Record) {
	a.before = r.Password
	r.Password = &fleet.PasswordChange{
		Account: fleet.AccountName(a.node.BMC.Address, a.node.BMC.User),
		Began:   time.Now(), Who: a.stamp.Who, Run: a.stamp.Run, Pending: true,
	}
	switch account := a.seen.Seen.Account; {
	case account.Last == nil:
	case account.Changed: // it is still that change
		r.Password.Began = account.Last.Began
	case !r.Password.Began.After(account.Last.Began): // another machine's clock was ahead
		r.Password.Began = account.Last.Began.Add(time.Second)
	}
}

func (a *changePassword) run(ctx context.Context) error {
	// Logins that others have begun get time to end.
	if err := sleep(ctx, 2*observe.GateDelay); err != nil {
		return err
	}
	account, err := a.observer.OpenAccount(ctx, a.node, bmc.NewPassword)
	if err != nil {
		return err
	}
	if account.Password() == bmc.NewPassword {
		defer account.Close()
		return a.finish(ctx, account)
	}
	if err := a.checkIdentity(ctx, account); err != nil {
		account.Close()
		return a.unchanged(account, err)
	}
	a.progress("setting the password")
	a.observer.ForgetPassword(a.node)
	setErr := account.Set(ctx, bmc.NewPassword)
	account.Close()
	return a.prove(ctx, setErr)
}

// prove finds out with a fresh login what came of the change, whatever the BMC answered.
func (a *changePassword) prove(ctx context.Context, setErr error) error {
	a.progress("proving it with a fresh login")
	refused := setErr != nil && fault.KindOf(setErr) == fault.Permanent
	likely := bmc.NewPassword
	if refused {
		likely = bmc.PreviousPassword
	}
	account, err := a.observer.OpenAccount(ctx, a.node, likely)
	if err != nil {
		return fmt.Errorf("the new password was sent, but no login has proved it: %w. To find out: rackhand bmc password %s",
			err, a.Node)
	}
	defer account.Close()
	switch {
	case account.Password() == bmc.NewPassword:
		return a.finish(ctx, account)
	case account.Password() == bmc.CutPassword:
		return a.undoCut(ctx, account)
	case refused:
		return a.unchanged(account, fmt.Errorf("%w. It still has the previous one", setErr))
	case setErr != nil:
		return fmt.Errorf("%w. The previous password still works", setErr)
	}
	// The change stays pending, since the BMC may yet apply it.
	return errors.New("its BMC said yes to the new password, but still takes only the previous one")
}

// undoCut puts the previous password back, so that the BMC is not left with one that nobody chose.
func (a *changePassword) undoCut(ctx context.Context, account bmc.Account) error {
	const cut = "its BMC keeps only the first 16 bytes of a password"
	err := account.Set(ctx, bmc.PreviousPassword)
	account.Close()
	if err == nil {
		account, err = a.observer.OpenAccount(ctx, a.node, bmc.PreviousPassword)
	}
	if err != nil {
		return fmt.Errorf("%s, and may now have those of bmc.password: %w", cut, err)
	}
	defer account.Close()
	if account.Password() != bmc.PreviousPassword {
		return errors.New(cut + ", and now has those of bmc.password. Cut bmc.password to that length")
	}
	return a.unchanged(account, errors.New(cut+", so the previous one was put back. Choose a shorter bmc.password"))
}

// unchanged withdraws the intent if the BMC has its previous password, so that other processes log in again.
func (a *changePassword) unchanged(account bmc.Account, why error) error {
	if account.Password() == bmc.PreviousPassword {
		a.record.update(func(r *fleet.Record) { r.Password = a.before })
	}
	return why
}

func (a *changePassword) finish(ctx context.Context, account bmc.Account) error {
	if account.MustChange() {
		return errors.New("its BMC takes the new password, but still demands a change")
	}
	a.record.update(func(r *fleet.Record) {
		proved := *r.Password
		proved.Pending = false
		r.Password = &proved
	})
	if !a.seen.Seen.Account.MustChange {
		return nil
	}
	// Only now does the BMC say which machine it is.
	if err := a.checkIdentity(ctx, account); err != nil {
		return fmt.Errorf("the password was changed, but: %w", err)
	}
	return nil
}

// checkIdentity makes sure that this very login leads to the node's machine.
func (a *changePassword) checkIdentity(ctx context.Context, account bmc.Account) error {
	id, err := account.Identity(ctx)
	id = id.Usable()
	if err != nil || a.Binding.Forces(plan.GuardIdentity) || account.MustChange() && id == (fleet.Identity{}) {
		return err
	}
	seen := a.seen.Seen
	if _, differ := seen.Identity.Compare(id); differ {
		return fmt.Errorf("BMC %s was %s when the plan was made, but is %s now; check its address",
			a.seen.Want.BMC, seen.Identity, id)
	}
	if seen.BMC.OK {
		return nil // the plan has judged it
	}
	seen.Identity, seen.BMC = id, fleet.Probe{OK: true}
	if why := a.snapshot.Recheck(a.record.get(), seen).WrongMachine; why != "" {
		return errors.New(why + "; correct the inventory")
	}
	return nil
}
