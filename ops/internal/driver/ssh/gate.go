package ssh

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/sshconfig"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
)

// Gate is a jump host. It is logged in to as a node is, but its connection is the caller's to keep.
type Gate struct {
	sshconfig.Host
	// SSH has the inventory's key, secrets and host key settings.
	SSH       inventory.SSH
	Timeout   time.Duration // for the login
	KeepAlive time.Duration
}

func (g Gate) host(d dial.Dialer) *Host {
	h := NewPool(d).Host(&inventory.Node{Address: g.Alias, SSH: g.SSH, Timeouts: inventory.Timeouts{SSH: g.Timeout}})
	h.gate = &g
	return h
}

// Open logs in through d. The client closes itself when the host falls silent.
func (g Gate) Open(ctx context.Context, d dial.Dialer) (*ssh.Client, error) {
	h := g.host(d)
	c, err := h.login(ctx)
	if err != nil {
		return nil, err
	}
	if err := h.Pin(); err != nil {
		c.Close()
		return nil, err
	}
	go c.keepAlive(g.KeepAlive)
	return c.Client.Client, nil
}

// Trust pins the host's key if it has that fingerprint, and reports whether it has.
func (g Gate) Trust(ctx context.Context, d dial.Dialer, fingerprint string) (bool, error) {
	h := g.host(d)
	key, err := h.Scan(ctx)
	if err != nil || key.Fingerprint != fingerprint {
		return false, err
	}
	if !key.Known {
		err = h.Trust(key.Key)
	}
	return true, err
}

// trustCommand pins the key with that fingerprint.
func (h *endpoint) trustCommand(fingerprint string) string {
	if h.gate != nil {
		return "rackhand trust-jump " + fingerprint
	}
	return "rackhand trust " + h.node.Name
}

// afterRefusal is what to do about a refused login.
func (h *endpoint) afterRefusal() string {
	if h.gate != nil {
		return "fix the login under jump, or in ~/.ssh/config"
	}
	return "fix the login, then: rackhand retry " + h.node.Name
}

// settingsOf makes an error about credentials name the keys of the inventory that this host has.
func (h *endpoint) settingsOf(err error) error {
	if h.gate == nil {
		return err
	}
	return errors.New(strings.NewReplacer("ssh.key", "jump.key", "ssh.pass", "jump.pass").Replace(err.Error()))
}
