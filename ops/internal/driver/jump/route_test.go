package jump

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/jump/jumptest"
)

func withConfig(t *testing.T, text string) (home string) {
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("SSH_AUTH_SOCK", "")
	require.NoError(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(home, ".ssh", "config"), []byte(text), 0o600))
	return home
}

func TestSSHConfigFillsInWhatTheInventoryLeavesOut(t *testing.T) {
	home := withConfig(t, strings.ReplaceAll(`Include more
Match exec "exit 1"
  User wrong
Host	other dc1 # the bastion
  HostName=%h.example.net
  Port 2200
  IdentityFile "~/my keys/%r"
  ProxyJump me@edge:2022,[2001:db8::1]
Match host edge,inner
  HostName %h.example.org
Host inner
  ProxyJump ignored
Host *
  User ops
  Port 22
`, "\n", "\r\n"))
	require.NoError(t, os.WriteFile(filepath.Join(home, ".ssh", "more"),
		[]byte("Host dc1\n  UserKnownHostsFile ~/dc1 ~/second\n"), 0o600))
	hops, err := route([]inventory.Hop{{Address: "dc1", User: "ann"}, {Address: "inner", Port: 23, KnownHosts: "/site/hosts"}})
	require.NoError(t, err)
	var got []string
	for _, h := range hops {
		got = append(got, strings.ReplaceAll(fmt.Sprintf("%s@%s %d %s %v", h.User,
			h.HostName, h.Port, cmp.Or(h.SSH.KnownHosts, h.UserKnownHosts[0]), h.IdentityFiles), home, "~"))
	}
	assert.Equal(t, []string{
		"me@edge.example.org 2022 ~/.ssh/known_hosts []",
		"ops@2001:db8::1 22 ~/.ssh/known_hosts []",
		"ann@dc1.example.net 2200 ~/dc1 [~/my keys/ann]",
		"ops@inner.example.org 23 /site/hosts []",
	}, got)
}

func TestAnIncludedFileIsReadLikeTheFirst(t *testing.T) {
	home := withConfig(t, "Host other\n Include theirs\nHost dc1\n Include ou*\n Port 2200\n")
	for name, text := range map[string]string{
		"theirs": "Host *\n User wrong\n",
		"ours":   "Match exec false\n User wrong\nMatch host dc1\n User ops\nMatch final all\n Port 1",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(home, ".ssh", name), []byte(text), 0o600))
	}
	hops, err := route([]inventory.Hop{{Address: "dc1"}})
	require.NoError(t, err)
	assert.Equal(t, "ops 2200", fmt.Sprint(hops[0].User, " ", hops[0].Port))
}

func TestABadSSHConfigIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"ProxyJump dc1": "circle", "Port ssh": "Port of dc1",
		"ProxyJump a:b":  "[USER@]HOST[:PORT]",
		"Include config": "includes itself",
	} {
		withConfig(t, text+"\n")
		_, err := route([]inventory.Hop{{Address: "dc1"}})
		assert.ErrorContains(t, err, "~/.ssh/config")
		assert.ErrorContains(t, err, want)
	}
}

func TestALoginFromSSHConfigAlone(t *testing.T) {
	s := jumptest.Start(t)
	withConfig(t, fmt.Sprintf("Host dc1\nHostName 127.0.0.1\nPort %d\nUser ops\nIdentityFile ~/gone\nIdentityFile %s\nUserKnownHostsFile %s\n",
		s.Hop.Port, s.Hop.Key, s.Hop.KnownHosts))
	l := New([]inventory.Hop{{Address: "dc1"}})
	defer l.Close()
	_, err := l.Await(t.Context(), 0)
	assert.NoError(t, err)
}

func TestHopsUpToThisMachineAreSkipped(t *testing.T) {
	withConfig(t, "")
	here, err := os.Hostname()
	require.NoError(t, err)
	assert.Equal(t, here == "localhost", New([]inventory.Hop{{Address: "edge.invalid"}, {Address: here}}) != nil)
	assert.NotNil(t, New([]inventory.Hop{{Address: here}, {Address: "inner.invalid"}}))
	assert.NotNil(t, New([]inventory.Hop{{Address: "127.0.0.1", Port: 2222}}), "that is the near end of a tunnel")
	assert.False(t, resolvesToLocal("localhost", []net.IP{net.IPv6loopback}))
}
