//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/internal/command"
)

func TestBadUsageExits4AndTouchesNothing(t *testing.T) {
	s := newSite(t, "w1")
	for line, cause := range map[string]string{
		"":                            "--plan",
		"aply":                        "did you mean apply",
		"help nope":                   `unknown command "nope"`,
		"completion nope":             "bash",
		"apply --nope":                "unknown flag",
		"--yes":                       "needs a command",
		"--json":                      "needs a command",
		"power":                       "status, on, off, soft, cycle",
		"power of w1 --yes":           `not "of"`,
		"boot usb w1":                 "pxe, disk, bios",
		"teardown --yes":              "needs node names",
		"power off --yes":             "needs node names",
		"apply w9 --yes":              "w9",
		"apply w[1- --yes":            "w[1-",
		"status w9":                   "w9",
		"logs w9":                     "w9",
		"history w9":                  "w9",
		"power status w9":             "w9",
		"apply , --yes":               "empty",
		"apply w1 --all --yes":        "not both",
		"apply -l rack --yes":         "KEY=VALUE",
		"apply --offline --yes":       "--offline needs --plan",
		"apply --detailed-exitcode":   "--detailed-exitcode needs --plan",
		"apply --plan --watch":        "--watch",
		"apply --force all --yes":     "quorum, pools, drain or identity",
		"apply --parallel 0 --yes":    "at least 1",
		"apply --confirm= ":           "names no node",
		"apply --confirm w[":          "--confirm",
		"apply --inventory= --yes":    "names no file",
		"power on w1 --stagger=-1s":   "negative",
		"join w1 --reason because":    "unknown flag",
		"logs -n -1":                  "number of lines",
		"exec w1 uptime":              "after --",
		"exec w1 --":                  "after --",
		"exec -- uptime":              "needs node names",
		"exec w1 --offline -- uptime": "needs --plan",
		"validate dc1.yaml":           "-i FILE",
		"status -i missing.yaml":      "no such file",
	} {
		assert.Empty(t, s.run(4, line).warns(cause).out.String(), line)
	}
	s.run(4, "apply --yes", "").warns("empty")
	assert.Zero(t, s.Stats("w1").Logins)
}

func TestEveryCommandHasAnExample(t *testing.T) {
	s := newDesk(t)
	for _, cmd := range rootCommand(newApp()).Commands() {
		if cmd.GroupID != "" {
			s.run(0, cmd.Name()+" --help").prints("Examples:\n  rackhand " + cmd.Name())
		}
	}
	s.run(0, "help power off").prints("--stagger", "--reason")
	assert.Regexp(t, `^rackhand \S+\n$`, s.run(0, "--version").out.String())
}

func TestInitWritesAValidInventoryOnce(t *testing.T) {
	s := newDesk(t)
	s.run(3, "init --read-only").warns("read-only")
	s.run(0, "init --plan").prints("Would write")
	assert.NoFileExists(t, filepath.Join(s.dir, "inventory.yaml"))
	s.run(0, "init").prints("Wrote inventory.yaml")
	s.run(0, "validate").prints("inventory.yaml is valid")
	s.run(0, "init -i dc1.yaml").prints("rackhand --plan -i dc1.yaml")
	s.run(0, "validate -i dc1.yaml --json").prints(`"name": "dc1"`)
	s.run(3, "init -i nowhere/dc1.yaml").warns("no such file")

	mine := filepath.Join(s.dir, "mine.yaml")
	require.NoError(t, os.WriteFile(mine, []byte("nodes: [{hostname: a}]\n"), 0o600))
	s.run(3, "init -i mine.yaml").warns("exists already")
	s.run(4, "validate -i mine.yaml").warns("mine.yaml:1:", "hostname")
}

func TestValidateJSONHidesSecrets(t *testing.T) {
	s := newDesk(t)
	text := "nodes: [{name: a, mac: 52:54:00:00:00:AB, bmc: {address: 127.0.0.1, user: admin, password: hunter22}}]\n"
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "inventory.yaml"), []byte(text), 0o600))
	p := s.run(0, "validate --json").prints(`"version": 1`, `"52:54:00:00:00:ab"`, `"ipmi://127.0.0.1:623"`, "[secret]")
	assert.NotContains(t, p.all(), "hunter22")
}

func TestAStoreThatCannotBeOpenedIsARefusal(t *testing.T) {
	s := newSite(t, "w1")
	store := decode[struct{ Store string }](t, s.run(0, "--plan --offline --json").out.String()).Store
	require.NoError(t, os.MkdirAll(filepath.Dir(store), 0o700))
	require.NoError(t, os.WriteFile(store, []byte("no folder"), 0o600))
	s.run(3, "apply --yes").warns(store)
	assert.False(t, s.Powered("w1"))
}

func TestTablesHaveEveryVerb(t *testing.T) {
	s := newDesk(t)
	for _, c := range command.All {
		path, flag := c.Typed()
		words := strings.Join(path, " ")
		s.run(0, words+" --help").prints("rackhand "+words, "--plan", "--"+flag)
	}
}
