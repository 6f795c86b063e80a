// Package compat helps tests to check that what a release offered still works, and has the check of the Go API.
//
// A baseline is a file of facts about a release, one on a line. A later version may add facts, and must keep these.
// docs/testing.md says how to record a release.
package compat

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func readBaseline(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	facts := strings.Split(strings.TrimSpace(string(text)), "\n")
	require.Greater(t, len(facts), 1, "%s is empty", path)
	return facts
}

// Write records a baseline, unless the test has failed.
func Write(t *testing.T, path string, facts []string) {
	t.Helper()
	require.False(t, t.Failed(), "%s is left as it was", path)
	sorted := slices.Compact(slices.Sorted(slices.Values(facts)))
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(sorted, "\n")+"\n"), 0o644))
}

// lost returns the released facts that no longer hold.
func lost(released, now []string) []string {
	holds := map[string]bool{}
	for _, fact := range now {
		holds[fact] = true
	}
	return slices.DeleteFunc(slices.Clone(released), func(fact string) bool { return holds[fact] })
}

// Check fails the test for each line of the baseline that is not among the present facts. Beside it,
// it shows the new facts about the same subject, which is the text before ": ".
func Check(t *testing.T, path string, now []string) {
	t.Helper()
	released := readBaseline(t, path)
	added := slices.Compact(slices.Sorted(slices.Values(lost(now, released))))
	for _, fact := range lost(released, now) {
		subject, _, _ := strings.Cut(fact, ": ")
		report := "released: " + fact
		for _, other := range added {
			if strings.HasPrefix(other, subject+": ") {
				report += "\nnow:      " + other
			}
		}
		t.Errorf("this line of %s no longer holds:\n%s", path, report)
	}
}
