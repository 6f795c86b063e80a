//go:build metal

package metal

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
)

// TinyImage builds a disk image for BIOS and UEFI, and returns its path. Its system takes its name, address
// and keys from the NoCloud seed, and adds the seed's instance ID to /root/boots at each boot.
func TinyImage(t *testing.T, repository string, sector int) string {
	t.Helper()
	dir := t.TempDir()
	build := exec.Command(filepath.Join(repository, "ops/internal/test/peers/metal/tiny/build.sh"), repository, dir)
	build.Env = append(build.Environ(), fmt.Sprint("SECTOR=", sector))
	run(t, build)
	return filepath.Join(dir, "tiny.img.zst")
}
