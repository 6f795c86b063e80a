package sshconfig

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAUsersNameNeverRunsAsACommand(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	require.NoError(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	text := "Match exec \"echo %r\"\n Port 1\nHost *\n ProxyCommand echo %r\n"
	require.NoError(t, os.WriteFile(filepath.Join(home, ".ssh", "config"), []byte(text), 0o600))
	c, err := Load()
	require.NoError(t, err)
	h, err := c.Resolve(Query{Alias: "a", User: "ann"})
	require.NoError(t, err)
	assert.Equal(t, "echo ann", h.ProxyCommand)
	assert.Equal(t, 1, h.Port)

	h, err = c.Resolve(Query{Alias: "a", User: "$(touch " + home + "/ran)"})
	assert.ErrorContains(t, err, "is not run")
	assert.Empty(t, h.ProxyCommand)
	assert.NoFileExists(t, home+"/ran")
}

func TestAMatchThatCannotBeJudgedChoosesNoHost(t *testing.T) {
	resolve := func(text string) (Host, error) {
		home := t.TempDir()
		t.Setenv("HOME", home)
		require.NoError(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(home, ".ssh", "config"), []byte(text), 0o600))
		c, err := Load()
		require.NoError(t, err)
		return c.Resolve(Query{Alias: "a"})
	}
	for _, line := range []string{"Match hots a", "Match !hots a", "Match exec 'kill $$'", "Match localnetwork nonsense"} {
		_, err := resolve(line + "\n HostName b\n")
		assert.ErrorContains(t, err, "can't tell whether a Match block applies to a", line)
	}
	for text, want := range map[string]string{
		"Match version OpenSSH_10.*\n Compression yes\nHost a\n HostName b": "b",
		"Match version OpenSSH_10.* host other\n HostName b":                "a",
		"Match localnetwork 127.0.0.0/8\n HostName b":                       "b",
		"Match localnetwork 203.0.113.0/24\n HostName b":                    "a",
	} {
		h, err := resolve(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, h.HostName, text)
	}
}
