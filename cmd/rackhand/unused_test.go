//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
)

// leaves lists the commands that do something, without the program's name.
func leaves(cmd *cobra.Command) map[string]*cobra.Command {
	if !cmd.HasSubCommands() {
		return map[string]*cobra.Command{strings.TrimPrefix(cmd.CommandPath(), "rackhand "): cmd}
	}
	all := map[string]*cobra.Command{}
	for _, child := range cmd.Commands() {
		for line, leaf := range leaves(child) {
			all[line] = leaf
		}
	}
	return all
}

func TestEveryCommandWithOutWritesTheFileOrRefuses(t *testing.T) {
	commands := leaves(rootCommand(newApp()))
	s := newSite(t, "w1")
	s.run(0, "apply --yes")
	saved := 0
	for line, cmd := range commands {
		if cmd.Flags().Lookup("out") == nil {
			continue
		}
		file := filepath.Join(t.TempDir(), "plan.json")
		words := []string{"w1", "--plan", "--out", file}
		if line == "exec" {
			words = append(words, "--", "true")
		}
		p := s.command(line, words...).start()
		<-p.ended
		if p.ProcessState.Success() {
			assert.FileExists(t, file, line)
			saved++
		} else {
			assert.NoFileExists(t, file, line)
			assert.NotEmpty(t, p.err.String(), line)
		}
	}
	assert.Greater(t, saved, 10)

	s.run(4, "exec w1 --plan --out f -- true").warns("--plan --json >")
	s.run(0, "exec w1 --plan --json -- true").prints(`"w1/exec"`)
	s.run(4, "cancel w1 --plan --out f").warns("can't run cancel")
	s.run(4, "apply --plan --out", "").warns("--out names no file")
	s.run(4, "--plan --out", "").warns("--out names no file")
}

func TestAGlobalFlagIsNotIgnoredInSilence(t *testing.T) {
	s := newSite(t, "w1")
	for _, line := range []string{"man", "completion bash", "help apply"} {
		s.run(0, line+" --json").warns("--json has no effect")
	}
	assert.NoError(t, os.WriteFile(filepath.Join(s.dir, "servers.csv"), []byte("name,address\nw1,192.0.2.1\n"), 0o600))
	for _, line := range []string{"import servers.csv", "schema", "man", "completion bash"} {
		s.run(0, line+" -i dc1.yaml").warns("-i has no effect")
	}
	for _, line := range []string{"status", "power status", "sensors", "events", "logs", "history", "validate", "cancel w1"} {
		s.run(0, line+" --parallel 1").warns("--parallel has no effect")
	}
	for _, line := range []string{"--plan", "power on w1 --plan", "exec w1 --plan -- true"} {
		assert.NotContains(t, s.run(0, "--parallel 1 -i "+s.Inventory()+" "+line).all(), "no effect")
	}
}

func TestAChangesFlagIsNotIgnoredInSilence(t *testing.T) {
	s := newSite(t, "w1")
	s.run(0, "apply --yes")
	s.run(0, "teardown w1 --plan --confirm w2").warns("--confirm has no effect")
	s.run(0, "identify w1 --force quorum").warns("--force quorum has no effect")
	s.run(0, "reboot w1 --force pools --plan").warns("--force pools has no effect")
	s.run(4, "cancel -l state=ready --plan --offline").warns("with --offline")
}
