package bmc

import (
	"context"

	"github.com/rackhand/rackhand/ops/fleet"
)

// Password says which password a BMC has.
type Password int

// The passwords.
const (
	PreviousPassword Password = iota // bmc.previous_password
	NewPassword                      // bmc.password
	CutPassword                      // the first 16 bytes of bmc.password, which is all that some BMCs keep
)

// AccountOpener is a Controller whose user can change its own password.
type AccountOpener interface {
	// OpenAccount makes a fresh login with whichever password works, and fails at most one login with each.
	// Where that matters, it tries likely first. If none works, the error's kind is fault.Rejected.
	// Neither an earlier rejection nor the Gate holds it back.
	OpenAccount(ctx context.Context, likely Password) (Account, error)
}

// Account is a login that was made to change the password. It is for one goroutine.
type Account interface {
	// Password is the one that worked.
	Password() Password
	// MustChange reports whether the BMC allows nothing else until the password is changed.
	MustChange() bool
	// Power and Identity are as a Controller's. While MustChange, they give only what the BMC shows to all.
	Power(ctx context.Context) (fleet.Power, error)
	Identity(ctx context.Context) (fleet.Identity, error)
	// Check changes nothing. It fails if bmc.password breaks the BMC's rules, or the account can't be found.
	Check(ctx context.Context) error
	// Set gives the account NewPassword or PreviousPassword. Only a fresh login can tell whether it did.
	// After a transient error, it may have.
	Set(ctx context.Context, to Password) error
	Close()
}

// SilentLogin is a login that got no answer once the password had been sent. Some BMCs refuse a wrong one that way.
type SilentLogin struct{ Err error }

func (e SilentLogin) Error() string { return e.Err.Error() }
func (e SilentLogin) Unwrap() error { return e.Err }

// Gate keeps a Controller from logging in with a password that is being changed, or has been.
type Gate interface {
	// Check comes before a password is sent, and may forbid that.
	Check(ctx context.Context) error
	// Accepted follows a login that succeeded.
	Accepted()
	// Changed reports, once, that the BMC has had a new password since the last Check. A password that it rejected
	// then is worth another try.
	Changed(ctx context.Context) bool
}

// OpenGate lets every login through.
type OpenGate struct{}

// Check implements Gate.
func (OpenGate) Check(context.Context) error { return nil }

// Accepted implements Gate.
func (OpenGate) Accepted() {}

// Changed implements Gate.
func (OpenGate) Changed(context.Context) bool { return false }

// ChangeHint ends the message of a rejected login, for a node that has bmc.previous_password.
const ChangeHint = ". If it still has bmc.previous_password, run rackhand bmc password"
