package inventory

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUploadOpen(t *testing.T) {
	n := parse(t, `nodes: [{name: a, address: 192.0.2.1, cluster: main, rack: r, mac: 525400000001, labels: {l: x}, vars: {v: y}}]`+
		etcdMain).Node("a")
	path := filepath.Join(t.TempDir(), "motd")
	open := func(text string, template bool) (string, error) {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		r, err := (&Upload{From: path, Template: template}).Open(n)
		if err != nil {
			return "", err
		}
		defer r.Close()
		data, err := io.ReadAll(r)
		return string(data), err
	}
	const text = "{{.Name}} {{.Address}} {{.Cluster}} {{.Rack}} {{index .MAC 0}} {{.Labels.l}} {{.Vars.v}}"
	got, err := open(text, false)
	require.NoError(t, err)
	assert.Equal(t, text, got)
	got, err = open(text, true)
	require.NoError(t, err)
	assert.Equal(t, "a 192.0.2.1 main r 52:54:00:00:00:01 x y", got)

	for text, want := range map[string]string{
		"{{.Vars.zone}}": `no entry for key "zone"`, "{{.BMC}}": "field BMC", "\n{{": "motd:2",
	} {
		_, err = open(text, true)
		assert.ErrorContains(t, err, want)
	}
	_, err = (&Upload{From: path + "x"}).Open(n)
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = (&Upload{From: filepath.Dir(path)}).Open(n)
	assert.ErrorContains(t, err, "not a regular file")
}
