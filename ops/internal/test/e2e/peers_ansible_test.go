//go:build peers

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

// The example is taken as it is, down to its nodes. Those are on loopback here, and only ~/.ssh/config knows
// their user, ports and keys.
func TestPeerAnsibleExample(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("ansible-playbook")
	require.NoError(t, err, "apt-get install ansible-core")
	d := newDesk(t, sshd.Config{})
	s := site{t: t, inventory: d.path("dc1.yaml"), env: d.env, wrap: d.wrap()}
	require.NoError(t, os.CopyFS(s.path("ansible"), os.DirFS("../../../../examples/ansible")))
	text, _, found := strings.Cut(read(t, "../../../../examples/ansible.yaml"), "\nnodes:")
	require.True(t, found)

	ran := d.path("ran")
	contacts := []string{
		fmt.Sprintf(`{{ lookup('pipe', 'touch %s') }} {%% if %%} $(touch %[1]s) '" a=b \n é`, ran) + "\nsecond line",
		`[1,2, "three"]`,
		`0x10`,
	}
	text += "\nnodes:\n"
	var notes []string
	var config, knownHosts string
	subnet := newSubnet()
	for i, contact := range contacts {
		host := sshd.New(t, sshd.Config{
			Address: fmt.Sprint(subnet, 11+i), Options: []string{"Subsystem sftp internal-sftp"},
		})
		host.Start()
		text += fmt.Sprintf("  - {name: web%d, workflow: web, address: %s, vars: {contact: %q}}\n",
			i+1, host.Address, contact)
		config += fmt.Sprintf("Host %s\n User %s\n Port %d\n IdentityFile %s\n",
			host.Address, sshd.User, host.Port, host.KeyFile())
		knownHosts += host.KnownHostsLine()
		notes = append(notes, filepath.Join(host.Home(), "CONTACT"))
	}
	write(t, s.inventory, text)
	write(t, s.path(".ssh/config"), config)
	write(t, s.path(".ssh/known_hosts"), knownHosts)
	s.run(0, "apply", "--yes")
	command := []string{"run", "playbook", "--all", "--canary", "1", "--max-unavailable", "2"}

	s.edit(fmt.Sprintf("%q", contacts[0]), `""`)
	assert.Contains(t, s.run(1, append(command, "--yes")...), "Set vars.contact")
	for _, note := range notes {
		assert.NoFileExists(t, note, "the canary failed")
	}

	write(t, s.inventory, text)
	assert.Equal(t, []string{"web1", "web2 web3"}, s.roll(0, command...))
	for i, note := range notes {
		assert.Equal(t, fmt.Sprintf("web%d is looked after by %s\n", i+1, contacts[i]), read(t, note))
	}
	assert.NoFileExists(t, ran)
	s.awaitState("ready", "web1", "web2", "web3")
}
