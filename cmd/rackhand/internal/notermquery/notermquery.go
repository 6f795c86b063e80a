// Package notermquery keeps bubbletea from asking the terminal for its colours while it is being
// imported, which costs every command five seconds on a terminal that doesn't answer.
//
// It must import nothing but os: that is what makes Go initialise it before bubbletea.
package notermquery

import "os"

var term, hadTerm = os.LookupEnv("TERM")

func init() { _ = os.Setenv("TERM", "dumb") }

// Restore puts TERM back. Call it first thing in main.
func Restore() {
	if hadTerm {
		_ = os.Setenv("TERM", term)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
