package inventory_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
)

func TestMirror(t *testing.T) {
	load := func(defaults, disk string) (*inventory.Inventory, error) {
		file := filepath.Join(t.TempDir(), "dc1.yaml")
		text := "defaults: {disk: " + defaults + "}\nnodes: [{name: n1, disk: " + disk + "}]\n"
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		return inventory.Load(file)
	}
	const mirror = "{mirror: [{serial: A}, {path: B}]}"
	inv, err := load("{max_size: 1KiB}", mirror)
	require.NoError(t, err)
	assert.Equal(t, inventory.DiskHints{MaxSize: 1024, Mirror: &[2]inventory.DiskHints{{Serial: "A"}, {Path: "B"}}},
		inv.Node("n1").Disk)
	inv, err = load(mirror, "{mirror: null, serial: C}")
	require.NoError(t, err)
	assert.Equal(t, inventory.DiskHints{Serial: "C"}, inv.Node("n1").Disk)

	_, err = load(mirror, "{serial: C}")
	assert.ErrorContains(t, err, "which names one disk")
	for value, want := range map[string]string{
		"true": "must be a list", "[]": "not 0", "[{serial: A}]": "not 1", "[{wwn: A}, {wwn: B}, {wwn: C}]": "not 3",
		"[A, B]": "must be a map", "[{serial: A}, {serial: A}]": "tells it from the other",
		"[{serial: A}, {}]": "tells it from the other", "[{serial: A}, {mirror: []}]": "unknown key",
	} {
		_, err := load("{}", "{mirror: "+value+"}")
		assert.ErrorContains(t, err, want, value)
	}
}
