// Package program gives tests the real rackhand to run.
package program

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Build returns the path of rackhand, as it is shipped or with the race detector. It builds that in dir,
// unless the Makefile has built it already for all packages, in the folder that RACKHAND_TEST_BIN names.
func Build(dir string, race bool) (string, error) {
	name := "rackhand"
	if race {
		name = "race/rackhand"
	}
	if built := os.Getenv("RACKHAND_TEST_BIN"); built != "" {
		// The copy is readable by the other accounts that some tests use. Reading it tells Go's test cache of it.
		data, err := os.ReadFile(filepath.Join(built, name))
		if err != nil {
			return "", err
		}
		path := filepath.Join(dir, "rackhand")
		syscall.ForkLock.RLock() // a child that inherited the open file would keep it from being run
		defer syscall.ForkLock.RUnlock()
		return path, os.WriteFile(path, data, 0o755)
	}
	path := filepath.Join(dir, "rackhand")
	build := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-race=", race), "-o", path,
		"github.com/rackhand/rackhand/cmd/rackhand")
	if !race {
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, nil
}
