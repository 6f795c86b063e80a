package ssh

import (
	"cmp"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/inventory"
)

// AgentIsForwarded reports whether the agent lives at the far end of an SSH session, and so goes with it.
// An ssh-agent that was started on this machine sets SSH_AGENT_PID, and sshd doesn't.
func AgentIsForwarded() bool {
	overSSH := cmp.Or(os.Getenv("SSH_CONNECTION"), os.Getenv("SSH_CLIENT"), os.Getenv("SSH_TTY")) != ""
	return overSSH && os.Getenv("SSH_AUTH_SOCK") != "" && os.Getenv("SSH_AGENT_PID") == ""
}

// WithoutAgent predicts whether a login will work without an agent. sure is set if the node has a password or a usable
// key of its own. Otherwise spare is a usable key in ~/.ssh, if there is one, which the host may or may not accept.
func WithoutAgent(login inventory.SSH) (sure bool, spare string) {
	usable := func(path string) bool {
		pem, err := os.ReadFile(path) //nolint:gosec // the operator's own key
		if err == nil && !login.Passphrase.IsSet() {
			_, err = ssh.ParseRawPrivateKey(pem)
		}
		return err == nil
	}
	if login.Key != "" {
		return usable(login.Key), "" // a locked key fails the login, even beside a password
	}
	if login.Password.IsSet() {
		return true, ""
	}
	if home, err := os.UserHomeDir(); err == nil {
		for _, name := range usualKeys {
			if usable(filepath.Join(home, ".ssh", name)) {
				return false, "~/.ssh/" + name
			}
		}
	}
	return false, ""
}
