//go:build peers

package sshconfig

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	blocks = []string{
		"Host a", "Host a b", "Host * !a", "Host *.example", "Host ?", `Host "b"`,
		"host=a # comment", "Match all", "Match host a,b.example",
		"Match host *.example", "Match originalhost a", "Match !host a", "Match user ann", "Match exec true", "Match exec false",
		`Match exec "test %h = a.example"`, "Match final", "Match final host a.example",
		"Match canonical", "Match host b user bob",
		"Match !exec false host a*", "Match host=a", `Match exec="true" user = ann`, "Match !originalhost= b",
	}
	settings = []string{
		"HostName %h.example", "HostName B.example", "User ann", "user=bob", `User "cy"`, "Port 2200", "Port = 23 # comment",
		"HostKeyAlias nick", "ProxyJump edge", "ProxyJump none", "ProxyCommand none", "ProxyCommand cat -", "IdentitiesOnly yes",
		"IdentitiesOnly no", "IdentityFile /one", `IdentityFile "/two keys"`,
		"UserKnownHostsFile /x /y", "UserKnownHostsFile /%h-%r-%p",
		"Include DIR/more",
	}
)

func TestPeerResolvesAsSSHDoes(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 0)), t.TempDir()
	draw := func(name string, count int, from []string) string {
		var text string
		for range count {
			if random.IntN(3) == 0 {
				text += blocks[random.IntN(len(blocks))] + "\n"
			}
			text += "\t" + strings.ReplaceAll(from[random.IntN(len(from))], "DIR", dir) + "\n"
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return text
	}
	for range 300 {
		text := draw("config", 12, settings) + "--- more\n" + draw("more", 4, settings[:len(settings)-1])
		alias := []string{"a", "b", "c.example"}[random.IntN(3)]
		out, err := exec.Command("ssh", "-G", "-F", filepath.Join(dir, "config"), alias).Output()
		require.NoError(t, err, text)
		want := map[string][]string{}
		for line := range strings.Lines(string(out)) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			if !strings.HasPrefix(value, "~") && !strings.Contains(value, "/.ssh/") { // its defaults
				want[key] = append(want[key], value)
			}
		}
		c, _ := Load()
		c.lines, err = c.read(filepath.Join(dir, "config"), dir, 0)
		require.NoError(t, err)
		h, err := c.Resolve(Query{Alias: alias})
		require.NoError(t, err)
		known := strings.Join(h.UserKnownHosts, " ")
		if strings.Contains(known, "/.ssh/") {
			known = ""
		}
		for key, got := range map[string]string{
			"hostname": h.HostName, "user": h.User, "port": fmt.Sprint(h.Port), "hostkeyalias": h.HostKeyAlias,
			"proxyjump": h.ProxyJump, "proxycommand": h.ProxyCommand, "identityfile": strings.Join(h.IdentityFiles, "|"),
			"userknownhostsfile": known,
		} {
			require.Equal(t, strings.Join(want[key], "|"), got, "%s of %s in:\n%s", key, alias, text)
		}
	}
}
