package importer

import (
	"regexp"
	"sync"
)

// lazily compiles a pattern at its first use. Compiling them all would add 4 ms to every command.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
