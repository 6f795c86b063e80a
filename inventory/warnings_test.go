package inventory

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMissingFileIsAWarning(t *testing.T) {
	dir := t.TempDir()
	warnings := func() Problems {
		inv, err := Parse(filepath.Join(dir, "dc1.yaml"), []byte(`nodes: []
workflows:
  base: {provision: [{script: setup.sh}]}
  web: {provision: [{use: base}], configure: [{upload: {from: motd, to: /etc/motd}}]}
tasks:
  patch: {steps: [{script: patch.sh}]}
clusters:
  apps: {driver: kubernetes, kubeconfig: admin.conf, create: {endpoint: a, config: kubeadm.yaml}}
`))
		require.NoError(t, err)
		return inv.Warnings
	}
	files := [][2]string{
		{"3: script", "setup.sh"}, {"4: upload source", "motd"}, {"6: script", "patch.sh"},
		{"8: create.config", "kubeadm.yaml"},
	}
	for i, file := range files {
		got, path := warnings(), filepath.Join(dir, file[1])
		require.Len(t, got, len(files)-i)
		assert.Contains(t, got[0].String(), "dc1.yaml:"+file[0]+` "`+path+`" does not exist`)
		require.NoError(t, os.WriteFile(path, nil, 0o600))
	}
	assert.Empty(t, warnings())
}
