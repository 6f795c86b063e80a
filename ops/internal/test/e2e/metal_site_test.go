//go:build metal

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/metal"
)

// A metalSite is a network of virtual machines, and an operator who has an SSH key and a checkout.
type metalSite struct {
	site
	*metal.Network
	repository string
}

// newMetal is for a test that boots the in-memory system.
func newMetal(t *testing.T) *metalSite {
	t.Helper()
	require.FileExists(t, "../../../../bin/installer/initrd.img", "build it with: make installer")
	return newMetalSite(t)
}

// newMetalSite puts the inventory in a folder whose ../bin is the repository's.
func newMetalSite(t *testing.T) *metalSite {
	t.Helper()
	repository, err := filepath.Abs("../../../..")
	require.NoError(t, err)
	m := &metalSite{Network: metal.NewNetwork(t), repository: repository}
	m.site = site{
		t: t, inventory: filepath.Join(t.TempDir(), "examples/dc1.yaml"),
		env: []string{"BMC_PASSWORD=" + metal.Password}, wrap: m.Wrap,
	}
	require.NoError(t, os.MkdirAll(m.path(".ssh"), 0o700))
	require.NoError(t, os.Symlink(filepath.Join(repository, "bin"), m.path("../bin")))
	out, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", m.path(".ssh/id_ed25519")).CombinedOutput()
	require.NoError(t, err, string(out))
	return m
}

// succeeds runs rackhand, and logs what it said and how long it took.
func (m *metalSite) succeeds(args ...string) {
	m.t.Helper()
	began := time.Now()
	out := m.run(0, args...)
	m.t.Logf("rackhand %s took %s:\n%s", strings.Join(args, " "), time.Since(began).Round(time.Second), out)
}

// ssh logs in with OpenSSH, which accepts only the host key that rackhand has put in known_hosts.
func (m *metalSite) ssh(address, script string) string {
	m.t.Helper()
	out, err := m.Command("ssh", "-F", "/dev/null", "-i", m.path(".ssh/id_ed25519"), "-o",
		"IdentityAgent=none", "-o", "BatchMode=yes",
		"-o", "StrictHostKeyChecking=yes", "-o", "UserKnownHostsFile="+m.path(".ssh/known_hosts"),
		"root@"+address, script).CombinedOutput()
	require.NoError(m.t, err, string(out))
	return strings.TrimSpace(string(out))
}
