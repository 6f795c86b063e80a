//go:build linux

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const checkout = "../.."

// manual maps each page's path to its text.
func manual(t *testing.T) map[string]string {
	paths, err := filepath.Glob(checkout + "/docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	pages := map[string]string{}
	for _, path := range append(paths, checkout+"/README.md") {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		pages[path] = string(text)
	}
	return pages
}

func captures(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

var fenced = regexp.MustCompile("(?ms)^ *```.*?^ *```")

// anchors names a page's headings as GitHub does.
func anchors(page string) []string {
	var names []string
	seen := map[string]int{}
	for _, heading := range captures(`(?m)^#+ (.*)$`, fenced.ReplaceAllString(page, "")) {
		name := strings.ReplaceAll(regexp.MustCompile(`[^\pL\pN _-]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
		seen[name]++
		if seen[name] > 1 {
			name = fmt.Sprint(name, "-", seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}

func TestEveryLinkInTheManualResolves(t *testing.T) {
	pages := manual(t)
	for path, page := range pages {
		for _, link := range captures(`\]\(([^)\s]+)\)`, fenced.ReplaceAllString(page, "")) {
			if strings.Contains(link, "://") {
				continue
			}
			target := path
			file, anchor, anchored := strings.Cut(link, "#")
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, "%s links to %s", path, link) && anchored {
				assert.Contains(t, anchors(pages[target]), anchor, "%s links to %s", path, link)
			}
		}
		if name, ok := strings.CutPrefix(path, checkout+"/docs/"); ok {
			assert.True(t, strings.Contains(pages[checkout+"/README.md"], "(docs/"+name+")"), "the README's index lacks %s", name)
		}
	}
}

func TestTheManualAndTheCommandsAgree(t *testing.T) {
	pages := manual(t)
	var all string
	for path, page := range pages {
		all += page
		// A command in backquotes, or at the start of a line of an example.
		for _, line := range captures("(?m)(?:`|^    (?:\\$ )?)rackhand ([a-z][^`#|&>\n]*)", page) {
			line, _, _ = strings.Cut(line, " -- ")
			cmd, _, err := commandTree.Find(strings.Fields(line))
			if !assert.True(t, err == nil && cmd.HasParent(), "%s: rackhand %s", path, line) {
				continue
			}
			for _, flag := range captures(` --([a-z-]+)`, line) {
				assert.True(t, flag == "help" || cmd.Flag(flag) != nil, "%s: rackhand %s", path, line)
			}
		}
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			assert.True(t, strings.Contains(all, "--"+f.Name) || f.Shorthand != "" && strings.Contains(all, "`-"+f.Shorthand),
				"the manual lacks %s --%s", cmd.CommandPath(), f.Name)
		})
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	for _, cmd := range commandTree.Commands() {
		if cmd.GroupID != "" {
			assert.True(t, strings.Contains(pages[checkout+"/docs/commands.md"], "| `"+cmd.Name()),
				"commands.md lacks %s", cmd.Name())
			visit(cmd)
		}
	}
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var source strings.Builder
	for _, dir := range []string{"cmd/rackhand", "inventory", "ops"} {
		require.NoError(t, filepath.WalkDir(filepath.Join(checkout, dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := os.ReadFile(path)
			source.Write(text)
			return err
		}))
	}
	cells := captures("(?m)^\\| (`[^|]*`) \\|", manual(t)[checkout+"/docs/troubleshooting.md"])
	require.NotEmpty(t, cells)
	for _, message := range captures("`([^`]+)`", strings.Join(cells, " ")) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(message), "…", ".*")
		assert.True(t, regexp.MustCompile(pattern).MatchString(source.String()), "no message reads %q", message)
	}
}
