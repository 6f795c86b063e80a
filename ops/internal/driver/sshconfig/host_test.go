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
