package ssh

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/melbahja/goph"

	"github.com/gofrs/flock"
	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/internal/newfile"
	"github.com/rackhand/rackhand/ops/internal/process"
)

// HostKey is the key that a host showed.
type HostKey struct {
	Key         string // as in authorized_keys
	Fingerprint string
	Known       bool // known_hosts vouches for it
	Changed     bool // the host was known by another
}

// A keyChecker decides whether a server's key is the right one, and pins it.
type keyChecker struct {
	*endpoint

	mu       sync.Mutex
	accepted ssh.PublicKey // taken under accept-new, and not yet pinned
}

func (h *keyChecker) pins() (pins, error) {
	if own, ok := h.ownPins(); ok {
		return own, nil
	}
	to := h.to()
	p, err := h.lookUp(to.knownNames())
	if p.empty() && to.Port != 22 {
		// As ssh does, take the key of the host's usual port. Another one is no change.
		usual, _ := h.lookUp([]string{to.HostName})
		p.also, p.authorities, p.revoked = append(usual.keys, usual.also...), usual.authorities,
			append(p.revoked, usual.revoked...)
	}
	p.principals = []string{to.HostName, to.HostKeyAlias}
	return p, err
}

// lookUp takes the first of the names that the known_hosts files have. Only the file that keys are pinned in
// must be readable.
func (h *keyChecker) lookUp(names []string) (all pins, _ error) {
	to := h.to()
	for _, name := range names {
		settled := len(all.keys) > 0
		for i, path := range append([]string{to.pinFile}, to.otherFiles...) {
			file, err := h.pool.known.load(path, parseKnownHosts)
			if err != nil && i == 0 && !errors.Is(err, fs.ErrNotExist) {
				return all, fmt.Errorf("read known hosts: %w", err)
			}
			if err != nil {
				continue
			}
			p := file.lookup(name)
			all.revoked = append(all.revoked, p.revoked...)
			if settled {
				continue
			}
			all.authorities = append(all.authorities, p.authorities...)
			if i > 0 && to.ownFile {
				all.also = append(all.also, p.keys...)
			} else {
				all.keys = append(all.keys, p.keys...)
			}
			// To ssh, a key in any of its files will do. Otherwise no other file overrules a pin.
			settled = i == 0 && len(p.keys) > 0 && (to.ownFile || !to.follows)
		}
	}
	if len(all.keys) > 0 {
		all.also = nil
	}
	return all, nil
}

func (h *keyChecker) verify(p pins, key ssh.PublicKey) error {
	if err := h.checkRevoked(p, key); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	fingerprint := ssh.FingerprintSHA256(plain(key))
	switch {
	// Under accept-new, a key that only "also" has is pinned too, or the next one would pass for new.
	case p.accepts(key) && (!h.node.SSH.AcceptNew || !among(p.also, plain(key))):
		h.accepted = nil
		return nil
	case h.onlyKey != "": // no other key can be trusted in its place
		return fmt.Errorf("another system than the in-memory one answers at %s, with the host key %s",
			h.to().address, fingerprint)
	case len(p.keys) > 0, h.accepted != nil && !sameKey(h.accepted, plain(key)):
		return fmt.Errorf("host key of %s has changed to %s; if you know why, check it, then: %s",
			h.to().address, fingerprint, h.trustCommand(fingerprint))
	case !h.node.SSH.AcceptNew:
		return fmt.Errorf("unknown host key %s at %s; check it, then: %s", fingerprint,
			h.to().address, h.trustCommand(fingerprint))
	}
	h.accepted = plain(key)
	return nil
}

// Scan fetches the host's key without logging in.
func (h *Host) Scan(ctx context.Context) (HostKey, error) {
	p, err := h.pins()
	if err != nil {
		return HostKey{}, err
	}
	var shown ssh.PublicKey
	seen := errors.New("seen")
	if _, err := h.handshake(ctx, p, func(*loginClock) goph.Auth { return nil }, func(key ssh.PublicKey) error {
		shown = key
		return seen
	}); !errors.Is(err, seen) {
		return HostKey{}, h.suggestConfig(err)
	}
	if err := h.checkRevoked(p, shown); err != nil {
		return HostKey{}, err
	}
	return h.describeKey(p, shown), nil
}

func (h *keyChecker) describeKey(p pins, shown ssh.PublicKey) HostKey {
	known, key := p.accepts(shown), plain(shown)
	h.mu.Lock()
	defer h.mu.Unlock()
	return HostKey{
		Key:         strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))),
		Fingerprint: ssh.FingerprintSHA256(key),
		Known:       known,
		Changed:     !known && (len(p.keys) > 0 || h.accepted != nil && !sameKey(h.accepted, key)),
	}
}

// Pin writes down the key that accept-new took, if there is one.
func (h *keyChecker) Pin() error {
	h.mu.Lock()
	key := h.accepted
	h.mu.Unlock()
	if key == nil || h.to().pinFile == os.DevNull {
		return nil
	}
	err := editFile(h.to().pinFile, func(file string) (string, error) {
		p := parseKnownHosts([]byte(file)).lookup(h.to().knownNames()[0])
		if len(p.keys) > 0 { // someone else was first
			return file, h.verify(p, key)
		}
		return withKey(file, h.to().knownNames()[0], key), nil
	})
	if err != nil {
		return fmt.Errorf("pin the host key: %w", err)
	}
	h.forgetAccepted()
	return nil
}

// Trust pins key, given as in authorized_keys, in place of the host's other keys.
func (h *keyChecker) Trust(key string) error {
	if h.node.Address == "" {
		return errNoAddress
	}
	parsed, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key))
	if err == nil {
		err = editFile(h.to().pinFile, func(file string) (string, error) {
			names := h.to().knownNames()
			for _, name := range names {
				file = without(file, name)
			}
			return withKey(file, names[0], parsed), nil
		})
	}
	if err != nil {
		return fmt.Errorf("pin the host key: %w", err)
	}
	h.forgetAccepted()
	return nil
}

func (h *keyChecker) forgetAccepted() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.accepted = nil
}

func withKey(file, name string, key ssh.PublicKey) string {
	if file != "" && !strings.HasSuffix(file, "\n") {
		file += "\n"
	}
	return file + name + " " + string(ssh.MarshalAuthorizedKey(key))
}

// editFile replaces a file atomically, under a lock. It keeps the file's mode, and any link to it.
func editFile(path string, edit func(string) (string, error)) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file; fix ssh.known_hosts", path)
		}
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	lock := flock.New(path+".lock", flock.SetPermissions(mode|0o600))
	if err := process.Lock(ctx, lock); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()

	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text, err := edit(string(old))
	if err != nil || text == string(old) {
		return err
	}
	return newfile.Replace(path, []byte(text), mode)
}
