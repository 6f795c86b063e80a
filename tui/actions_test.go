package tui

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/plan"
)

var update = flag.Bool("update", false, "rewrite docs/keys.md from the table of actions")

func TestTablesHaveEveryVerb(t *testing.T) {
	for _, verb := range plan.Verbs() {
		offered := func(a action) bool { return strings.HasPrefix(a.name+" ", string(verb)+" ") }
		assert.True(t, slices.ContainsFunc(actions(), offered), verb)
	}
}

func TestNoKeyHasTwoMeanings(t *testing.T) {
	taken := map[string]mode{}
	for _, a := range actions() {
		for _, key := range a.keys {
			assert.Zero(t, taken[key]&a.modes, key)
			taken[key] |= a.modes
		}
	}
}

func TestEveryCommandIsInThePalette(t *testing.T) {
	manual, err := os.ReadFile("../docs/commands.md")
	require.NoError(t, err)
	table, _, _ := strings.Cut(string(manual), "\n## ")
	commands := regexp.MustCompile("(?m)^\\| `([a-z][a-z-]+)").FindAllStringSubmatch(table, -1)
	require.Greater(t, len(commands), 20)
	for _, c := range commands {
		known := func(a action) bool { return strings.HasPrefix(a.name+" ", c[1]+" ") }
		assert.True(t, c[1] == "rackhand" || slices.ContainsFunc(actions(), known), c[1])
	}
}

func TestTheKeyReferenceIsTheTableOfActions(t *testing.T) {
	const path = "../docs/keys.md"
	var page strings.Builder
	page.WriteString("<!-- Made from the table of actions by: go test ./tui -run KeyReference -update -->\n# The console's keys\n\n" +
		whichNodes + "\n")
	for _, g := range actionGroups() {
		fmt.Fprintf(&page, "\n## %s\n\n| Key | After `:` | Does |\n| --- | --- | --- |\n", g.title)
		for _, a := range g.actions {
			if a.help != "" {
				fmt.Fprintf(&page, "| %s | %s | %s |\n", textIf(len(a.keys) > 0, "`"+strings.Join(a.keys, "`, `")+"`"),
					textIf(a.name != "", "`"+a.name+"`"), a.help)
			}
		}
	}
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(page.String()), 0o644))
	}
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, page.String(), string(written))
}
