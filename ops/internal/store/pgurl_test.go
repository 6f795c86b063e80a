package store

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPostgresStoreIsNamedWithoutItsPassword(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://alice:swordfish@db.example/ops\n":                         "postgres://db.example:5432/ops (schema rackhand_dc1)",
		"postgresql://[::1]:6432/ops?user=a@b&password=swordfish":             "postgres://[::1]:6432/ops (schema rackhand_dc1)",
		"postgres://alice:sword%2Ffish@db.example:5432/ops?search_path=racks": "postgres://db.example:5432/ops (schema racks)",
	} {
		s, err := OpenPostgres(url, "dc1", nil)
		require.NoError(t, err)
		assert.Equal(t, want, s.Name())
		assert.NoError(t, s.Close())
	}
	long := strings.Repeat("x", maxIdentifier)
	assert.NotEqual(t, schemaFor(long+"1"), schemaFor(long+"2"))
	assert.LessOrEqual(t, len(schemaFor(long)), maxIdentifier)
}

func TestABadPostgresURLIsNotRepeated(t *testing.T) {
	for url, want := range map[string]string{
		"host=db.example password=swordfish":                       "not a PostgreSQL URL",
		"mysql://alice:swordfish@db.example/ops":                   "not a PostgreSQL URL",
		"postgres://alice:swordfish%@db.example/ops":               "percent-encoded",
		"postgres://alice:12/swordfish@db.example/ops":             "percent-encoded",
		"postgres://alice:12?swordfish@db.example/ops":             "percent-encoded",
		"postgres://alice:12#swordfish@db.example/ops":             "percent-encoded",
		"postgres://db.example/ops?password=swordfish&sslmode=yes": "sslmode",
		"postgres://db.example/ops?gssencmode=require":             "no GSSAPI",
		"postgres://db.example/ops?sslcrl=revoked.pem":             "what sslcrl asks",
		"postgres://a,b/ops?hostaddr=192.0.2.1":                    "one address for each host",
		"postgres://alice:swordfish@db.example/o?search_path=a,b":  "one schema",
	} {
		_, err := OpenPostgres(url, "dc1", nil)
		require.ErrorContains(t, err, want, url)
		assert.NotContains(t, err.Error(), "swordfish")
	}
}
