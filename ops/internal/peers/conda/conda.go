//go:build peers

// Package conda finds the programs that .ci/install gets from conda-forge.
package conda

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Find returns the path of a program, from PATH or else from .ci/conda.
func Find(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	// A test runs in its package's folder, somewhere below the repository's.
	for dir, _ := os.Getwd(); err != nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		path, err = exec.LookPath(filepath.Join(dir, ".ci/conda/bin", program))
	}
	require.NoError(t, err, "%s is missing; .ci/install gets it from conda-forge", program)
	return path
}
