package ssh

import (
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rackhand/rackhand/internal/lazy"
)

// reader makes sh run one line of its input. The read builtin takes no byte past the newline, so the rest
// of the input is left for the script. Inside single quotes it means the same to sh, csh and fish.
const reader = `rh_nl=${IFS#??}; IFS= read -r rh_line && eval "$rh_line"`

// commandLine is all that the login shell, or ps, ever sees. Scripts may hold secrets, so they go over standard input.
const commandLine = "exec sh -c '" + reader + "'"

var quoter = strings.NewReplacer("'", `'\''`, "\n", `'"$rh_nl"'`)

// quote makes text one word on one line, for a shell that was started with reader.
func quote(text string) string { return "'" + quoter.Replace(text) + "'" }

// evaluated makes a script of many lines into a command on one.
func evaluated(script string) string { return "eval " + quote(script) }

// assign sets shell variables, given as names and values in turn.
func assign(pairs ...string) string {
	var b strings.Builder
	for pair := range slices.Chunk(pairs, 2) {
		b.WriteString(pair[0] + "=" + quote(pair[1]) + "; ")
	}
	return b.String()
}

var variableName = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)

// line is the command with its environment, on one line.
func (c Command) line() (string, error) {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if !variableName().MatchString(name) {
			return "", fmt.Errorf("%q can't name an environment variable; use letters, digits and _", name)
		}
		if strings.ContainsRune(c.Env[name], 0) {
			return "", fmt.Errorf("the value of %s holds a NUL byte, which no environment can carry", name)
		}
		b.WriteString("export " + name + "=" + quote(c.Env[name]) + "; ")
	}
	if strings.ContainsRune(c.Script, 0) {
		return "", fmt.Errorf("the command holds a NUL byte, which sh can't read")
	}
	return b.String() + "set --; " + evaluated(c.Script), nil
}

//go:embed scripts
var scripts embed.FS

func script(names ...string) string { return JoinScripts(scripts, names...) }

// lazyScript makes a command of those scripts at its first use, which keeps start-up short.
func lazyScript(names ...string) func() string {
	return sync.OnceValue(func() string { return evaluated(script(names...)) })
}

// JoinScripts joins files of a scripts folder. It drops comments and indentation, as sh reads them a byte at a time.
func JoinScripts(scripts embed.FS, names ...string) string {
	var b strings.Builder
	for _, name := range names {
		text, err := scripts.ReadFile("scripts/" + name + ".sh")
		if err != nil {
			panic(err)
		}
		for line := range strings.Lines(string(text)) {
			line = strings.TrimLeft(line, "\t\n")
			if line != "" && line[0] != '#' {
				b.WriteString(line)
			}
		}
	}
	return b.String()
}
