package ipmi

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	privilegeOperator      = 3
	privilegeAdministrator = 4

	maxUser, maxPassword = 16, 20
	cutPassword          = 16

	// maxStale bounds fresh starts within one call, in case the BMC counts each as a failed login.
	maxStale = 3

	firstBackOff, longestBackOff = 30 * time.Second, 15 * time.Minute
)

// logIn makes c.session.
func (c *controller) logIn(ctx context.Context) error {
	start, err := c.prepare(ctx)
	if err != nil {
		return err
	}
	if err := c.gate.Check(ctx); err != nil {
		return err
	}
	defer c.lookForRedfish(ctx)()
	suites := slices.Clone(c.suites)
	for waits, stale, doubted := 0, 0, 1; ; {
		h := start
		err := h.open(ctx, suites)
		opened := err == nil
		if opened {
			c.session, err = h.authenticate(ctx)
		}
		refusal, refused := errors.AsType[status](err)
		if opened || refused {
			c.hint.answered.Store(true)
		}
		switch {
		case err == nil:
			if h.suite != c.suites[0] {
				slices.Reverse(c.suites)
			}
			c.guard.reset()
			c.gate.Accepted()
			c.accepted = h.password
			return nil
		case errors.Is(err, errStale):
			stale++
			if stale == maxStale {
				return c.guard.backOff(fault.Errorf(fault.Transient, "BMC %s broke off %d logins in a row",
					c.name, stale))
			}
		case !refused:
			return c.unanswered(&h, err)
		case refusal.full():
			c.closeSpareSession()
			waits++
			if !pause(ctx, waits) {
				return fault.Errorf(fault.Transient,
					"BMC %s can't take a login now: %w. Other tools may be holding its sessions", c.name, refusal)
			}
		case h.shared && !refusal.aboutRole() && doubted < maxStale:
			doubted++ // the password is right, so the BMC may have drawn again unheard
		case opened && !refusal.aboutSuite():
			return c.guard.block(c.rejection(refusal, len(h.password)))
		case len(suites) > 1:
			suites = slices.DeleteFunc(suites, func(s *suite) bool { return s == h.suite })
		default:
			return c.noSuite(refusal)
		}
	}
}

// prepare gathers what a handshake needs.
func (c *controller) prepare(ctx context.Context) (handshake, error) {
	if len(c.config.User) > maxUser {
		return handshake{}, fault.Errorf(fault.Permanent, "BMC %s: user %q is longer than IPMI's %d bytes",
			c.name, c.config.User, maxUser)
	}
	password, err := c.password(ctx)
	if err != nil {
		return handshake{}, err
	}
	if len(password) > maxPassword {
		return handshake{}, fault.Errorf(fault.Permanent, "BMC %s: the password is longer than IPMI's %d bytes. Fix %s",
			c.name, maxPassword, c.passwordSource())
	}
	kg, err := c.bmcKey(ctx)
	if err != nil {
		return handshake{}, err
	}
	socket, err := c.port.open(ctx)
	if err != nil {
		// A jump host may have said what kind of fault this is. It is the same for every BMC, so none is named.
		return handshake{}, fmt.Errorf("its BMC can't be reached: %w", err)
	}
	addr, err := resolve(ctx, c.port.dialer, c.host, c.udpPort)
	if err != nil {
		return handshake{}, c.unreachable(err)
	}
	transport := newTransport(socket, addr, c.timeout)
	return handshake{
		transport: transport, user: c.config.User, password: []byte(password), kg: kg, privilege: c.privilege(),
		others: c.otherPasswords,
	}, nil
}

func (c *controller) password(ctx context.Context) (string, error) {
	password, err := c.config.Password.Resolve(ctx)
	if err != nil {
		return "", fmt.Errorf("BMC %s: no password: %w", c.name, err)
	}
	return password, nil
}

// bmcKey returns Kg, which is empty for most BMCs. It is text or, as FreeIPMI takes it, 0x and hex digits.
func (c *controller) bmcKey(ctx context.Context) ([]byte, error) {
	text, err := c.config.Kg.Resolve(ctx)
	if err != nil {
		return nil, fmt.Errorf("BMC %s: no bmc.kg: %w", c.name, err)
	}
	key := []byte(text)
	if digits, isHex := strings.CutPrefix(text, "0x"); isHex {
		key, err = hex.DecodeString(digits)
	}
	if err != nil || len(key) > maxPassword {
		return nil, fault.Errorf(fault.Permanent, "BMC %s: bmc.kg must be at most %d bytes, as text or as 0x and hex digits. Fix %s",
			c.name, maxPassword, c.config.Kg.Source())
	}
	return key, nil
}

func (c *controller) privilege() byte {
	if c.config.Privilege == "operator" {
		return privilegeOperator
	}
	return privilegeAdministrator
}

func (c *controller) passwordSource() string {
	if !c.config.Password.IsSet() {
		return "bmc.password, which is not set"
	}
	return c.config.Password.Source()
}

func (c *controller) rejection(refusal status, passwordSize int) error {
	fix := c.passwordSource()
	switch {
	case refusal.aboutRole():
		fix = fmt.Sprintf("bmc.privilege or the user's rights: %v", refusal)
	case refusal != statusBadProof:
		fix = fmt.Sprintf("bmc.user or %s: %v", fix, refusal)
	case c.otherPasswords != nil:
		return fault.Errorf(fault.Rejected, "BMC %s rejected user %q with both passwords. Fix %s or %s",
			c.name, c.config.User, c.config.PreviousPassword.Source(), fix)
	case c.config.PreviousPassword.IsSet():
		fix += bmc.ChangeHint
	case passwordSize > cutPassword:
		fix += fmt.Sprintf(", or try its first %d bytes: some tools set no more", cutPassword)
	}
	return fault.Errorf(fault.Rejected, "BMC %s rejected user %q; polling stopped. Fix %s", c.name, c.config.User, fix)
}

func (c *controller) noSuite(refusal status) error {
	switch {
	case refusal.aboutRole():
		return c.guard.block(c.rejection(refusal, 0))
	case len(c.suites) == 1:
		return fault.Errorf(fault.Permanent, "BMC %s refused cipher suite %d: %w. Fix bmc.cipher, or leave it out",
			c.name, c.suites[0].id, refusal)
	}
	return fault.Errorf(fault.Permanent, "BMC %s refused cipher suites 17 and 3: %w. Enable one of them on the BMC",
		c.name, refusal)
}

// unanswered explains a handshake that ran out of time.
func (c *controller) unanswered(h *handshake, err error) error {
	switch {
	case h.unanswered < 2 || !errors.Is(err, errTimeout) && !errors.Is(err, context.DeadlineExceeded):
		return c.unreachable(err)
	case h.otherKey:
		return c.guard.backOff(fault.Errorf(fault.Permanent,
			"BMC %s took the password but derived other session keys. Set bmc.kg to its BMC key (Kg), or leave that out if it has none",
			c.name))
	}
	return c.guard.backOff(bmc.SilentLogin{Err: fault.Errorf(fault.Transient,
		"BMC %s fell silent during the login of user %q; the cause is unknown, so polling is slowed. Some BMCs refuse a login this way: check bmc.user and %s",
		c.name, c.config.User, c.passwordSource())})
}
