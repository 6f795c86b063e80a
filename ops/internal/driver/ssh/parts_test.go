package ssh

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/rackhand/rackhand/inventory"
)

func writeKey(t *testing.T, passphrase string) (string, ssh.Signer) {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	}
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "id")
	require.NoError(t, os.WriteFile(file, pem.EncodeToMemory(block), 0o600))
	signer, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	return file, signer
}

func authorized(s ssh.Signer) string { return string(ssh.MarshalAuthorizedKey(s.PublicKey())) }

func TestKnownHosts(t *testing.T) {
	_, signer := writeKey(t, "")
	for _, c := range []struct {
		names, name string
		want        bool
	}{
		{"a,B", "b", true},
		{"a", "[a]:2222", false},
		{"[a]:2222", "[a]:2222", true},
		{knownhosts.HashHostname("[a]:2222"), "[a]:2222", true},
		{knownhosts.HashHostname("a"), "b", false},
		{"[w?.*]:2222", "[w1.example]:2222", true},
		{"w*,!w2", "w2", false},
		{"#a", "a", false},
	} {
		p := parseKnownHosts([]byte("junk\n\na ssh-rsa ???\n" + c.names + " " + authorized(signer))).lookup(c.name)
		assert.Equal(t, c.want, p.accepts(signer.PublicKey()), c)
	}
}

func TestCertificatesAndRevocation(t *testing.T) {
	_, authority := writeKey(t, "")
	_, host := writeKey(t, "")
	cert := &ssh.Certificate{
		Key: host.PublicKey(), CertType: ssh.HostCert, ValidPrincipals: []string{"a"}, ValidBefore: ssh.CertTimeInfinity,
	}
	require.NoError(t, cert.SignCert(rand.Reader, authority))
	file := "@cert-authority * " + authorized(authority)
	p := parseKnownHosts([]byte(file)).lookup("a")
	assert.True(t, acceptsAs(p, cert, "a"))
	assert.False(t, acceptsAs(p, cert, "b") || acceptsAs(p, host.PublicKey(), "a") || p.revokes(cert))
	assert.True(t, parseKnownHosts([]byte(file+"@revoked * "+authorized(host))).lookup("a").revokes(cert))
}

func TestTrustKeepsTheRestOfTheFile(t *testing.T) {
	_, old := writeKey(t, "")
	_, fresh := writeKey(t, "")
	file, link := filepath.Join(t.TempDir(), "real"), filepath.Join(t.TempDir(), "link")
	key := " " + authorized(old)
	require.NoError(t, os.WriteFile(file,
		[]byte("# h0 is old\nh0,other"+key+knownhosts.HashHostname("h0")+key+"@revoked h0"+key+"junk"), 0o640))
	require.NoError(t, os.Symlink(file, link))
	want := []string{"# h0 is old\n", "other" + key, "@revoked h0" + key, "junk\n"}
	var wg sync.WaitGroup
	for i := range 8 {
		n := &inventory.Node{Address: fmt.Sprint("h", i), SSH: inventory.SSH{Port: 22, KnownHosts: link}}
		want = append(want, n.Address+" "+authorized(fresh))
		wg.Go(func() { assert.NoError(t, NewPool(nil).Host(n).Trust(authorized(fresh))) })
	}
	wg.Wait()
	got, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.ElementsMatch(t, want, slices.Collect(strings.Lines(string(got))))
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	locked, _ := writeKey(t, "sesame")
	t.Setenv("RIGHT", "sesame")
	t.Setenv("WRONG", "barley")
	for login, want := range map[string]string{
		"user: root":                "set ssh.key or ssh.password",
		"key: missing":              "no such file",
		"key: " + os.DevNull:        "not a usable private key",
		"key: " + locked:            "set ssh.passphrase",
		"password: {env: NOT_SET_}": "NOT_SET_",
		"key: " + locked + ", passphrase: {env: WRONG}": "does not unlock",
		"key: " + locked + ", passphrase: {env: RIGHT}": "rackhand trust cp1",
	} {
		inv, err := inventory.Parse(filepath.Join(t.TempDir(), "rack.yaml"),
			[]byte("version: 1\nnodes:\n  - {name: cp1, address: 127.0.0.1, ssh: {"+login+"}}\n"))
		require.NoError(t, err)
		assert.ErrorContains(t, NewPool(nil).Host(inv.Nodes[0]).Check(t.Context()), want, login)
	}
}

func TestNotesSurviveAnySplit(t *testing.T) {
	const stream = "a\x1e\x1eMAb\x1eMARK end 3\nc\x1eM\n"
	for size := 1; size <= len(stream); size++ {
		var got string
		n := notes{
			mark: []byte("\x1eMARK"), data: func(p []byte) { got += string(p) }, note: func(w, r string) {
				got += "<" + w + r + ">"
			},
		}
		for piece := range slices.Chunk([]byte(stream), size) {
			_, _ = n.Write(piece)
		}
		assert.Equal(t, "a\x1e\x1eMAb<end3>c\x1eM\n", got, size)
	}
}

func TestLongLinesAreCutBetweenCharacters(t *testing.T) {
	var got []string
	text := strings.Repeat("€", maxLine)
	tr := newTranscript(strings.Clone, record(&got))
	tr.write([]byte(text), false)
	tr.flush()
	assert.Equal(t, text, strings.Join(got, ""))
	for _, line := range got {
		assert.True(t, len(line) <= maxLine && utf8.ValidString(line))
	}
}

func TestUnitState(t *testing.T) {
	const up = "ActiveState=active SubState=running NRestarts=9 ActiveEnterTimestampMonotonic=100000000 "
	for show, want := range map[string]UnitState{
		up + "Uptime=160.5": {Active: true, Summary: "active (running)"},
		up + "Uptime=100.5": {Summary: "only just up after 9 restarts"},
		"ActiveState=activating SubState=auto-restart NRestarts=1": {Summary: "activating (auto-restart)"},
		"ActiveState=activating SubState=auto-restart NRestarts=4 ExecMainStatus=2": {CrashLoop: true,
			Summary: "crash loop: 4 restarts, last exit status 2"},
		"ActiveState=failed Result=start-limit-hit": {CrashLoop: true,
			Summary: "crash loop: systemd gave up restarting it"},
		"ActiveState=failed Result=oom-kill": {CrashLoop: true,
			Summary: "killed for lack of memory"},
		"ActiveState=inactive SubState=dead NRestarts=4": {Summary: "inactive (dead)"},
	} {
		assert.Equal(t, want, unitState(fields(strings.ReplaceAll(show, " ", "\n"), "=")), show)
	}
}

func acceptsAs(p pins, key ssh.PublicKey, host string) bool {
	p.principals = []string{host}
	return p.accepts(key)
}

func TestAPasswordPromptIsNotTakenForACode(t *testing.T) {
	for _, question := range []string{"Password:", "First Factor:", "Password for root@encoder1:", "root@duo's password:"} {
		assert.False(t, asksForCode(question), question)
	}
	for _, question := range []string{"Second Factor:", "Verification code:", "One-time password (OATH) for `root':", "OTP password:"} {
		assert.True(t, asksForCode(question), question)
	}
}

func TestAnErrorQuotesKubeadmsCauseAndNotItsTrailer(t *testing.T) {
	const cause = "error execution phase kubelet-wait-bootstrap: failed while waiting for TLS bootstrap"
	var got []string
	tr := newTranscript(strings.Clone, record(&got))
	tr.write([]byte(cause+"\nTo see the stack trace of this error execute with --v=5 or higher\n"), true)
	assert.Equal(t, cause, tr.lastLine())
	assert.Len(t, got, 2, "the log has both")
}

func TestCPUsAreCountedFromTheKernelsList(t *testing.T) {
	for list, want := range map[string]int{"": 0, "0": 1, "0-127": 128, "0-3,8,10-11": 7} {
		assert.Equal(t, want, countCPUs(list), list)
	}
}
