package pool_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// shareFile has several pools change one file at once.
func shareFile(t *testing.T, s site) {
	var (
		writers sync.WaitGroup
		want    []string
	)
	for i := range 4 {
		d := s.open("driver: hosts, file: shared, name: name%d", i)
		want = append(want, fmt.Sprintf("%s\tname%d", web2.Address, i))
		writers.Go(func() {
			assert.NoError(t, d.Add(t.Context(), web1))
			assert.NoError(t, d.Add(t.Context(), web2))
			assert.NoError(t, d.Withdraw(t.Context(), web1))
		})
	}
	writers.Wait()
	assert.ElementsMatch(t, want, strings.Split(strings.TrimSpace(s.read("shared")), "\n"))
}

func TestHostsKeepsTheRest(t *testing.T) {
	t.Parallel()
	s := here(t)
	d := s.open(hostsKeys)
	for before, after := range map[string]string{
		"# A api.dc1.example\n\nA api.dc1.example\njunk \xff\n":         "# A api.dc1.example\n\njunk \xff\n",
		"A  web1\tAPI.dc1.example.  www # ours\r\n":                     "A  web1  www # ours\r\n",
		"  A api.dc1.example web1\nA api.dc1.example":                   "  A web1\n",
		"A api.dc1.example# by hand\n":                                  "# by hand\n",
		"A api.dc1.example.org # api.dc1.example\nA1 api.dc1.example\n": "A api.dc1.example.org # api.dc1.example\nA1 api.dc1.example\n",
	} {
		spell := strings.NewReplacer("API", "API", "A", web1.Address).Replace
		s.write(t, "api.hosts", spell(before))
		require.NoError(t, d.Withdraw(t.Context(), web1))
		assert.Equal(t, spell(after), s.read("api.hosts"))
	}
	s.write(t, "api.hosts", "# no end of line")
	require.NoError(t, d.Add(t.Context(), web1))
	assert.Equal(t, "# no end of line\n127.77.0.1\tapi.dc1.example\n", s.read("api.hosts"))
}

func TestHostsIsReplacedThroughLinks(t *testing.T) {
	t.Parallel()
	s := here(t)
	const target = "real $(folder)/the 'file' *"
	require.NoError(t, os.Mkdir(s.path("real $(folder)"), 0o755))
	require.NoError(t, os.WriteFile(s.path(target), []byte("# old\n"), 0o640))
	require.NoError(t, os.Symlink(target, s.path("hop")))
	require.NoError(t, os.Symlink(s.path("hop"), s.path("api.hosts")))
	before, err := os.Stat(s.path(target))
	require.NoError(t, err)

	require.NoError(t, s.open(hostsKeys).Add(t.Context(), web1))
	after, err := os.Stat(s.path(target))
	require.NoError(t, err)
	assert.Contains(t, s.read(target), web1.Address)
	assert.Equal(t, before.Mode(), after.Mode())
	assert.False(t, os.SameFile(before, after), "it was written in place")
}

func TestHostsRefusals(t *testing.T) {
	t.Parallel()
	s := here(t)
	require.NoError(t, os.Symlink("loop", s.path("loop")))
	require.NoError(t, os.Mkdir(s.path("folder"), 0o755))
	for file, cause := range map[string]string{
		"gone/hosts": "does not exist", "loop": "form a loop", "folder": "not a regular file",
	} {
		fails(t, listError(t, s.open("driver: hosts, name: api, file: %s", file)), fault.Permanent, cause)
	}
	for _, address := range []string{"web1.example", "", "127.0.0.1 other\n"} {
		fails(t, s.open(hostsKeys).Add(t.Context(), pool.Server{Name: "web1", Address: address}),
			fault.Permanent, "only IP addresses")
	}
	assert.NoFileExists(t, s.path("api.hosts"))
}

func TestHostsReloads(t *testing.T) {
	t.Parallel()
	s := here(t)
	d := s.open(hostsKeys +
		`, reload: 'grep -c api api.hosts >>reloads; if [ -e broken ]; then echo "no such unit" >&2; exit 5; fi'`)
	for _, change := range []func() error{
		func() error { return d.Add(t.Context(), web1) }, func() error { return d.Withdraw(t.Context(), web1) },
	} {
		require.NoError(t, change())
		require.NoError(t, change())
	}
	assert.Equal(t, "1\n1\n0\n0\n", s.read("reloads"))

	s.write(t, "broken", "")
	fails(t, d.Add(t.Context(), web1), fault.Permanent, "reload: exit status 5: no such unit")
	assert.Empty(t, in(t, d), "a node that was never served must not look added")
	fails(t, d.Withdraw(t.Context(), web1), fault.Permanent, "no such unit")
}
