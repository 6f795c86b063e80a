package inventory

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func loadWipe(t *testing.T, value string) (Step, error) {
	path := filepath.Join(t.TempDir(), "dc1.yaml")
	text := "netboot: {interface: eth1, profiles: {p: {kernel: k}}}\nnodes: [{name: n1, address: 192.0.2.1}]\n" +
		"workflows: {w: {teardown: [{netboot: p}, {wipe: " + value + "}]}}\n"
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	inv, err := Load(path)
	if err != nil {
		return Step{}, err
	}
	return inv.Workflows["w"].Teardown[1], nil
}

func TestASecureWipeIsAnotherStepAndAnOrdinaryOneKeepsItsKey(t *testing.T) {
	ordinary, err := loadWipe(t, "os")
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte("wipe\x00os")))[:12], ordinary.Key)
	secure, err := loadWipe(t, "{disks: os, method: secure}")
	require.NoError(t, err)
	assert.Equal(t, []string{"os", "secure"}, []string{secure.Wipe, secure.WipeMethod})
	assert.NotEqual(t, ordinary.Key, secure.Key)
}

func TestAWipeThatIsNotSpeltOutIsRefused(t *testing.T) {
	for value, want := range map[string]string{
		"secure": "is unknown", "{disks: all}": "method", "{method: secure}": "disks",
		"{disks: all, method: null}": "method", "[os]": "wipe",
		"{disks: all, method: secrue}": "secure", "{disks: data, method: secure}": "is unknown",
	} {
		_, err := loadWipe(t, value)
		assert.ErrorContains(t, err, want, value)
	}
}
