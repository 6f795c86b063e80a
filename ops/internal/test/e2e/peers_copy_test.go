//go:build peers

package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

func TestPeerCopyAndInputUnderSudoThroughAJumpHost(t *testing.T) {
	laptop := twoNetworks(t)
	node := sshd.New(t, sshd.Config{Address: rackSubnet + "1", Port: 2200, Sudo: sshd.SudoWithPassword})
	node.Start()
	p := &peerSite{site: site{t: t, inventory: t.TempDir() + "/dc1.yaml"}}
	write(t, p.path("password"), sshd.Password)
	require.NoError(t, os.Chmod(p.path("password"), 0o600))
	write(t, p.inventory, fmt.Sprintf("nodes:\n  - {name: n1, address: %s, ssh: {user: %s, port: 2200, key: %s, "+
		"known_hosts: known_hosts, sudo: true, password: {file: password}}}\n", node.Address, sshd.User, node.KeyFile()))
	write(t, p.path("known_hosts"), "[*]:2200 "+string(ssh.MarshalAuthorizedKey(node.HostKey())))
	jump := p.behindOpenSSH(laptop, "")

	const size = 256 << 20
	large, err := os.Create(p.path("large"))
	require.NoError(t, err)
	_, err = io.CopyN(large, rand.NewChaCha8([32]byte{}), size)
	require.NoError(t, err)
	require.NoError(t, large.Close())
	sum := func(path string) string {
		file, err := os.Open(path)
		require.NoError(t, err)
		defer file.Close()
		h := sha256.New()
		_, err = io.Copy(h, file)
		require.NoError(t, err)
		return fmt.Sprintf("%x", h.Sum(nil))
	}

	// Only root can get into this folder.
	vault := filepath.Join(node.Home(), "vault")
	require.NoError(t, os.Mkdir(vault, 0o700))
	write(t, vault+"/large", "old")
	require.NoError(t, os.Chmod(vault+"/large", 0o640))
	require.NoError(t, os.Chown(vault+"/large", 1234, 5678))
	for _, args := range [][]string{{p.path("large"), "n1:vault"}, {"n1:vault/large", p.path("out")}} {
		copying := p.start(append([]string{"copy"}, args...)...)
		peak := peakMemory(copying)
		copying.exits(0)
		assert.Positive(t, peak)
		assert.Less(t, peak, size*3/4, "peak memory")
	}
	want := sum(p.path("large"))
	assert.Equal(t, want, sum(vault+"/large"))
	assert.Equal(t, want, sum(p.path("out/n1/large")))
	assert.Contains(t, p.run(0, "exec", "n1", "--", "stat -c '%a %u:%g' vault/large"), "640 1234:5678")
	assert.NotContains(t, node.Log(), "sftp")
	assert.Equal(t, 3, logins(jump))

	fed := p.command("exec", "n1", "--stdin", "--", "cat >vault/fed")
	fed.Stdin = strings.NewReader("one\x00\r\ntwo")
	out, err := fed.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, "one\x00\r\ntwo", read(t, vault+"/fed"))

	assert.Contains(t, p.run(1, "exec", "n1", "--timeout", "5s", "--", "echo $$ >pid; sleep 999"), "timed out after 5s")
	assert.Contains(t, p.run(1, "exec", "n1", "--", "kill -0 $(cat pid)"), "No such process")
}

// peakMemory watches the process until it ends. Its rusage won't do, since that starts from this test's own peak.
func peakMemory(p *process) (peak int) {
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes int
		if _, err := fmt.Sscan(line, &kibibytes); err == nil {
			peak = kibibytes << 10
		}
		select {
		case <-p.ended:
			return peak
		case <-time.After(20 * time.Millisecond):
		}
	}
}
