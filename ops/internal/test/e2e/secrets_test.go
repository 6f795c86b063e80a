package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

const longSecret = "hunter2-ABCDEFGHIJKLMNOPQRSTUVWXYZ-0123456789"

// requireNoPartOf searches output and both of the store's databases for any eight bytes of the secret.
func (l *labSite) requireNoPartOf(secret, output string) {
	l.t.Helper()
	files, err := filepath.Glob(l.path(".rackhand/*/*.db*"))
	require.NoError(l.t, err)
	texts := map[string]string{"output": output}
	for _, file := range files {
		texts[filepath.Base(file)] = read(l.t, file)
	}
	for name, text := range texts {
		for i := 0; i+8 <= len(secret); i++ {
			require.False(l.t, strings.Contains(text, secret[i:i+8]), "%s has %q", name, secret[i:i+8])
		}
	}
}

func TestASecretIsRedactedBeforeItsLineIsCut(t *testing.T) {
	t.Parallel()
	l := newLab(t, `
defaults: {ssh: {password: `+longSecret+`}}
workflows:
  base:
    provision: [{run: cat printed; false}]
`, nodes("workflow: base", "w1"))
	var printed string
	for _, cut := range []int{4096, 8192, 300} {
		printed += strings.Repeat("x", cut-20) + longSecret + "\n"
	}
	write(t, l.Path("w1", "printed"), printed)
	out := l.run(1, "apply", "--yes") + l.run(0, "logs", "w1") + l.run(0, "history") + l.run(0, "status")
	out += l.run(1, "exec", "w1", "--", "cat printed; false")
	assert.Contains(t, out, "x[secret]")
	l.requireNoPartOf(longSecret, out)
}

func TestASecretInWhatPoolsAndClustersPrintIsRedacted(t *testing.T) {
	t.Parallel()
	l := newLab(t, `
defaults: {ssh: {password: `+longSecret+`}}
pools:
  named: {driver: script, list: cat entries, add: "true", remove: "true"}
  failing: {driver: script, list: cat printed; false, add: "true", remove: "true"}
  garbled: {driver: script, list: cat garbled, add: "true", remove: "true"}
clusters:
  own: {driver: script, members: cat garbled, join: "true", leave: "true"}
`, []lab.Node{{Name: "w1", On: true, Keys: "cluster: own, pools: [named, failing, garbled]"}})
	write(t, l.path("entries"), longSecret+" 192.0.2.9\n")
	write(t, l.path("printed"), strings.Repeat("x", 280)+longSecret+"\n")
	garbled := strings.Repeat("x", 20) + longSecret + " a b " + longSecret + "\n"
	write(t, l.path("garbled"), garbled)
	write(t, l.Path("w1", "garbled"), garbled)
	out := l.run(0, "status") + l.run(0, "status", "--json") + l.run(3, "--plan")
	assert.Contains(t, out, "x[secret]")
	l.requireNoPartOf(longSecret, out)
}

func TestAConnectionStringIsNotTakenForAFolder(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"host=db user=ops password=", "postgres:/ops:", "ops:"} {
		s := site{t: t, inventory: filepath.Join(t.TempDir(), "inventory.yaml")}
		write(t, s.inventory, "name: dc\nnodes: []\nstore: '"+store+longSecret+"@db/rack'\n")
		out := s.run(4, "--plan")
		assert.Contains(t, out, "postgres://USER@HOST/DATABASE")
		assert.NotContains(t, out, longSecret[:8])
	}
}
