package ssh

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/fleet"
)

// checkRevoked refuses a host key that known_hosts or RevokedHostKeys revokes. As for ssh, a list that can't be
// read revokes every key.
func (h *keyChecker) checkRevoked(p pins, key ssh.PublicKey) error {
	to := h.to()
	revoked := func(where string) error {
		return fmt.Errorf("host key %s of %s is revoked in %s; give the host a new key",
			ssh.FingerprintSHA256(plain(key)), to.address, where)
	}
	if p.revokes(key) {
		return revoked("known_hosts")
	}
	if !to.follows || to.RevokedHostKeys == "" {
		return nil
	}
	listed, err := inRevokedList(to.RevokedHostKeys, key)
	if err != nil {
		return fmt.Errorf("can't check the host key of %s against RevokedHostKeys: %w", to.address, err)
	}
	if listed {
		return revoked(to.RevokedHostKeys)
	}
	return nil
}

// inRevokedList reads a file of public keys, or has ssh-keygen read its own binary format.
func inRevokedList(path string, key ssh.PublicKey) (bool, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	if bytes.HasPrefix(data, []byte("SSHKRL")) {
		query := exec.Command("ssh-keygen", "-Q", "-f", path, "/dev/stdin")
		query.Stdin = bytes.NewReader(ssh.MarshalAuthorizedKey(key))
		out, err := query.CombinedOutput()
		said := strings.TrimSpace(string(out))
		if err == nil || strings.HasSuffix(said, "REVOKED") {
			return err != nil, nil
		}
		return false, fmt.Errorf("ssh-keygen: %s", cmp.Or(fleet.Clean(said), err.Error()))
	}
	var list pins
	for line := range bytes.Lines(data) {
		if listed, _, _, _, err := ssh.ParseAuthorizedKey(line); err == nil {
			list.revoked = append(list.revoked, plain(listed))
		}
	}
	return list.revokes(key), nil
}
