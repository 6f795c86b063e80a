package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/melbahja/goph"
	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/internal/prompt"
	"github.com/rackhand/rackhand/ops/fleet"
)

// maxConnections bounds the connections of one login. sshd hangs up after six keys, and may count each hang-up.
const maxConnections = 3

var (
	errRefused = errors.New("login refused")
	errTooMany = errors.New("too many keys")
)

// An attempt is one login, over as many connections as it takes to offer every key.
type attempt struct {
	*credentials
	host *Host
	// left are the identities that no host has refused yet.
	left    []identity
	offered int // of left, on this connection
	tried   []string
	signed  ssh.PublicKey
	// passwordSent keeps the password to one try, by either method, since each failure counts towards a lock-out.
	passwordSent, asked bool
	// stopped is why this side gave up, which says more than the refusal that follows.
	stopped error
}

func (h *Host) login(ctx context.Context) (*conn, error) {
	if h.node.Address == "" {
		return nil, errNoAddress
	}
	creds, err := h.credentials(ctx)
	if err != nil {
		return nil, h.settingsOf(err)
	}
	pins, err := h.pins()
	if err != nil {
		return nil, err
	}
	for _, agent := range creds.agents {
		release, err := agent.admit(ctx)
		if err != nil {
			return nil, h.interrupted(ctx)
		}
		defer release()
	}
	a := newAttempt(h, creds)
	for round := 1; ; round++ {
		c, err := h.handshake(ctx, pins, a.methods, func(key ssh.PublicKey) error { return h.verify(pins, key) })
		if err == nil {
			h.remember(a)
			return c, nil
		}
		tooMany := errors.Is(err, errTooMany)
		if !tooMany && !errors.Is(err, errRefused) && (a.stopped == nil || ctx.Err() != nil) {
			return nil, h.suggestConfig(err)
		}
		a.left = a.left[a.offered:]
		passwordLeft := a.password != nil && !a.passwordSent
		if passwordLeft && round == maxConnections-1 {
			a.left = a.left[:min(len(a.left), 4)] // it must get its turn
		}
		if !tooMany || round == maxConnections || len(a.left) == 0 && !passwordLeft {
			return nil, h.reject(h.suggestConfig(a.explain(tooMany && len(a.left) > 0)))
		}
	}
}

// newAttempt starts with what worked last time, so that the host sees no more failures than it must.
func newAttempt(h *Host, c *credentials) *attempt {
	a := &attempt{credentials: c, host: h, left: slices.Clone(c.identities)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := slices.IndexFunc(a.left, func(id identity) bool { return sameKey(id.public, h.worked) }); i > 0 {
		a.left = slices.Concat(a.left[i:i+1], a.left[:i], a.left[i+1:])
	}
	if h.byPassword {
		a.left = a.left[:min(len(a.left), 4)]
	}
	h.byPassword = false
	return a
}

func (h *Host) remember(a *attempt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.worked, h.byPassword = a.signed, a.signed == nil && a.passwordSent
}

func (a *attempt) explain(keysLeft bool) error {
	h, to := a.host, a.host.to()
	switch {
	case a.stopped != nil:
		return fmt.Errorf("SSH login of %q at %s: %w", to.User, to.address, a.stopped)
	case keysLeft:
		return h.settingsOf(fmt.Errorf("SSH at %s hung up after too many keys, before all had been offered; "+
			"name the right one in ssh.key, or as an IdentityFile in ~/.ssh/config", to.address))
	}
	return fmt.Errorf("SSH at %s rejected user %q (tried %s)%s; %s",
		to.address, to.User, cmp.Or(strings.Join(a.tried, ", "), "nothing that it takes"),
		a.whyUnusable(), h.afterRefusal())
}

func (a *attempt) try(source string) {
	if !slices.Contains(a.tried, source) {
		a.tried = append(a.tried, source)
	}
}

// methods are for one connection.
func (a *attempt) methods(clock *loginClock) goph.Auth {
	a.offered = 0
	var signers []ssh.Signer
	for i := range a.left {
		signers = append(signers, offer{a, i, clock})
	}
	methods := goph.Auth{ssh.PublicKeys(signers...)}
	if a.password != nil {
		methods = append(methods, ssh.PasswordCallback(func() (string, error) {
			return a.answer(clock, "Password:", false)
		}))
	}
	methods = append(methods,
		ssh.KeyboardInteractive(func(_, instruction string, questions []string, echoed []bool) ([]string, error) {
			answers := make([]string, len(questions))
			for i, question := range questions {
				var err error
				if answers[i], err = a.answer(clock, strings.TrimSpace(instruction+" "+question),
					echoed[i]); err != nil {
					return nil, err
				}
			}
			return answers, nil
		}))
	if a.password == nil && a.mayAsk() {
		methods = append(methods, ssh.PasswordCallback(func() (string, error) {
			if a.asked {
				return "", errRefused
			}
			return a.answer(clock, "Password:", false)
		}))
	}
	return methods
}

// mayAsk is only for a jump host. A rack of nodes would ask without end.
func (a *attempt) mayAsk() bool { return a.host.gate != nil && prompt.Possible() }

var (
	namesCode = lazy.Regexp(`(?i)code|token|otp|one.time|factor|duo|yubi|oath`)
	// passwordPrompt is how PAM and SSSD ask for the password, whatever the user and the host are called.
	passwordPrompt = lazy.Regexp(`(?i)^((\S+@\S+ |\S+'s )?password( for \S+)?|first factor):$`)
)

func asksForCode(question string) bool {
	return namesCode().MatchString(question) && !passwordPrompt().MatchString(question)
}

// sentCodes has the secrets that have been sent as a one-time code. None is sent twice.
var sentCodes sync.Map

// answer takes the inventory's password for the first question that it fits, and otherwise asks the operator.
func (a *attempt) answer(clock *loginClock, question string, echoed bool) (string, error) {
	code := echoed || asksForCode(question)
	usable := a.password != nil && !a.passwordSent && !echoed
	if usable && code {
		// With nobody to ask, the secret may be a command that makes the code.
		usable = !a.mayAsk() && a.host.gate != nil
		if usable {
			_, sent := sentCodes.LoadOrStore(a.host.to().address+" "+*a.password, true)
			usable = !sent
		}
	}
	question = fleet.Clean(question)
	switch {
	case usable:
		a.passwordSent = true
		a.try("the password")
		return *a.password, nil
	case !code && (a.passwordSent || !a.mayAsk()):
		return "", errRefused
	case a.host.gate == nil:
		a.stopped = fmt.Errorf("it asks %q, and rackhand answers such questions only for a jump host", question)
		return "", errRefused
	}
	a.asked = true
	a.try("what was typed")
	answer, err := offTheClock(clock, func() (string, error) {
		return prompt.Secret(fmt.Sprintf("(%s@%s) %s", fleet.Clean(a.host.to().User), a.host.to().Alias, question))
	})
	if err != nil {
		a.stopped = fmt.Errorf("it wants a second factor (%q), but %w. Run rackhand at a terminal, or on the jump host",
			question, err)
		return "", errRefused
	}
	return answer, nil
}

// An offer is one of the attempt's identities, as the library takes it.
type offer struct {
	*attempt
	index int
	clock *loginClock
}

// PublicKey is called as the key's turn comes.
func (o offer) PublicKey() ssh.PublicKey {
	o.offered = max(o.offered, o.index+1)
	o.try(o.left[o.index].source)
	return o.left[o.index].public
}

func (o offer) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	return o.SignWithAlgorithm(rand, data, "")
}

func (o offer) SignWithAlgorithm(_ io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	id := o.left[o.index]
	signature, err := offTheClock(o.clock, func() (*ssh.Signature, error) {
		return id.sign(o.clock.ctx, data, algorithm)
	})
	o.signed, o.stopped = id.public, err
	return signature, err
}
