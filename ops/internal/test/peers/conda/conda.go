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
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	return Pinned(t, program)
}

// Pinned returns the path of a program in .ci/conda, for a test that needs that very release.
func Pinned(t testing.TB, program string) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	// A test runs in its package's folder, somewhere below the repository's.
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if path, err := exec.LookPath(filepath.Join(dir, ".ci/conda/bin", program)); err == nil {
			return path
		}
	}
	require.FailNow(t, program+" is missing; .ci/install gets it from conda-forge")
	return ""
}
