//go:build peers

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	cryptossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

// The two halves of the usual set-up. Most of the others replace one.
const (
	usualKey   = `cp key .ssh/id_ed25519; `
	usualKnown = `known "$BOX" .ssh/known_hosts; `
	authority  = `echo "@cert-authority * $(cat ca.pub)" >.ssh/known_hosts; `
	certified  = `: >"$AUTHORIZED"; ssh-keygen -q -s ca -I me -n rackpeer key.pub; `
	pemKey     = `ssh-keygen -q -t rsa -b 2048 -m PEM -N '' -f pem; cat pem.pub >"$AUTHORIZED"; ssh-add -q pem; ssh-keygen -qp -m PEM -N phrase -f pem; `
	netcat     = `busybox nc 127.0.0.1 `
)

var hostCertificate = sshd.Config{Options: []string{"HostCertificate ~/host-cert.pub"}}

var sshSetUps = []struct {
	name    string
	script  string
	sshd    sshd.Config
	agent   bool
	prepare func(*desk)
	// key and password are in the inventory. ssh gets the key by -i.
	key, password string
	refused       bool
}{
	{name: "the usual", script: usualKey + usualKnown},
	{name: "a certificate beside its key", script: usualKnown + certified + `mv key .ssh/id_ed25519; mv key-cert.pub .ssh/id_ed25519-cert.pub`},
	{name: "a certificate beside ssh.key", script: usualKnown + certified, key: "key"},
	{name: "CertificateFile", script: usualKey + usualKnown + certified + `mv key-cert.pub mine; config "CertificateFile ~/mine"`},
	{name: "CertificateFile for a key of the agent", agent: true,
		script: usualKnown + `ssh-add -q key; ` + certified + `mv key-cert.pub mine; config "CertificateFile ~/mine"`},
	{name: "a certificate in the agent", agent: true, script: usualKnown + certified + `ssh-add -q key`},
	{name: "an RSA certificate in the agent", agent: true,
		script: usualKnown + `rm key*; ssh-keygen -q -t rsa -b 2048 -N '' -f key; ` + certified + `ssh-add -q key`},
	{name: "IdentityAgent", agent: true, script: usualKnown + `ssh-add -q key; config "IdentityAgent ~/agent"`,
		prepare: func(d *desk) { d.env = append(d.env, "SSH_AUTH_SOCK=") }},
	{name: "IdentityAgent in a variable", agent: true, script: usualKnown + `ssh-add -q key; config 'IdentityAgent $CARD'`,
		prepare: func(d *desk) { d.env = append(d.env, "SSH_AUTH_SOCK=", "CARD="+d.path("agent")) }},
	{name: "IdentityAgent none", agent: true, script: usualKnown + `ssh-add -q key; config "IdentityAgent none"`, refused: true},
	{name: "ssh.key is a public key", agent: true, script: usualKnown + `others 8; ssh-add -q other? key; rm key`, key: "key.pub"},
	{name: "ssh.key is a FIDO handle", script: usualKnown, key: "fido", prepare: func(d *desk) { d.serveAgent(d.newSecurityKey()) }},
	{name: "ssh.key is a locked PEM key of the agent", agent: true, script: usualKnown + pemKey, key: "pem"},
	{name: "the same with no public key beside it", agent: true, script: usualKnown + pemKey + `rm pem.pub`, key: "pem"},
	{name: "many identity files, and the right key in the agent", agent: true,
		script: usualKnown + `others 8; for k in other?; do config "IdentityFile ~/$k"; done; ssh-add -q key`},
	{name: "IdentitiesOnly and a full agent", agent: true,
		script: usualKnown + `others 9; ssh-add -q other?; config "IdentitiesOnly yes" "IdentityFile ~/key"`},
	{name: "the fifth key, beside a password for sudo", agent: true, script: usualKnown + `others 4; ssh-add -q other? key`,
		password: "only for sudo",
		sshd:     sshd.Config{Options: []string{"PasswordAuthentication no", "KbdInteractiveAuthentication no"}}},
	{name: "no key that is accepted", script: usualKnown + `cp ca .ssh/id_ed25519`, refused: true},

	{name: "the system's known hosts", script: usualKey + `known "$BOX" etc/ssh_known_hosts`},
	{name: "the system's configuration", script: usualKnown + `echo 'Include conf.d/*' >etc/ssh_config; mkdir etc/conf.d; echo 'IdentityFile ~/key' >etc/conf.d/a`},
	{name: "HostKeyAlias", script: usualKey + `known nickname .ssh/known_hosts; config "HostKeyAlias nickname"`},
	{name: "several files of known hosts", script: usualKey + `known "$BOX" second; config "UserKnownHostsFile ~/first ~/second"`},
	{name: "a quoted file of known hosts", script: usualKey + `known "$BOX" "my hosts"; config 'UserKnownHostsFile "~/my hosts"'`},
	{name: "a variable in paths", script: `known "$BOX" hosts; config 'UserKnownHostsFile ${HOME}/hosts' 'IdentityFile ${HOME}/key'`},
	{name: "tokens in paths", script: usualKnown + `cp key rackpeer@127.0.0.1; config 'IdentityFile %d/%r@%h'`},
	{name: "hashed known hosts", script: usualKey + usualKnown + `ssh-keygen -qH -f .ssh/known_hosts`},
	{name: "a host known without its port", script: usualKey + `known 127.0.0.1 .ssh/known_hosts`},
	{name: "an unknown host", script: usualKey, refused: true},
	{name: "a changed host key", script: usualKey + `echo "$BOX $(cat ca.pub)" >.ssh/known_hosts; known 127.0.0.1 .ssh/known_hosts`, refused: true},
	{name: "a key that the system has revoked", script: usualKey + usualKnown + `known '@revoked *' etc/ssh_known_hosts`, refused: true},
	{name: "RevokedHostKeys", script: usualKey + usualKnown + `config "RevokedHostKeys $HOME/host.pub"`, refused: true},
	{name: "RevokedHostKeys of other hosts", script: usualKey + usualKnown + `config "RevokedHostKeys $HOME/ca.pub"`},
	{name: "RevokedHostKeys that is missing", script: usualKey + usualKnown + `config "RevokedHostKeys $HOME/gone"`, refused: true},
	{name: "a revocation list", script: usualKey + usualKnown + `ssh-keygen -qk -f krl host.pub; config "RevokedHostKeys $HOME/krl"`, refused: true},
	{name: "a revocation list of other hosts", script: usualKey + usualKnown + `ssh-keygen -qk -f krl ca.pub; config "RevokedHostKeys $HOME/krl"`},
	{name: "a changed key under HostKeyAlias", refused: true,
		script: usualKey + usualKnown + `echo "nickname $(cat ca.pub)" >>.ssh/known_hosts; config "HostKeyAlias nickname"`},
	{name: "an old key in one file, and the right one in another",
		script: usualKey + `echo "$BOX $(cat ca.pub)" >.ssh/known_hosts; known "$BOX" etc/ssh_known_hosts`},
	{name: "a host certificate", sshd: hostCertificate, script: usualKey + authority + `ssh-keygen -q -s ca -I box -h -n 127.0.0.1 host.pub`},
	{name: "a host certificate with no principals", sshd: hostCertificate, script: usualKey + authority + `ssh-keygen -q -s ca -I box -h host.pub`},
	{name: "another host's certificate", sshd: hostCertificate, refused: true,
		script: usualKey + authority + `ssh-keygen -q -s ca -I box -h -n other host.pub`},
	{name: "an expired host certificate", sshd: hostCertificate, refused: true,
		script: usualKey + authority + `ssh-keygen -q -s ca -I box -h -V 20200101:20200102 host.pub`},
	{name: "a host certificate of another authority", sshd: hostCertificate, refused: true,
		script: usualKey + authority + `ssh-keygen -q -s key -I box -h host.pub`},

	{name: "Match host, by the real name", script: usualKnown + `config "Host box" "HostName 127.0.0.1" "Match host 127.0.0.*" "IdentityFile ~/key"`},
	{name: "Match exec", script: usualKnown + `config 'Match exec false' 'User nobody' 'Match exec "test %n = box"' "IdentityFile ~/key"`},
	{name: "Match exec in the user's shell", script: usualKnown + `config 'Match exec="[[ 1 = 1 ]]"' "IdentityFile ~/key"`,
		prepare: func(d *desk) { d.env = append(d.env, "SHELL=/bin/bash") }},
	{name: "Include from a user's home", script: usualKnown + `echo 'IdentityFile ~/key' >more; config "Include ~root/more"`},
	{name: "a misspelt Match", script: usualKey + usualKnown + `config "Match hots box" "HostName far.invalid"`, refused: true},
	{name: "Match final", script: usualKnown + `config "Match final host 127.0.0.1" "IdentityFile ~/key"`},
	{name: "ProxyCommand", script: usualKey + `known "[far.invalid]:$PORT" .ssh/known_hosts; config "HostName far.invalid" "ProxyCommand ` + netcat + `%p"`},
	{name: "ProxyCommand none", script: usualKey + usualKnown + `config "Host box" "ProxyCommand none" "Host *" "ProxyJump nowhere.invalid"`},
	{name: "a ProxyCommand that fails", script: usualKey + usualKnown + `config "ProxyCommand false"`, refused: true},
	{name: "ProxyJump", script: usualKey + usualKnown + `config "Host hop" "HostName 127.0.0.1" "Host box" "ProxyJump rackpeer@hop:$PORT"`},
}

// asJumpHost is an inventory whose node needs nothing of the set-up, and is reached through box.
func asJumpHost(d *desk, keys string) string {
	node := sshd.New(d.t, sshd.Config{})
	node.Start()
	write(d.t, d.path("node_hosts"), node.KnownHostsLine())
	return fmt.Sprintf("jump: {address: box, %s}\nnodes: [{name: n, address: 127.0.0.1, ssh: {user: rackpeer, port: %d, key: %s, known_hosts: node_hosts}}]",
		keys, node.Port, node.KeyFile())
}

func asNode(keys string) string {
	return "nodes: [{name: n, address: box, ssh: {config: true, " + keys + "}}]"
}

// rackhand runs a command on that inventory, with no terminal.
func (d *desk) rackhand(inventory string, args ...string) (output string, ok bool) {
	write(d.t, d.path("inventory.yaml"), inventory)
	return d.try(append([]string{binary}, args...)...)
}

func (d *desk) logsIn(inventory string) (output string, ok bool) {
	output, ok = d.rackhand(inventory, "exec", "n", "--", "id -un")
	return output, ok && strings.Contains(output, "n: rackpeer")
}

func (d *desk) sshLogsIn(args ...string) (output string, ok bool) {
	output, ok = d.try(append(append([]string{"ssh", "-o", "BatchMode=yes"}, args...), "box", "id -un")...)
	return output, ok && strings.Contains(output, "rackpeer")
}

func TestPeerRackhandLogsInWhereSSHDoes(t *testing.T) {
	for _, s := range sshSetUps {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, s.sshd)
			if s.agent {
				d.startAgent()
			}
			d.sh(s.script)
			if s.prepare != nil {
				s.prepare(d)
			}
			d.start()
			var (
				args []string
				keys string
			)
			if s.key != "" {
				args, keys = []string{"-i", s.key}, "key: "+s.key
			}
			if s.password != "" {
				keys = "password: " + s.password
			}
			out, ok := d.sshLogsIn(args...)
			require.Equal(t, !s.refused, ok, "ssh: %s", out)
			out, ok = d.logsIn(asNode(keys))
			assert.Equal(t, !s.refused, ok, "as a node: %s", out)
			out, ok = d.logsIn(asJumpHost(d, keys))
			assert.Equal(t, !s.refused, ok, "as a jump host: %s", out)
		})
	}
}

func TestPeerAnEarlierInventoryLogsInAsBefore(t *testing.T) {
	t.Parallel()
	d := newDesk(t, sshd.Config{})
	d.sh(`known "$BOX" hosts; config "HostName far.invalid" "User nobody" "Port 1" "ProxyCommand touch ran" "IdentityFile ~/key" \
		"UserKnownHostsFile ~/hosts" "Include config"`)
	d.start()
	out, ok := d.logsIn(fmt.Sprintf("nodes: [{name: n, address: 127.0.0.1, ssh: {user: rackpeer, port: %d}}]", d.box.Port))
	assert.True(t, ok, "with the key and the known hosts of the configuration, and nothing else of it: %s", out)
	out, _ = d.logsIn(fmt.Sprintf("nodes: [{name: n, address: 127.0.0.1, ssh: {port: %d}}]", d.box.Port))
	assert.Contains(t, out, `rejected user "root"`)
	assert.Contains(t, out, "HostName and ProxyCommand and User of its configuration; to do so too, set ssh: {config: true}")
	assert.NoFileExists(t, d.path("ran"))
}

func TestPeerTheAdviceForAnUncheckedHostWorks(t *testing.T) {
	t.Parallel()
	d := newDesk(t, sshd.Config{})
	d.sh(usualKey + `config "StrictHostKeyChecking no" "UserKnownHostsFile /dev/null" "Host hop" "HostName 127.0.0.1" "Host box" "HostName localhost" "ProxyJump rackpeer@hop:$PORT" "HostKeyAlias inner"`)
	d.start()
	out, ok := d.sshLogsIn()
	require.True(t, ok, out)
	for _, want := range []string{`trust-jump \S+`, "trust n"} {
		out, ok = d.logsIn(asNode(""))
		require.False(t, ok, "host keys stay checked")
		advice := regexp.MustCompile(want).FindString(out)
		require.NotEmpty(t, advice, out)
		args := strings.Fields(advice)
		if args[0] == "trust" {
			args = append(args, "--yes")
		}
		out, ok = d.rackhand(asNode(""), args...)
		require.True(t, ok, out)
	}
	out, ok = d.logsIn(asNode(""))
	assert.True(t, ok, out)
}

func TestPeerALockedKeyIsAskedForOnce(t *testing.T) {
	t.Parallel()
	d := newDesk(t, sshd.Config{})
	d.sh(usualKey + usualKnown + `ssh-keygen -qp -a 1 -N 'open sesame' -f .ssh/id_ed25519
		config "Host box2" "HostName 127.0.0.1" "Port $PORT" "User rackpeer"`)
	d.start()
	out, ok := d.logsIn("defaults: {ssh: {config: true}}\nnodes: [{name: n, address: box}, {name: m, address: box2}]")
	assert.False(t, ok)
	assert.Contains(t, out, "~/.ssh/id_ed25519: it has a passphrase; set ssh.passphrase, or load it with ssh-add")
	for _, args := range [][]string{{"ssh", "box", "id -un"}, {binary, "exec", "n", "m", "--", "id -un"}} {
		s := d.atTerminal(args...)
		s.awaits("assphrase for", 1)
		s.answers("open sesame")
		out, ok = s.ends()
		assert.True(t, ok, out)
		assert.Equal(t, 1, strings.Count(out, "assphrase for"))
		assert.NotContains(t, out, "sesame")
	}
}

func TestPeerAJumpHostWithASecondFactor(t *testing.T) {
	t.Parallel()
	// These are the first codes of RFC 4226's test key. The server takes each once.
	codes, users := []string{"755224", "287082", "359152", "969429"}, t.TempDir()+"/users.oath"
	write(t, users, "HOTP rackpeer - 3132333435363738393031323334353637383930\n")
	d := newDesk(t, sshd.Config{
		Auth:    "auth required pam_oath.so usersfile=" + users,
		Options: []string{"AuthenticationMethods publickey,keyboard-interactive"},
	})
	d.sh(usualKey + usualKnown)
	d.start()
	out, ok := d.logsIn(asJumpHost(d, ""))
	assert.False(t, ok)
	assert.Regexp(t, `second factor \("One-time password .*no terminal`, out)

	for i, args := range [][]string{{"ssh", "box", "id -un"}, {binary, "exec", "n", "--", "id -un"}} {
		s := d.atTerminal(args...)
		s.awaits("One-time password", 1)
		s.answers(codes[i])
		out, ok = s.ends()
		require.True(t, ok, "apt-get install libpam-oath: %s", out)
		assert.Equal(t, 1, strings.Count(out, "One-time password"))
	}

	// The console steps aside to ask, and asks for a new code when the connection is lost.
	console := d.atTerminal(binary)
	for i, code := range codes[2:] {
		console.awaits("One-time password", i+1)
		console.answers(code)
		require.Eventually(t, func() bool {
			return strings.Count(d.box.Log(), "Accepted keyboard") == 3+i
		}, patience, 5*time.Millisecond)
		console.awaits("via box", i+1)
		if i == 0 {
			d.box.Stop()
			d.box.Start()
		}
	}
	console.awaits("\x1b[?1049h", 3) // it is back on its own screen
	console.types("q")
	out, ok = console.ends()
	assert.True(t, ok, out)
}

func TestPeerMoreKeysThanTheHostAllows(t *testing.T) {
	t.Parallel()
	d := newDesk(t, sshd.Config{})
	d.startAgent()
	d.sh(usualKnown + `others 20; ssh-add -q other? other?? key`)
	d.start()
	out, _ := d.logsIn(asNode(""))
	assert.Contains(t, out, "hung up after too many keys")
	assert.NotContains(t, out, "rejected user")
	for _, keys := range []string{"key: key.pub", fmt.Sprintf("password: %q", sshd.Password)} {
		out, ok := d.logsIn(asNode(keys))
		assert.True(t, ok, out)
	}
}

const buildsSomething = "\nworkflows: {w: {provision: [{run: id -un}]}}\ndefaults: {workflow: w}"

func TestPeerSudoThatWantsATerminal(t *testing.T) {
	t.Parallel()
	for sudoers, works := range map[string]bool{"": false, "Defaults:rackpeer !requiretty\n": true} {
		d := newDesk(t, sshd.Config{Sudo: sshd.SudoWithoutPassword, Sudoers: "Defaults requiretty\n" + sudoers})
		d.sh(usualKey + usualKnown)
		d.start()
		_, ok := d.try("ssh", "box", "sudo true")
		assert.Equal(t, works, ok)
		out, ok := d.rackhand(asNode("sudo: true"), "exec", "n", "--", "true")
		assert.Equal(t, works, ok, out)
		assert.Equal(t, !works, strings.Contains(out, "Defaults:rackpeer !requiretty"), out)
	}
}

func TestPeerALoginWithNoWritableHome(t *testing.T) {
	t.Parallel()
	for _, script := range []string{`chmod 500 "$BOXHOME"`, `rmdir "$BOXHOME"`} {
		d := newDesk(t, sshd.Config{})
		d.sh(usualKey + usualKnown + script)
		d.start()
		out, ok := d.rackhand(asNode("")+buildsSomething, "apply", "--yes")
		require.True(t, ok, out)
		out, _ = d.rackhand(asNode("")+buildsSomething+"\nstore: another", "status")
		assert.Contains(t, out, "unmanaged", "the mark is found again")
	}
}

func TestPeerASlowAgentMakesNoNodeUnhealthy(t *testing.T) {
	t.Parallel()
	const nodes = 24 // their signatures take longer than timeouts.ssh
	d := newDesk(t, sshd.Config{Options: []string{"MaxStartups 100"}})
	key, err := cryptossh.ParseRawPrivateKey([]byte(read(t, d.path("key"))))
	require.NoError(t, err)
	card := &smartCard{Agent: agent.NewKeyring(), each: 600 * time.Millisecond}
	require.NoError(t, card.Add(agent.AddedKey{PrivateKey: key}))
	d.serveAgent(card)
	d.sh(usualKnown + `config "HostName 127.0.0.1" "Port $PORT" "User rackpeer"`)
	d.start()
	inventory := fmt.Sprintf("nodes: [{name: 'n[1-%d]', address: 'box[1-%[1]d]', ssh: {config: true}, timeouts: {ssh: 8s}}]", nodes)
	out, ok := d.rackhand(inventory+buildsSomething, "--plan")
	assert.True(t, ok, out)
	assert.Equal(t, nodes, strings.Count(d.box.Log(), "Accepted publickey"))
}
