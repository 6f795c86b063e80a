//go:build peers

package e2e

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	cryptossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/sys/unix"

	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

// A desk is an operator's own SSH set-up: a home, an /etc/ssh, and a host that they call box.
// ssh and rackhand run in a mount namespace in which those are the real ones.
type desk struct {
	t    *testing.T
	home string
	box  *sshd.Server
	env  []string
}

// newDesk has a key in ~/key that box accepts, and box's host key in ~/box.pub. The server is yet to be started.
func newDesk(t *testing.T, config sshd.Config) *desk {
	home, err := os.MkdirTemp("", "desk") // a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	d := &desk{t: t, home: home, env: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TERM=xterm", "LANG=C.UTF-8"}}
	d.sh(`mkdir -m 700 .ssh etc && touch .ssh/config etc/ssh_config && echo "root:x:0:0::$HOME:/bin/sh" >passwd
		for name in key ca host; do ssh-keygen -q -t ed25519 -N '' -f $name; done; cut -d' ' -f1,2 host.pub >box.pub`)
	options := []string{"HostKey " + d.path("host"), "DisableForwarding no", "TrustedUserCAKeys " + d.path("ca.pub")}
	for _, option := range config.Options {
		options = append(options, strings.ReplaceAll(option, "~", home))
	}
	config.Options = options
	d.box = sshd.New(t, config)
	d.env = append(d.env, fmt.Sprint("PORT=", d.box.Port), "AUTHORIZED="+d.box.AuthorizedKeysFile(),
		fmt.Sprintf("BOX=[127.0.0.1]:%d", d.box.Port), "BOXHOME="+d.box.Home())
	d.sh(`cat key.pub >"$AUTHORIZED"`)
	return d
}

func (d *desk) path(name string) string { return filepath.Join(d.home, name) }

// start ends the configuration with what box is, and starts it.
func (d *desk) start() {
	d.sh(`printf 'Host box\n HostName 127.0.0.1\n Port %s\n User rackpeer\n' $PORT >>.ssh/config; chmod 600 .ssh/config`)
	d.box.Start()
}

// sh prepares files. Its script may call config, known and others.
func (d *desk) sh(script string) {
	d.t.Helper()
	cmd := exec.Command("sh", "-ec", `config() { printf '%s\n' "$@" >>.ssh/config; }
		known() { echo "$1 $(cat box.pub)" >>"$2"; }
		others() { for i in $(seq $1); do ssh-keygen -q -t ed25519 -N '' -f other$i; done; }
		`+script)
	cmd.Dir, cmd.Env = d.home, d.env
	out, err := cmd.CombinedOutput()
	require.NoError(d.t, err, "%s", out)
}

// startAgent runs OpenSSH's agent at ~/agent.
func (d *desk) startAgent() {
	cmd := exec.Command("ssh-agent", "-D", "-a", d.path("agent"))
	require.NoError(d.t, cmd.Start())
	d.t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	require.Eventually(d.t, func() bool {
		conn, err := net.Dial("unix", d.path("agent"))
		return err == nil && conn.Close() == nil
	}, patience, 5*time.Millisecond)
	d.env = append(d.env, "SSH_AUTH_SOCK="+d.path("agent"))
}

func (d *desk) serveAgent(keys agent.Agent) {
	l, err := net.Listen("unix", d.path("agent"))
	require.NoError(d.t, err)
	d.t.Cleanup(func() { l.Close() })
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			go func() { _ = agent.ServeAgent(keys, c); c.Close() }()
		}
	}()
	d.env = append(d.env, "SSH_AUTH_SOCK="+d.path("agent"))
}

// wrap is a command that runs its arguments at the desk.
func (d *desk) wrap() []string {
	const enter = `cd "$HOME" && mount --bind passwd /etc/passwd && mount --bind etc /etc/ssh && exec "$@"`
	return []string{"unshare", "--mount", "--propagation", "private", "sh", "-c", enter, "sh"}
}

func (d *desk) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(d.t.Context(), patience)
	d.t.Cleanup(cancel)
	words := append(d.wrap(), args...)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env = d.home, d.env
	return cmd
}

// try runs a command with no terminal.
func (d *desk) try(args ...string) (output string, ok bool) {
	cmd := d.command(args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	out, err := cmd.CombinedOutput()
	return string(out), err == nil
}

func (d *desk) atTerminal(args ...string) *screen { return atTerminal(d.t, d.command(args...)) }

// answers types a line once the terminal has stopped showing what is typed.
func (s *screen) answers(line string) {
	require.Eventually(s.t, func() bool {
		state, err := unix.IoctlGetTermios(int(s.pty.Fd()), unix.TCGETS)
		return err == nil && state.Lflag&unix.ECHO == 0
	}, patience, time.Millisecond)
	s.types(line + "\n")
}

// A securityKey stands in for a FIDO key in an agent. Its signatures are real ones, which sshd checks.
type securityKey struct {
	agent.Agent
	private ed25519.PrivateKey
	public  cryptossh.PublicKey
}

// newSecurityKey writes the key's handle to ~/fido, as ssh-keygen would, and lets box accept it.
func (d *desk) newSecurityKey() securityKey {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(d.t, err)
	blob := cryptossh.Marshal(struct{ Kind, Key, Application string }{cryptossh.KeyAlgoSKED25519, string(public), "ssh:"})
	k := securityKey{Agent: agent.NewKeyring(), private: private}
	k.public, err = cryptossh.ParsePublicKey(blob)
	require.NoError(d.t, err)
	secret := slices.Concat(make([]byte, 8), blob, []byte{1},
		cryptossh.Marshal(struct{ Handle, Reserved, Comment string }{Handle: "handle"}))
	for pad := byte(1); len(secret)%8 != 0; pad++ {
		secret = append(secret, pad)
	}
	file := append([]byte("openssh-key-v1\x00"), cryptossh.Marshal(struct {
		Cipher, KDF, Options string
		Keys                 uint32
		Public, Secret       []byte
	}{"none", "none", "", 1, blob, secret})...)
	require.NoError(d.t,
		os.WriteFile(d.path("fido"), pem.EncodeToMemory(&pem.Block{Type: "OPENSSH PRIVATE KEY", Bytes: file}), 0o600))
	d.sh(`ssh-keygen -y -f fido >"$AUTHORIZED"`)
	return k
}

func (k securityKey) List() ([]*agent.Key, error) {
	return []*agent.Key{{Format: k.public.Type(), Blob: k.public.Marshal()}}, nil
}

func (k securityKey) Sign(_ cryptossh.PublicKey, data []byte) (*cryptossh.Signature, error) {
	application, message := sha256.Sum256([]byte("ssh:")), sha256.Sum256(data)
	touchedAndCounter := []byte{1, 0, 0, 0, 1}
	signature := ed25519.Sign(k.private, slices.Concat(application[:], touchedAndCounter, message[:]))
	return &cryptossh.Signature{Format: k.public.Type(), Blob: signature, Rest: touchedAndCounter}, nil
}

// A smartCard does one thing at a time, and signs slowly.
type smartCard struct {
	agent.Agent
	mu   sync.Mutex
	each time.Duration
}

func (c *smartCard) List() ([]*agent.Key, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Agent.List()
}

func (c *smartCard) Sign(key cryptossh.PublicKey, data []byte) (*cryptossh.Signature, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	time.Sleep(c.each)
	return c.Agent.Sign(key, data)
}
