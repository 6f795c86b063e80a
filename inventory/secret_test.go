package inventory

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func resolve(t *testing.T, s Secret) string {
	t.Helper()
	value, err := s.Resolve(t.Context())
	require.NoError(t, err)
	return value
}

// withSecret loads two nodes that each spell out the same password, from a folder with these files.
func withSecret(t *testing.T, secret string, files map[string]string) (*Inventory, Secret) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	inv, err := Parse(filepath.Join(dir, "dc1.yaml"), fmt.Appendf(nil,
		"nodes:\n- {name: a, ssh: {password: %s}}\n- {name: b, bmc: {address: b, password: %[1]s}}", secret))
	require.NoError(t, err)
	return inv, inv.Node("a").SSH.Password
}

func TestSecretSources(t *testing.T) {
	t.Setenv("TEST_PW", "from env ")
	for _, c := range []struct{ secret, want, source string }{
		{"{env: TEST_PW}", "from env ", "TEST_PW"},
		{"{file: pw}", "from file\n", "/pw"},
		{"{file: dos}", "from dos", "/dos"},
		{"{command: 'cat dos; echo noise >&2'}", "from dos", "the password command at dc1.yaml:2"},
	} {
		inv, s := withSecret(t, c.secret, map[string]string{"pw": "from file\n\n", "dos": "from dos\r\n"})
		assert.Equal(t, c.want, resolve(t, s))
		assert.Contains(t, s.Source(), c.source)
		assert.Equal(t, "<[secret]>", inv.Redact("<"+c.want+">"))
	}
	assert.Empty(t, resolve(t, Secret{}))
}

func TestSecretFailures(t *testing.T) {
	t.Setenv("TEST_EMPTY", "")
	for secret, want := range map[string]string{
		"{env: TEST_UNSET}": "TEST_UNSET is not set; export it",
		"{env: TEST_EMPTY}": "TEST_EMPTY is empty",
		"{file: gone}":      "gone can't be read: no such file",
		"{file: empty}":     "empty is empty",
		"{command: 'true'}": "printed nothing",
		"{command: yes}":    "printed more than 64 KiB",
		"{command: 'echo hunter2; echo locked hunter2 >&2; exit 3'}": "dc1.yaml:2 failed: exit status 3 (locked [secret])",
	} {
		_, s := withSecret(t, secret, map[string]string{"empty": "\n"})
		_, err := s.Resolve(t.Context())
		assert.ErrorContains(t, err, want)
	}
	_, err := fromCommand("it", "exec sleep 60", t.TempDir(), time.Millisecond, nil)(t.Context())
	assert.ErrorContains(t, err, "it didn't finish within 1ms")
}

func TestSharedCommandRunsOnce(t *testing.T) {
	inv, _ := withSecret(t, "{command: 'echo run >> runs; echo hunter2'}", nil)
	var wg sync.WaitGroup
	for range 10 {
		for _, s := range []Secret{inv.Node("a").SSH.Password, inv.Node("b").BMC.Password} {
			wg.Go(func() {
				inv.Redact("hunter2")
				value, err := s.Resolve(t.Context())
				assert.NoError(t, err)
				assert.Equal(t, "hunter2", value)
			})
		}
	}
	wg.Wait()
	runs, err := os.ReadFile(filepath.Join(filepath.Dir(inv.Path), "runs"))
	require.NoError(t, err)
	assert.Equal(t, "run\n", string(runs))
}

func TestFailureIsSoonForgotten(t *testing.T) {
	t.Setenv("TEST_PW", "")
	synctest.Test(t, func(t *testing.T) {
		_, s := withSecret(t, "{env: TEST_PW}", nil)
		_, err := s.Resolve(t.Context())
		require.Error(t, err)
		require.NoError(t, os.Setenv("TEST_PW", "fixed"))
		_, err = s.Resolve(t.Context())
		require.Error(t, err)
		time.Sleep(failureTTL)
		assert.Equal(t, "fixed", resolve(t, s))
	})
}

func TestOneCallersCancellationIsNotAnothersFailure(t *testing.T) {
	inv, s := withSecret(t, "{command: 'test -e started || { touch started; exec sleep 60; }; echo hunter2'}", nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := s.Resolve(ctx)
		done <- err
	}()
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(filepath.Dir(inv.Path), "started"))
		return err == nil
	}, 30*time.Second, 5*time.Millisecond)
	cancel()
	assert.ErrorIs(t, <-done, context.Canceled)
	assert.Equal(t, "hunter2", resolve(t, s))
}

func TestSecretsAreNeverPrinted(t *testing.T) {
	for _, secret := range []string{"hunter2", "{command: echo hunter2}"} {
		inv, s := withSecret(t, secret, nil)
		resolve(t, s)
		// fmt calls no method on an unexported field.
		for _, v := range []any{s, &s, struct{ s Secret }{s}, inv, *inv, inv.Nodes, *inv.Nodes[0], inv.Nodes[1].BMC} {
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d", "%x", "%p", "%w"} {
				text := fmt.Sprintf(verb, v)
				assert.NotContains(t, text, "hunter2")
				assert.NotContains(t, text, fmt.Sprintf("%x", "hunter2"))
			}
			data, err := json.Marshal(v)
			require.NoError(t, err)
			assert.NotContains(t, string(data), "hunter2")
		}
	}
}

func TestRedact(t *testing.T) {
	r := newRedactor()
	for _, value := range []string{"abc", "abcd", "abcdef", "efgh", "secret", "line one\nline two"} {
		r.learn(value)
	}
	for text, want := range map[string]string{
		"":                    "",
		"abc":                 "abc",
		"abcd":                "[secret]",
		"x abcde abcdef y":    "x [secret]e [secret] y",
		"abcdefgh!":           "[secret]!",
		"abcdabcd":            "[secret][secret]",
		"a secret, [secret]":  "a [secret], [secret]",
		"it said line two, é": "it said [secret], é",
	} {
		assert.Equal(t, want, r.redact(text))
	}
}

func TestASecretIsCoveredBeforeItIsNeeded(t *testing.T) {
	t.Setenv("UNREAD", "from-variable")
	inv, _ := withSecret(t, "{env: UNREAD}", nil)
	assert.Equal(t, "[secret]", inv.Redact("from-variable"))
	inv, _ = withSecret(t, "{file: unread}", map[string]string{"unread": "from-file\n"})
	assert.Equal(t, "[secret]", inv.Redact("from-file"))

	inv, _ = withSecret(t, "{command: touch ran}", nil)
	inv.Redact("text")
	assert.NoFileExists(t, filepath.Join(filepath.Dir(inv.Path), "ran"), "a command may ask for a passphrase")
}
