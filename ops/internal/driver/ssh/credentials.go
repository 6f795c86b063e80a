package ssh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/internal/prompt"
)

// usualKeys are the files in ~/.ssh that ssh tries by default.
var usualKeys = []string{"id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk"}

// An identity is a key or a certificate that can be offered.
type identity struct {
	source string // for messages
	public ssh.PublicKey
	sign   signFunc
	// asks says that it needs the operator's passphrase.
	asks bool
}

// credentials are what a login may offer.
type credentials struct {
	identities []identity // the likeliest first
	own        int        // how many of those are ssh.key and its certificates
	password   *string
	// unusable says why keys that were named are not offered.
	unusable []string

	passphrase string
	agents     []*sharedAgent
	held       []identity // by the agents
}

// agentSockets are IdentityAgent's and the usual one, which inventories relied on before IdentityAgent was read.
// They are sorted, so that all logins queue for them in one order.
func (d *destination) agentSockets() []string {
	if d.follows && d.Agent == "" {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values([]string{d.Agent, os.Getenv("SSH_AUTH_SOCK")})))
}

func (c *credentials) askAgents(ctx context.Context, h *Host) {
	for _, socket := range h.to().agentSockets() {
		agent := agentAt(socket)
		c.agents = append(c.agents, agent)
		var held []identity
		for _, key := range agent.list(ctx, h.node.Timeouts.SSH) {
			held = append(held, identity{source: "the agent", public: key, sign: agent.signer(key)})
		}
		if socket == h.to().Agent {
			c.held = append(held, c.held...)
		} else {
			c.held = append(c.held, held...)
		}
	}
}

func (h *Host) credentials(ctx context.Context) (_ *credentials, err error) {
	login, to := h.node.SSH, h.to()
	if to.err != nil {
		return nil, to.err
	}
	c := &credentials{}
	if login.Password.IsSet() {
		password, err := login.Password.Resolve(ctx)
		if err != nil {
			return nil, fmt.Errorf("ssh.password: %w", err)
		}
		c.password = &password
	}
	if c.passphrase, err = login.Passphrase.Resolve(ctx); err != nil {
		return nil, fmt.Errorf("ssh.passphrase: %w", err)
	}
	c.askAgents(ctx, h)
	if err := c.gather(ctx, h); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, h.interrupted(ctx)
	}
	if len(c.identities) == 0 && c.password == nil && (h.gate == nil || !prompt.Possible()) {
		return nil, errors.New("nothing to log in with over SSH: no key in an agent or usable in ~/.ssh; set ssh.key or ssh.password" +
			c.whyUnusable())
	}
	return c, nil
}

// gather puts the inventory's key first, then those that OpenSSH's configuration names, the agent's,
// and the usual files.
func (c *credentials) gather(ctx context.Context, h *Host) error {
	to, own := h.to(), h.node.SSH.Key
	var certificates []ssh.PublicKey
	for _, path := range to.CertificateFiles {
		certificates = append(certificates, publicKeyIn(path))
	}
	if own != "" {
		if err := c.addFile(ctx, own, "key "+own, certificates); err != nil {
			return fmt.Errorf("SSH key %s: %w", own, err)
		}
	}
	c.own = len(c.identities)
	optional := func(path, name string) {
		if err := c.addFile(ctx, path, "key "+name, certificates); err != nil && !errors.Is(err, errNoSuchKey) {
			c.unusable = append(c.unusable, name+": "+err.Error())
		}
	}
	for _, path := range to.IdentityFiles {
		optional(path, path)
	}
	// These are offered even under IdentitiesOnly, which is there to keep them from coming first.
	for _, id := range c.held {
		c.add(id, certificates)
	}
	if home, err := os.UserHomeDir(); err == nil && own == "" {
		for _, name := range usualKeys {
			optional(filepath.Join(home, ".ssh", name), "~/.ssh/"+name)
		}
	}
	// Nobody is asked for a passphrase while another key may do.
	slices.SortStableFunc(c.identities[c.own:], func(a, b identity) int {
		return cmp.Compare(map[bool]int{true: 1}[a.asks], map[bool]int{true: 1}[b.asks])
	})
	return nil
}

var errNoSuchKey = errors.New("no such file or directory; fix ssh.key")

// addFile takes a private key, or any file that shows which of the agent's keys is meant.
func (c *credentials) addFile(ctx context.Context, path, source string, certificates []ssh.PublicKey) error {
	file, err := loadKeyFile(path)
	if errors.Is(err, os.ErrNotExist) {
		if file, err = loadKeyFile(path + ".pub"); err != nil {
			return errNoSuchKey
		}
	}
	if err != nil {
		return fmt.Errorf("%s; fix ssh.key", brief(err))
	}
	id, signer := identity{source: source, public: file.public}, file.signer
	if id.public == nil && file.locked {
		id.public = publicKeyIn(path + ".pub")
	}
	held := slices.IndexFunc(c.held, func(other identity) bool { return sameKey(other.public, id.public) })
	inAgent := held >= 0
	switch {
	case signer != nil:
	case file.locked && c.passphrase != "" && !inAgent:
		signer, err = file.unlock(c.passphrase)
	case inAgent:
		id.sign = c.held[held].sign
	case !file.locked:
		err = file.err
	case id.public == nil && len(c.held) > 0:
		return nil // it may be any of the agent's, which are all offered
	case !prompt.Possible():
		err = errors.New("it has a passphrase; set ssh.passphrase, or load it with ssh-add")
	case id.public != nil:
		id.sign, id.asks = signWith(file.asked), true
	case len(c.identities) == 0 && c.password == nil:
		clock := startClock(ctx, signTimeout)
		defer clock.stop()
		signer, err = offTheClock(clock, file.asked)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	if signer != nil {
		id.public, id.sign = signer.PublicKey(), signWith(func() (ssh.Signer, error) { return signer, nil })
	}
	c.add(id, append(slices.Clone(certificates), publicKeyIn(strings.TrimSuffix(path, ".pub")+"-cert.pub")))
	return nil
}

// add takes a key, after those of the certificates that are for it.
func (c *credentials) add(id identity, certificates []ssh.PublicKey) {
	key := id.public
	for _, public := range append(slices.Clone(certificates), key) {
		has := slices.ContainsFunc(c.identities, func(other identity) bool { return sameKey(other.public, public) })
		if !has && (sameKey(public, key) || sameKey(plain(public), key)) {
			id.public = public
			c.identities = append(c.identities, id)
		}
	}
}

func (c *credentials) whyUnusable() string {
	if len(c.unusable) == 0 {
		return ""
	}
	return ". Not offered: " + strings.Join(c.unusable, ". ")
}

func sameKey(a, b ssh.PublicKey) bool {
	return a != nil && b != nil && bytes.Equal(a.Marshal(), b.Marshal())
}
