//go:build peers

// Package conda finds the programs that .ci/install gets from conda-forge.
package conda

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// Find returns the path of a program, from PATH or else from .ci/conda.
func Find(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		_, here, _, _ := runtime.Caller(0)
		path, err = exec.LookPath(filepath.Join(filepath.Dir(here), "../../../../.ci/conda/bin", program))
	}
	require.NoError(t, err, "%s is missing; .ci/install gets it from conda-forge", program)
	return path
}
