//go:build peers

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

func TestPeerFactsOfARealHost(t *testing.T) {
	says := func(script string) string {
		out, err := exec.Command("sh", "-c", script).Output()
		require.NoError(t, err, script)
		return strings.TrimSpace(string(out))
	}
	// Each fills a folder that becomes the host's whole PATH, or the start of it.
	for name, c := range map[string]struct{ install, rest string }{
		"dash":    {`ln -s "$(command -v dash)" sh`, ":/usr/bin:/bin"},
		"busybox": {`busybox --install -s .`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			bin, err := os.MkdirTemp("", name)
			require.NoError(t, err)
			defer os.RemoveAll(bin)
			says("cd " + bin + " && chmod 755 . && " + c.install)
			host := sshd.New(t, sshd.Config{Options: []string{"SetEnv PATH=" + bin + c.rest}})
			host.Start()
			dir := t.TempDir()
			write(t, filepath.Join(dir, "known_hosts"), host.KnownHostsLine())
			write(t, filepath.Join(dir, "inventory.yaml"), fmt.Sprintf(
				"version: 1\nnodes: [{name: n, address: %s, ssh: {user: %s, port: %d, key: %s, known_hosts: known_hosts}}]",
				host.Address, sshd.User, host.Port, host.KeyFile()))
			cmd := exec.Command(binary, "facts", "--json")
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
			out, err := cmd.Output()
			require.NoError(t, err, string(out))
			var doc struct{ Nodes []fleet.FactsReading }
			require.NoError(t, json.Unmarshal(out, &doc))

			f := doc.Nodes[0]
			assert.Equal(t, "it has no BMC", f.Reason)
			assert.Equal(t, says(`. /etc/os-release; echo "$PRETTY_NAME"`), f.OS)
			assert.Equal(t, says("uname -r"), f.Kernel)
			assert.Equal(t, says("nproc"), fmt.Sprint(f.CPUs))
			assert.Equal(t, says(`sed -n 's/^model name\s*: //p' /proc/cpuinfo | head -n 1`), f.CPUModel)
			assert.Equal(t, says(`awk '/^MemTotal/ {print $2}' /proc/meminfo`), fmt.Sprint(f.Memory>>10))
			for _, d := range f.Drives {
				assert.Equal(t, says("cat /sys/block/"+filepath.Base(d.Name)+"/size"), fmt.Sprint(d.Size/512))
			}
			for _, card := range f.NICs {
				assert.Contains(t, says("cat /sys/class/net/*/address"), card.MAC)
			}
		})
	}
}
