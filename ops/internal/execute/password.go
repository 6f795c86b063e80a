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
	intent fleet.PasswordChange
	// before is what the record had, and gets back if the BMC is seen to have kept its password.
	before *fleet.PasswordChange
	// sent says that the BMC may have been given the new password. The step runs again if the jump host drops out.
	sent bool
}

func (a *changePassword) intend(r *fleet.Record) {
	a.before = r.Password
	a.intent = fleet.PasswordChange{
		Account: fleet.AccountName(a.node.BMC.Address, a.node.BMC.User),
		Began:   time.Now(), Who: a.stamp.Who, Run: a.stamp.Run, Pending: true,
	}
	switch account := a.seen.Seen.Account; {
	case account.Last == nil:
	case account.Changed: // it is still that change
		a.intent.Began = account.Last.Began
	case !a.intent.Began.After(account.Last.Began): // another machine's clock was ahead
		a.intent.Began = account.Last.Began.Add(time.Second)
	}
	r.Password = new(a.intent)
}

func (a *changePassword) run(ctx context.Context) error {
	if a.record.get().Password == a.before { // an attempt that lost the jump host has withdrawn it
		if err := a.save(func(r *fleet.Record) { r.Password = new(a.intent) }); err != nil {
			return err
		}
	}
	// Logins that others have begun get time to end.
	if err := sleep(ctx, 2*observe.GateDelay); err != nil {
		return err
	}
	account, err := a.observer.OpenAccount(ctx, a.node, bmc.NewPassword)
	if err != nil {
		return a.unsent(err)
	}
	if account.Password() == bmc.NewPassword {
		defer account.Close()
		return a.finish(ctx, account)
	}
	if err := a.checkIdentity(ctx, account); err != nil {
		account.Close()
		return a.unsent(err)
	}
	a.progress("setting the password")
	a.sent = true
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
		return fmt.Errorf(
			"the new password was sent, but no login has proved it: %w. To find out: rackhand bmc password %s",
			err, a.Node)
	}
	defer account.Close()
	switch {
	case account.Password() == bmc.NewPassword:
		return a.finish(ctx, account)
	case account.Password() == bmc.CutPassword:
		return a.undoCut(ctx, account)
	case refused:
		return a.unchanged(fmt.Errorf("%w. It still has the previous one", setErr))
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
	return a.unchanged(errors.New(cut + ", so the previous one was put back. Choose a shorter bmc.password"))
}

// unchanged withdraws the intent, so that other processes log in again.
func (a *changePassword) unchanged(why error) error {
	a.record.update(func(r *fleet.Record) { r.Password = a.before })
	return why
}

// unsent is for a failure that came before the change, unless an earlier attempt got further.
func (a *changePassword) unsent(why error) error {
	if a.sent {
		return why
	}
	return a.unchanged(why)
}

func (a *changePassword) finish(ctx context.Context, account bmc.Account) error {
	if account.MustChange() {
		return errors.New("its BMC takes the new password, but still demands a change")
	}
	proved := a.intent
	proved.Pending = false
	a.record.update(func(r *fleet.Record) { r.Password = &proved })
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
