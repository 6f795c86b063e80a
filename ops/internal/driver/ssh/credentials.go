package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// credentials are what one login may offer.
type credentials struct {
	signers  []ssh.Signer
	password *string
	sources  []string
	agent    net.Conn
}

func (h *Host) credentials(ctx context.Context) (*credentials, error) {
	login, c := h.node.SSH, &credentials{}
	if login.Password.IsSet() {
		password, err := login.Password.Resolve(ctx)
		if err != nil {
			return nil, fmt.Errorf("ssh.password: %w", err)
		}
		c.password = &password
	}
	var passphrase string
	if login.Passphrase.IsSet() {
		var err error
		if passphrase, err = login.Passphrase.Resolve(ctx); err != nil {
			return nil, fmt.Errorf("ssh.passphrase: %w", err)
		}
	}
	held := c.askAgent(ctx, h.node.Timeouts.SSH)
	if login.Key != "" {
		signer, err := h.pool.signer(login.Key, passphrase, held)
		if err != nil {
			c.close()
			return nil, fmt.Errorf("SSH key %s: %w", login.Key, err)
		}
		c.add("key "+login.Key, signer)
	}
	chosen := login.Key != ""
	if !chosen && h.gate != nil && len(h.gate.Identities) > 0 {
		chosen = true
		h.addIdentities(c, passphrase, held)
	}
	c.add("the agent", held...)
	if home, err := os.UserHomeDir(); err == nil && !chosen {
		for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
			if signer, err := h.pool.signer(filepath.Join(home, ".ssh", name), passphrase, nil); err == nil {
				c.add("key ~/.ssh/"+name, signer)
			}
		}
	}
	if c.password != nil {
		// sshd hangs up after six failures, and the password must get its turn.
		c.signers = c.signers[:min(len(c.signers), 4)]
		c.sources = append(c.sources, "the password")
	}
	if len(c.sources) == 0 {
		c.close()
		return nil, errors.New(
			"nothing to log in with over SSH: no key in an agent or usable in ~/.ssh; set ssh.key or ssh.password")
	}
	return c, nil
}

// askAgent returns the agent's keys. An agent that is gone counts as none, as it does for ssh.
func (c *credentials) askAgent(ctx context.Context, timeout time.Duration) []ssh.Signer {
	path := os.Getenv("SSH_AUTH_SOCK")
	if path == "" {
		return nil
	}
	socket, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil
	}
	c.agent = socket
	defer context.AfterFunc(ctx, c.close)()
	_ = socket.SetDeadline(time.Now().Add(timeout))
	signers, _ := agent.NewClient(socket).Signers()
	return signers
}

func (c *credentials) add(source string, signers ...ssh.Signer) {
	before := len(c.signers)
	for _, signer := range signers {
		if holder(c.signers, signer.PublicKey()) == nil {
			c.signers = append(c.signers, signer)
		}
	}
	if len(c.signers) > before {
		c.sources = append(c.sources, source)
	}
}

func (c *credentials) close() {
	if c.agent != nil {
		c.agent.Close()
	}
}

func (c *credentials) String() string { return strings.Join(c.sources, ", ") }

// methods offers the password only once, by either route, since each failure counts towards a lock-out.
func (c *credentials) methods() []ssh.AuthMethod {
	methods := []ssh.AuthMethod{ssh.PublicKeys(c.signers...)}
	if c.password == nil {
		return methods
	}
	spent := false
	password := func() (string, error) {
		if spent {
			return "", errRefused
		}
		spent = true
		return *c.password, nil
	}
	return append(methods, ssh.PasswordCallback(password),
		ssh.KeyboardInteractive(func(_, _ string, questions []string, echoed []bool) ([]string, error) {
			if len(questions) == 0 {
				return nil, nil
			}
			if len(questions) > 1 || echoed[0] {
				return nil, errRefused
			}
			answer, err := password()
			return []string{answer}, err
		}))
}

// keyFile is a private key. Unlocking is slow by design, so its outcome is kept.
type keyFile struct {
	pem    []byte
	signer ssh.Signer
	err    error

	mu       sync.Mutex
	unlocked map[string]func() (ssh.Signer, error) // by passphrase
}

func (p *Pool) signer(path, passphrase string, held []ssh.Signer) (ssh.Signer, error) {
	key, err := p.keys.load(path, func(pem []byte) *keyFile {
		signer, err := ssh.ParsePrivateKey(pem)
		return &keyFile{pem: pem, signer: signer, err: err, unlocked: map[string]func() (ssh.Signer, error){}}
	})
	if err != nil {
		return nil, fmt.Errorf("%s; fix ssh.key", brief(err))
	}
	locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](key.err)
	switch {
	case key.err == nil:
		return key.signer, nil
	case !isLocked:
		return nil, fmt.Errorf("not a usable private key (%w); fix ssh.key", key.err)
	case passphrase != "":
		return key.unlock(passphrase)
	}
	if signer := holder(held, locked.PublicKey); signer != nil {
		return signer, nil
	}
	return nil, errors.New("it has a passphrase; set ssh.passphrase, or load it with ssh-add")
}

func (k *keyFile) unlock(passphrase string) (ssh.Signer, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.unlocked[passphrase] == nil {
		k.unlocked[passphrase] = sync.OnceValues(func() (ssh.Signer, error) {
			signer, err := ssh.ParsePrivateKeyWithPassphrase(k.pem, []byte(passphrase))
			if err != nil {
				return nil, fmt.Errorf("the passphrase does not unlock it (%w); fix ssh.passphrase", err)
			}
			return signer, nil
		})
	}
	return k.unlocked[passphrase]()
}

func holder(signers []ssh.Signer, key ssh.PublicKey) ssh.Signer {
	if i := slices.IndexFunc(signers, func(s ssh.Signer) bool { return sameKey(s.PublicKey(), key) }); i >= 0 {
		return signers[i]
	}
	return nil
}

func sameKey(a, b ssh.PublicKey) bool {
	return a != nil && b != nil && bytes.Equal(a.Marshal(), b.Marshal())
}
