package ssh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/inventory"
)

// UsePins makes the pool ask pinned for a node's host key before it reads known_hosts. That is how
// the key of an install reaches everyone who shares the store. Call it before any other method.
func (p *Pool) UsePins(pinned func(node string) string) { p.pinned = pinned }

// Installer returns the handle of the in-memory system that the node was booted into: root, at that
// address, with that host key and no other.
func (p *Pool) Installer(n *inventory.Node, address, hostKey string) *Host {
	inMemory := *n
	inMemory.Address = address
	inMemory.SSH.Sudo, inMemory.SSH.Password, inMemory.SSH.AcceptNew = false, inventory.Secret{}, false
	return p.host("installer of "+n.Name, &inMemory, hostKey, p.Host(n))
}

// ownPins returns the one key that the host must have, if rackhand gave it one.
func (h *keyChecker) ownPins() (pins, bool) {
	text := h.onlyKey
	if text == "" && h.pool.pinned != nil {
		text = h.pool.pinned(h.node.Name)
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	return pins{keys: []ssh.PublicKey{key}}, err == nil
}

// PublicKeys lists, as in authorized_keys, the keys that a new system must accept: that of ssh.key
// or, lacking one, all that a login would offer.
func (h *Host) PublicKeys(ctx context.Context) ([]string, error) {
	creds, err := h.credentials(ctx)
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, id := range creds.identities {
		if key := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(plain(id.public)))); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	switch own := h.node.SSH.Key; {
	case own != "" && creds.own == 0:
		return nil, fmt.Errorf("a new system needs the public half of ssh.key, which is locked; "+
			"write it with: ssh-keygen -y -f %s >%[1]s.pub", own)
	case len(keys) == 0:
		return nil,
			errors.New("a new system takes only SSH keys, and there is none; set ssh.key, or load one with ssh-add")
	case own != "":
		return keys[:1], nil
	}
	return keys, nil
}
