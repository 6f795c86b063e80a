package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	rootPath     = "/redfish/v1/"
	systemsPath  = "/redfish/v1/Systems"
	sessionsPath = "/redfish/v1/SessionService/Sessions"

	firstBackOff, longestBackOff = 30 * time.Second, 15 * time.Minute
)

// login is a session or, with no token, a password for HTTP's basic scheme.
type login struct {
	token, path string
	password    string
	proven      bool // a request has succeeded with it
	// demand is the answer in which the BMC demanded a new password, if it has.
	demand *reply
}

// loginGuard stops all traffic to a BMC after a failed login, because more attempts might lock the account.
type loginGuard struct {
	reason error
	until  time.Time // zero: until ResetAuth
	length time.Duration
}

func (p *loginGuard) active() bool {
	return p.reason != nil && (p.until.IsZero() || time.Now().Before(p.until))
}

// ResetAuth allows one more login after a rejection, and ends any back-off.
func (c *client) ResetAuth() { c.rearmed.Store(true) }

// send waits for the service to be free, logs in if needed, and sends the request. Of the BMC's answers, only a refused
// login is returned as an error.
func (c *client) send(ctx context.Context, r request) (*reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.open, func() { cancel(errClosed) })()
	password, err := c.password.Resolve(ctx)
	if err != nil {
		return nil, fmt.Errorf("BMC %s: no password: %w", c.name, err)
	}
	asked := time.Now()
	select {
	case c.requestLock <- struct{}{}:
		defer func() { <-c.requestLock }()
	case <-ctx.Done():
		return nil, c.unreachable(context.Cause(ctx))
	}
	if changed := c.pause.reason != nil && c.gate.Changed(ctx); c.rearmed.Swap(false) || changed {
		c.pause = loginGuard{}
	}
	switch {
	case c.open.Err() != nil:
		return nil, c.unreachable(errClosed)
	case c.pause.active():
		return nil, c.pause.reason
	case c.silentAt.After(asked):
		return nil, c.lastNoAnswer
	}
	for {
		fresh := c.login == nil
		if fresh || c.login.token == "" { // with no session, every request is a login
			if err := c.gate.Check(ctx); err != nil {
				return nil, err
			}
		}
		if fresh {
			if err := c.logIn(ctx, password); err != nil {
				return nil, err
			}
		}
		// With no session, the first request is the login.
		basic := c.login.token == ""
		trying := basic && !c.login.proven
		answer, err := c.exchange(ctx, c.limits(), r)
		switch {
		case trying && errors.As(err, new(unconfirmed)) && ctx.Err() == nil && r.method == http.MethodGet:
			return nil, c.backOff("fell silent")
		case err != nil:
			return nil, err
		case !answer.ok() && answer.hasMessageID(changeRequired):
			c.gate.Accepted()
			c.login.demand = answer
			return answer, nil
		case answer.is(http.StatusUnauthorized) && (fresh || basic), answer.is(http.StatusForbidden) && trying:
			c.endSession(ctx)
			return nil, c.reject(answer)
		case answer.ok():
			c.gate.Accepted()
			c.pause, c.login.proven = loginGuard{}, true
			return answer, nil
		case !answer.is(http.StatusUnauthorized):
			return answer, nil
		}
		c.login = nil
		if r.once {
			return nil, fault.Errorf(fault.Transient, "BMC %s ended the session, and didn't take the command", c.name)
		}
	}
}

// logIn sets c.login. Its errors are never unconfirmed, as the request that needs it is yet to be sent.
func (c *client) logIn(ctx context.Context, password string) error {
	sessions, err := c.readRoot(ctx)
	if err != nil {
		return err
	}
	if sessions == "" {
		c.login = &login{password: password}
		return nil
	}
	body, _ := json.Marshal(map[string]string{"UserName": c.user, "Password": password}) // strings always encode
	answer, err := c.exchange(ctx, c.limits(), request{method: http.MethodPost, path: sessions, body: body})
	lost, isLost := errors.AsType[unconfirmed](err)
	switch {
	case isLost && ctx.Err() != nil:
		return lost.error
	case isLost:
		return c.backOff("fell silent")
	case err != nil:
		return err
	case answer.ok() && answer.header.Get("X-Auth-Token") != "":
		var session link
		_ = decode(answer.body, &session) // the header is enough
		c.login = &login{
			token: answer.header.Get("X-Auth-Token"), path: cmp.Or(answer.header.Get("Location"), session.Path),
		}
		c.gate.Accepted()
		if answer.hasMessageID(changeRequired) {
			c.login.demand = answer
		}
	case answer.ok(), answer.absent(), answer.hasMessageID("SessionLimitExceeded", "CreateLimitReachedForResource"),
		answer.hasMessageID(changeRequired):
		c.login = &login{password: password}
	case answer.busy():
		return c.refused("log in", answer)
	case answer.status/100 == 4: // not all say 401
		return c.reject(answer)
	default:
		return c.backOff("answered " + answer.Error())
	}
	return nil
}

// readRoot returns where sessions are made, or "" if the BMC has none.
func (c *client) readRoot(ctx context.Context) (sessions string, _ error) {
	answer, err := c.exchange(ctx, c.limits(), request{method: http.MethodGet, path: rootPath})
	if lost, ok := errors.AsType[unconfirmed](err); ok {
		return "", lost.error
	}
	var root struct {
		Links                     struct{ Sessions link }
		ProtocolFeaturesSupported struct{ ExpandQuery struct{ NoLinks bool } }
	}
	switch {
	case err != nil:
		return "", err
	case answer.is(http.StatusUnauthorized, http.StatusForbidden), answer.busy():
		return sessionsPath, nil // the root should be open to all, but isn't everywhere
	case answer.absent(), answer.ok() && decode(answer.body, &root) != nil:
		return "", fault.Errorf(fault.Permanent,
			"BMC %s has no Redfish service at %s. Check bmc.address, and that Redfish is on", c.name, rootPath)
	case !answer.ok():
		return "", c.refused("describe its service", answer)
	}
	c.expands.Store(root.ProtocolFeaturesSupported.ExpandQuery.NoLinks)
	return root.Links.Sessions.Path, nil
}

func (c *client) passwordSource() string {
	if c.password.IsSet() {
		return c.password.Source()
	}
	return "bmc.password, which is not set"
}

func (c *client) reject(answer *reply) error {
	how := ""
	if answer.status != http.StatusUnauthorized {
		how = " with " + answer.Error()
	}
	fix := c.passwordSource()
	if c.previous.IsSet() {
		fix += bmc.ChangeHint
	}
	c.pause = loginGuard{
		reason: fault.Errorf(fault.Rejected, "BMC %s rejected user %q%s; polling stopped. Fix bmc.user or %s",
			c.name, c.user, how, fix),
	}
	return c.pause.reason
}

func (c *client) backOff(what string) error {
	length := min(max(2*c.pause.length, firstBackOff), longestBackOff)
	c.pause = loginGuard{until: time.Now().Add(length), length: length, reason: fault.Errorf(fault.Transient,
		"BMC %s %s during the login of user %q; the cause is unknown, so polling is slowed. Check timeouts.bmc, bmc.user and %s",
		c.name, what, c.user, c.passwordSource())}
	return c.pause.reason
}

// endSession gives the session back. If that fails, it lapses by itself.
func (s *service) endSession(ctx context.Context) {
	if s.login != nil && s.login.path != "" {
		_, _ = s.exchange(ctx, limits{closeTimeout, closeTimeout}, request{method: http.MethodDelete, path: s.login.path})
	}
	s.login = nil
}

func (s *service) logOut(ctx context.Context) {
	s.requestLock <- struct{}{} // whoever has it has been cancelled
	defer func() { <-s.requestLock }()
	s.endSession(ctx)
	if s.client != nil {
		s.client.CloseIdleConnections()
	}
}
