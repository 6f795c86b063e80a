//go:build peers

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

// The steps run as root, so they name only files in the login's home.
const stepKeysInventory = `
workflows:
  base:
    provision:
      - script: bash.sh
      - script: awk.awk
      - script: plain.sh
      - upload: {from: plain.sh, to: owned, owner: "sshd:nogroup", mode: "0640"}
      - upload: {from: plain.sh, to: mine, owner: rackpeer}
      - {run: echo wanted >>trace, when: test -e owned}
      - {run: echo unwanted >>trace, when: test -e missing}
      - name: use the token
        run: printf %s "$TOKEN" >token; printf 'the token is %s\n' "$TOKEN"
        when: test -n "$TOKEN"
        env: &token {TOKEN: {node: source, command: cat token}}
      - upload: {from: token.tmpl, to: rendered, template: true}
        env: *token
tasks:
  stranger:
    steps:
      - upload: {from: bash.sh, to: owned, owner: nosuchuser}
nodes:
`

func TestPeerScriptOwnerWhenAndASecretFromAnotherNode(t *testing.T) {
	t.Parallel()
	const token = "-n s3cr3t-one '\"; touch ran; $(touch ran) `touch ran` \\n %s {{.Name}} é\x1b[2J\n  s3cr3t-two *\n"
	s := site{t: t, inventory: filepath.Join(t.TempDir(), "dc1.yaml")}
	source := sshd.New(t, sshd.Config{})
	target := sshd.New(t, sshd.Config{Address: "127.0.0.2", Sudo: sshd.SudoWithoutPassword})
	source.Start()
	target.Start()
	const node = "  - {name: %s, address: %s, ssh: {user: rackpeer, known_hosts: known_hosts, port: %d, key: %s, %s}\n"
	for name, text := range map[string]string{
		"dc1.yaml": stepKeysInventory +
			fmt.Sprintf(node, "source", source.Address, source.Port, source.KeyFile(), "sudo: false}") +
			fmt.Sprintf(node, "target", target.Address, target.Port, target.KeyFile(),
				"sudo: true}, workflow: base"),
		"known_hosts": source.KnownHostsLine() + target.KnownHostsLine(),
		"bash.sh":     "#!/usr/bin/env bash\r\nwords=(bash \"$RACKHAND_NODE\")\r\ncat\r\necho \"${words[@]}\" >>trace\r\n",
		"awk.awk":     "#!/usr/bin/awk -f\nBEGIN { print \"awk\" >>\"trace\" }\n",
		"plain.sh":    "echo plain >>trace",
		"token.tmpl":  "{{.Env.TOKEN}}",
	} {
		write(t, s.path(name), text)
	}
	require.NoError(t, os.WriteFile(filepath.Join(source.Home(), "token"), []byte(token+"\n"), 0o644))
	file := func(name string) string { return filepath.Join(target.Home(), name) }

	shown := s.run(0, "--plan") + s.run(0, "apply", "--yes")
	assert.Equal(t, "bash target\nawk\nplain\nwanted\n", read(t, file("trace")))
	assert.Contains(t, shown, "skipped")
	assert.Equal(t, token, read(t, file("token")))
	assert.Equal(t, token, read(t, file("rendered")))
	assert.NoFileExists(t, file("ran"))
	assert.NoFileExists(t, filepath.Join(source.Home(), "ran"))
	owners := s.run(0, "exec", "target", "--", "stat -c '%n %U:%G %a' owned mine")
	assert.Contains(t, owners, "owned sshd:nogroup 640")
	assert.Regexp(t, `mine rackpeer:\w+ 644`, owners)
	s.requireNothingToDo()

	assert.Contains(t, s.run(1, "run", "stranger", "target", "--yes"), "nosuchuser")
	assert.Equal(t, "echo plain >>trace", read(t, file("owned")), "an upload that fails leaves the old file")

	shown += s.run(0, "logs", "target") + s.run(0, "logs", "source") + s.run(0, "history")
	assert.Contains(t, shown, "the token is")
	assert.NotRegexp(t, "s3cr3t|\x1b", shown)
	for _, folder := range []string{s.path(".rackhand"), file(".rackhand")} {
		require.NoError(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			// The node keeps what a step printed, as it was printed.
			if err == nil && entry.Type().IsRegular() && filepath.Ext(path) != ".out" {
				assert.False(t, strings.Contains(read(t, path), "s3cr3t"), "%s holds the secret", path)
			}
			return err
		}))
	}
}
