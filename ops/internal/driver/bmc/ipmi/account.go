package ipmi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

var (
	sessionInfo  = command{netFn: netApp, code: 0x3D, purpose: "describe the session", privileged: true}
	userName     = command{netFn: netApp, code: 0x46, purpose: "name a user", privileged: true}
	setPassword  = command{netFn: netApp, code: 0x47, purpose: "set the password", privileged: true}
	testPassword = command{netFn: netApp, code: 0x47, purpose: "test the password", privileged: true}
)

const (
	operationSet, operationTest = 2, 3
	longPasswordFlag            = 0x80
	lastUserID                  = 0x3F
)

// account is a session of its own, so that nothing else comes to use the previous password.
type account struct {
	*controller
	passwords map[bmc.Password]string
	userID    byte // 0 until it is found
}

// OpenAccount needs no guess. A BMC proves that it holds the password before we do, so its one answer shows
// which of ours to go on with, and no login fails.
func (c *controller) OpenAccount(ctx context.Context, _ bmc.Password) (bmc.Account, error) {
	next, err := c.password(ctx)
	if err != nil {
		return nil, err
	}
	previous, err := c.config.PreviousPassword.Resolve(ctx)
	if err != nil {
		return nil, fmt.Errorf("BMC %s: no previous password: %w", c.name, err)
	}
	if c.config.Privilege == "operator" {
		return nil, fault.Errorf(fault.Permanent,
			"BMC %s: IPMI lets only an administrator set a password, and bmc.privilege is operator", c.name)
	}
	a := &account{
		controller: newController(c.open, c.port, c.node),
		passwords:  map[bmc.Password]string{bmc.NewPassword: next, bmc.PreviousPassword: previous},
	}
	a.hint.probe = c.hint.probe
	a.otherPasswords = [][]byte{[]byte(previous), []byte(next[:min(len(next), cutPassword)])}
	c.logOut(ctx) // some BMCs have room for only one session
	err = a.call(ctx, func(ctx context.Context) error { return a.ensureSession(ctx, true) })
	if err == nil {
		return a, nil
	}
	a.Close()
	if a.guard.check() != nil {
		err = fault.As(fault.Rejected, err) // the BMC may have counted it
	}
	return nil, err
}

func (a *account) Password() bmc.Password {
	switch string(a.accepted) {
	case a.passwords[bmc.NewPassword]:
		return bmc.NewPassword
	case a.passwords[bmc.PreviousPassword]:
		return bmc.PreviousPassword
	}
	return bmc.CutPassword
}

func (*account) MustChange() bool { return false }

func (a *account) Check(ctx context.Context) error {
	next := a.passwords[bmc.NewPassword]
	if strings.Contains(next, "\x00") {
		return fault.Errorf(fault.Permanent, "BMC %s: IPMI allows no zero byte in a password. Fix %s",
			a.name, a.passwordSource())
	}
	return a.call(ctx, func(ctx context.Context) error {
		if err := a.findUser(ctx); err != nil || len(next) <= cutPassword {
			return err
		}
		// Only the request's form is on trial. A BMC that knows the long one says yes, or that it holds a short one.
		_, err := a.do(ctx, testPassword, a.request(operationTest, a.accepted, maxPassword)...)
		if code, _ := errors.AsType[completion](err); code == codeBadLength || code == codeTooLong {
			return fault.Errorf(fault.Permanent, "BMC %s takes passwords of at most %d bytes. Fix %s",
				a.name, cutPassword, a.passwordSource())
		}
		if refused(err) {
			return nil
		}
		return err
	})
}

// findUser asks whose the session is, and else goes through the users. Either way the name must match.
func (a *account) findUser(ctx context.Context) error {
	if a.userID != 0 {
		return nil
	}
	var ids []byte
	info, err := a.do(ctx, sessionInfo, 0)
	if err != nil && !refused(err) {
		return err
	}
	if len(info) > 3 && info[3]&lastUserID != 0 {
		ids = append(ids, info[3]&lastUserID)
	}
	for id := range byte(lastUserID) {
		ids = append(ids, id+1)
	}
	for _, id := range ids {
		name, err := a.do(ctx, userName, id)
		if err != nil && !refused(err) {
			return err
		}
		if name, _, _ = bytes.Cut(name, []byte{0}); err == nil && string(name) == a.config.User {
			a.userID = id
			return nil
		}
	}
	return fault.Errorf(fault.Permanent, "BMC %s doesn't list user %q, so its password can't be set",
		a.name, a.config.User)
}

// request is the data of Set User Password, for a field of 16 or 20 bytes.
func (a *account) request(operation byte, password []byte, size int) []byte {
	data := make([]byte, 2+size)
	data[0], data[1] = a.userID, operation
	if size == maxPassword {
		data[0] |= longPasswordFlag
	}
	copy(data[2:], password)
	return data
}

func (a *account) Set(ctx context.Context, to bmc.Password) error {
	password, size := []byte(a.passwords[to]), cutPassword
	if len(password) > cutPassword {
		size = maxPassword
	}
	return a.call(ctx, func(ctx context.Context) error {
		if err := a.findUser(ctx); err != nil {
			return err
		}
		_, err := a.do(ctx, setPassword, a.request(operationSet, password, size)...)
		return err
	})
}

func (a *account) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	a.logOut(ctx)
}
