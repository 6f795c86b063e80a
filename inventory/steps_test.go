package inventory

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func titles(steps []Step) (all []string) {
	for _, s := range steps {
		all = append(all, s.Title)
	}
	return all
}

func TestUsePutsStepsOfTheSameSectionInPlace(t *testing.T) {
	inv := parse(t, `
nodes: []
workflows:
  top: {provision: [{run: a}, {use: mid}, {run: b}], configure: [{use: low}, {use: low}]}
  mid: {provision: [{use: low}, {run: m}]}
  low: {provision: [{run: b}], configure: [{run: c}]}
  flat: {provision: [{run: a}, {run: b}, {run: m}, {run: b}]}
tasks:
  both: {steps: [{use: one}, {reboot: true}]}
  one: {steps: [{local: l}]}
`)
	top := inv.Workflows["top"]
	assert.Equal(t, []string{"a", "b", "m", "b"}, titles(top.Provision))
	for i, s := range inv.Workflows["flat"].Provision {
		assert.Equal(t, s.Key, top.Provision[i].Key, "moving steps to another workflow must not outdate a node")
	}
	require.Len(t, top.Configure, 2)
	assert.NotEqual(t, top.Configure[0].Key, top.Configure[1].Key)
	assert.Equal(t, []string{"locally: l", "reboot"}, titles(inv.Tasks["both"].Steps))
	assert.Equal(t, Rollout{MaxUnavailable: Share{25, true}, Canary: 1}, top.Rollout)
	assert.True(t, inv.Tasks["one"].Drain)
}

func TestBadSteps(t *testing.T) {
	const netboot = "netboot: {interface: eth0, profiles: {p: {kernel: k}}}\n"
	doubling := "workflows:\n  w0: {provision: [{run: a}]}\n"
	for i := 1; i < 30; i++ {
		doubling += fmt.Sprintf("  w%d: {provision: [{use: w%d}, {use: w%[2]d}]}\n", i, i-1)
	}
	for text, want := range map[string]string{
		"workflows: {a: {provision: [{use: b}]}, b: {provision: [{use: a}]}}":         "uses form a cycle: a -> b -> a",
		"workflows: {base: {provision: [{use: bsae}]}}":                               `unknown workflow "bsae"; did you mean "base"?`,
		"workflows: {a: {configure: [{use: b}]}, b: {provision: [{run: x}]}}":         `workflow "b" has no configure`,
		"workflows: {a: {configure: [{use: a, when: x}]}}":                            "a step with use can have no other key",
		"workflows: {a: {configure: [{boot: disk}]}}":                                 "configure can't have the step boot",
		"workflows: {a: {provision: [{boot: disk, when: x}]}}":                        "boot takes neither when nor env",
		"workflows: {a: {configure: [{reboot: false}]}}":                              "does nothing",
		"workflows: {a: {configure: [{script: \"a\\nb\"}]}}":                          "script holds commands",
		"workflows: {a: {configure: [{upload: {from: a, to: b, owner: -R}}]}}":        "is not an owner",
		"workflows: {a: {configure: [{run: a, env: {A: hunter2,part}}]}}":             "a name in env has no value",
		"workflows: {a: {configure: [{run: a, env: {RACKHAND_NODE: x}}]}}":            "are rackhand's own",
		"workflows: {a: {configure: [{run: a, env: {A: {node: x, command: y}}}]}}":    `unknown node "x" in a secret`,
		"workflows: {a: {rollout: {max_unavailable: 0%}}}":                            "use a number that is at least 1, or 1% to 100%",
		"defaults: {ssh: {password: {node: a, command: b}}}":                          "password is not a valid secret",
		"tasks: {t: {steps: []}}":                                                     `task "t" has no steps`,
		netboot + "tasks: {t: {steps: [{netboot: p}, {run: x}]}}":                     "the task ends before the node has booted",
		netboot + "tasks: {t: {steps: [{netboot: p}, {reboot: true}, {boot: disk}]}}": "doesn't come back from a reboot",
		doubling: "comes to more than 10000 steps",
	} {
		_, err := Parse("/site/dc1.yaml", []byte("nodes: []\n"+text))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestASecretsValueIsNoPartOfAKey(t *testing.T) {
	key := func(step string) string {
		return parse(t, "nodes: []\ntasks: {t: {steps: ["+step+"]}}").Tasks["t"].Steps[0].Key
	}
	assert.Equal(t, key("{run: a, env: {A: one1}}"), key("{run: a, env: {A: two2}}"))
	assert.NotEqual(t, key("{run: a, env: {A: one1}}"), key("{run: a, env: {B: one1}}"))
	assert.NotEqual(t, key("{run: a}"), key("{run: a, when: b}"))
}

func TestWarningsOfCommands(t *testing.T) {
	for script, want := range map[string]string{
		"reboot":                              "reboot: true",
		"apt-get upgrade && sudo reboot":      "reboot: true",
		"systemctl --no-block reboot":         "reboot: true",
		"(sleep 2; /sbin/shutdown -r now) &":  "reboot: true",
		"one\ntwo":                            "set -e",
		"set -x\none\ntwo":                    "set -e",
		"test -e /run/reboot-required":        "",
		"echo no reboot needed":               "",
		"set -eu\none\ntwo":                   "",
		"set -o errexit\none\ntwo":            "",
		"# why\none \\\n  --flag &&\n  two\n": "",
	} {
		inv := parse(t, fmt.Sprintf("nodes: []\nworkflows:\n  w: {provision: [{run: %q}]}", script))
		if want == "" {
			assert.Empty(t, inv.Warnings, script)
		} else if assert.Len(t, inv.Warnings, 1, script) {
			assert.Contains(t, inv.Warnings[0].String(), "dc1.yaml:3: ")
			assert.Contains(t, inv.Warnings[0].String(), want)
		}
	}
}

func TestTemplatesListNodes(t *testing.T) {
	inv := parse(t, `
groups: {mon: {}}
nodes:
  - {name: z, group: mon, address: 192.0.2.9, rack: a}
  - {name: gone, group: mon, address: 192.0.2.5, absent: true}
  - {name: other, address: 192.0.2.2}
  - {name: a, group: mon, address: 192.0.2.1}
`)
	render := func(text string) (string, error) {
		path := filepath.Join(t.TempDir(), "peers")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		r, err := (&Upload{From: path, Template: true}).Open(inv.Node("other"))
		if err != nil {
			return "", err
		}
		var out strings.Builder
		_, err = io.Copy(&out, r)
		return out.String(), err
	}
	out, err := render(`{{range nodes "group=mon"}}{{.Name}}={{.Address}} {{end}}{{len (nodes "group=mon" "rack=a")}}`)
	require.NoError(t, err)
	assert.Equal(t, "z=192.0.2.9 a=192.0.2.1 1", out)
	_, err = render(`{{nodes "state=ready"}}`)
	assert.ErrorContains(t, err, "only by what the inventory says")
	_, err = render(`{{nodes "gruop=mon"}}`)
	assert.ErrorContains(t, err, `did you mean "group"`)
}
