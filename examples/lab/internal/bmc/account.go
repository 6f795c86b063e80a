package bmc

import (
	"bytes"
	"context"
	"crypto/sha256"

	ipmi "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/types"
)

const (
	shortPassword                       = 16
	operationSet, longPasswordFlag byte = 2, 0x80
)

// loadPassword gives go-ipmi's server the account's password, which Redfish may have changed, as the faults leave it.
func (b *BMC) loadPassword() {
	password := []byte(b.config.Account.State().Password)
	if b.has(faultShortPassword) {
		password = password[:min(len(password), shortPassword)]
	}
	if b.has(faultPassword) || b.lockedOut() || len(password) > ipmi.MaxPasswordLen {
		sum := sha256.Sum256(password)
		password = sum[:ipmi.MaxPasswordLen]
	}
	_ = b.core.Users.Update(userSlot, func(u *ipmi.User) error { // the slot was filled at the start
		u.SetPassword(password)
		return nil
	})
}

func (b *BMC) lockedOut() bool {
	return b.has(faultLockOut) && b.config.Account.State().TooManyFailures()
}

// withAccount passes a new password on to the account, and brings the faults that concern it.
func (b *BMC) withAccount(next handlers.Handler) handlers.Handler {
	return handlers.HandlerFunc(func(
		ctx context.Context, h *handlers.HandlerContext, request []byte,
	) ([]byte, types.CompletionCode, error) {
		if h.Command != types.CommandSetUserPassword || len(request) < 2 || request[0]&0x3F != userSlot {
			return next.Handle(ctx, h, request)
		}
		sets := request[1]&0x03 == operationSet
		switch {
		case request[0]&longPasswordFlag != 0 && b.has(faultNoLongPassword):
			return nil, types.CodeRequestDataLengthInvalid, nil
		case sets && b.has(faultPasswordRefused):
			return nil, types.CodeRequestDataFieldInvalid, nil
		}
		reply, code, err := next.Handle(ctx, h, request)
		if sets && code == types.CodeOK && !b.has(faultPasswordDropped) {
			b.config.Account.SetPassword(string(bytes.TrimRight(request[2:], "\x00")))
		}
		return reply, code, err
	})
}
