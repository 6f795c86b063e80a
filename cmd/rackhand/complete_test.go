//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/manpage"
)

// offers completes the line's last word, which is empty after a space. The last offer is cobra's directive.
func (s *site) offers(line string) string {
	var words []string
	for offer := range strings.Lines(s.run(0, "__completeNoDesc", strings.Split(line, " ")...).out.String()) {
		words = append(words, strings.TrimSpace(offer))
	}
	return strings.Join(words, " ")
}

func TestCompletion(t *testing.T) {
	s := newDesk(t)
	for name, text := range map[string]string{
		"inventory.yaml": `
defaults: {bmc: {user: admin, password: {command: touch secret-was-read}}}
nodes:
  - {name: "cp[1-2]", rack: a1, bmc: "127.0.0.1:[1-2]", labels: {role: control}}
  - {name: w1, rack: a2, labels: {role: "$(touch ran)"}}
`,
		"other.yaml":  "nodes: [{name: x1}]",
		"broken.yaml": "nodes: [{name: x1, rakc: a1}]",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
	}
	require.NoError(t, syscall.Mkfifo(filepath.Join(s.dir, "pipe"), 0o600))
	for line, want := range map[string]string{
		"status ":                     "cp1 cp2 w1 :4",
		"power off c":                 "cp1 cp2 :4",
		"drain cp[1-2] ":              "w1 :4",
		"drain cp1,c":                 "cp1,cp2 :4",
		"drain cp[1,":                 ":4",
		"drain --all ":                ":4",
		"--plan w":                    "w1 :4",
		"w":                           ":4",
		"ssh ":                        "cp1 cp2 w1 :4",
		"ssh w1 ":                     ":4",
		"exec w1 c":                   "cp1 cp2 :4",
		"exec w1 -- ":                 ":4",
		"teardown w1 --confirm w":     "w1 :4",
		"status -l ":                  "alert= drift= member= outdated= power= rack= role= state= :6",
		"status -l rack=":             "rack=a1 rack=a2 :4",
		"status --label=role=":        "role=control :4",
		"retry -l state=e":            "state=error :4",
		"leave w1 --force ":           "quorum pools drain identity :4",
		"console w1 --force ":         "identity :4",
		"drain w1 --reason ":          ":4",
		"status --parallel ":          ":4",
		"validate ":                   ":4",
		"boot ":                       "pxe disk bios :4",
		"apply --from ":               ":0",
		"status -i ":                  ":0",
		"-i other.yaml status ":       "x1 :4",
		"status -i broken.yaml ":      ":4",
		"status -i broken.yaml -l ":   ":4",
		"status -i missing.yaml ":     ":4",
		"status -i pipe --label rack": ":4",
	} {
		assert.Equal(t, want, s.offers(line), line)
	}
	left, err := os.ReadDir(s.dir)
	require.NoError(t, err)
	assert.Len(t, left, 4, "completion makes no store, and runs no secret's command")
}

func TestCompletionScriptsEndAFlagAtItsFirstEqualsSign(t *testing.T) {
	s := newDesk(t)
	for _, shell := range []string{"zsh", "fish"} {
		s.run(0, "completion "+shell).prints("'^-[^=]*='", " __complete ")
		s.run(0, "completion "+shell+" --no-descriptions").prints(" __completeNoDesc ")
	}
}

func TestHelpAndTheManPageCoverEveryCommand(t *testing.T) {
	page := newDesk(t).run(0, "man").out.String()
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		assert.Contains(t, cmd.Example, cmd.CommandPath())
		for _, child := range cmd.Commands() {
			visit(child)
		}
		if cmd.HasSubCommands() || cmd.GroupID+cmd.Parent().GroupID == "" {
			return
		}
		_, section, found := strings.Cut(page, `.SS "`+manpage.RoffEscapes.Replace(cmd.Parent().CommandPath()+" "+cmd.Use)+`"`)
		require.True(t, found, cmd.CommandPath())
		section, _, _ = strings.Cut(section, "\n.S")
		cmd.NonInheritedFlags().VisitAll(func(f *pflag.Flag) {
			assert.Contains(t, section, manpage.RoffEscapes.Replace("--"+f.Name))
		})
	}
	visit(commandTree)
}

// commandTree is built before tests run in parallel, since building one sets a global of cobra's.
var commandTree = rootCommand(newApp())
