//go:build peers

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

// byAddress is an inventory that takes only keys from OpenSSH's configuration.
func byAddress(d *desk, keys string) string {
	return fmt.Sprintf("nodes: [{name: n, address: 127.0.0.1, ssh: {user: rackpeer, port: %d, %s}}]", d.box.Port, keys)
}

func TestPeerAcceptNewAlwaysRefusesTheNextKey(t *testing.T) {
	for name, s := range map[string]struct{ script, keys string }{
		"known in another file":  {usualKnown, "known_hosts: own"},
		"known without its port": {`known 127.0.0.1 .ssh/known_hosts`, ""},
		"ssh remembers no key":   {`config "UserKnownHostsFile /dev/null" "StrictHostKeyChecking no"`, "config: true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, sshd.Config{})
			d.sh(usualKey + s.script)
			d.start()
			inventory := byAddress(d, "host_keys: accept-new, "+s.keys)
			out, ok := d.logsIn(inventory)
			require.True(t, ok, out)
			d.box.Stop()
			d.sh(`cp ca host; cp ca.pub host.pub`)
			d.box.Start()
			out, _ = d.logsIn(inventory)
			assert.Contains(t, out, "has changed")
		})
	}
}

func TestPeerTheConfigurationOverrulesNoPinOfAnEarlierInventory(t *testing.T) {
	for _, script := range []string{
		`known other .ssh/known_hosts; config "HostKeyAlias other"`, `known "$BOX" .ssh/known_hosts2`,
	} {
		d := newDesk(t, sshd.Config{})
		d.sh(usualKey + `echo "$BOX $(cat ca.pub)" >.ssh/known_hosts; ` + script)
		d.start()
		out, _ := d.logsIn(byAddress(d, ""))
		assert.Contains(t, out, "has changed", script)
	}
}

func TestPeerAnEarlierInventoryKeepsItsAgent(t *testing.T) {
	t.Parallel()
	d := newDesk(t, sshd.Config{})
	d.startAgent()
	d.sh(usualKnown + `ssh-add -q key; config "IdentityAgent ~/elsewhere"`)
	d.start()
	out, ok := d.logsIn(byAddress(d, ""))
	assert.True(t, ok, out)
}

func TestPeerExecFollowsNoAliasToAnotherNode(t *testing.T) {
	t.Parallel()
	d := newDesk(t, sshd.Config{})
	other := sshd.New(t, sshd.Config{})
	other.Start()
	write(t, d.path("other_hosts"), other.KnownHostsLine())
	d.sh(usualKey + usualKnown + fmt.Sprintf(`cat other_hosts >>.ssh/known_hosts; cat key.pub >%s
		config "Host box2" "HostName 127.0.0.1" "Port %d" "User rackpeer"`, other.AuthorizedKeysFile(), other.Port))
	d.start()
	const inventory = "nodes: [{name: n, address: box, ssh: {config: true}}, {name: m, address: box2, ssh: {config: true}}]" +
		buildsSomething
	out, ok := d.rackhand(inventory, "apply", "--yes")
	require.True(t, ok, out)
	out, ok = d.logsIn(inventory)
	require.True(t, ok, out)

	d.sh(fmt.Sprintf(`sed -i "s/Port $PORT/Port %d/" .ssh/config`, other.Port))
	out, ok = d.logsIn(inventory)
	assert.False(t, ok)
	assert.Regexp(t, `marked as m.*~/\.ssh/config`, out)
}

func TestPeerARefusalWithoutPAMIsARefusal(t *testing.T) {
	t.Parallel()
	d := newDesk(t, sshd.Config{Options: []string{"UsePAM no", "KbdInteractiveAuthentication yes"}})
	d.sh(usualKnown + `cp ca .ssh/id_ed25519`)
	d.start()
	out, _ := d.logsIn(asNode(""))
	assert.Contains(t, out, `rejected user "rackpeer"`)
}

func TestPeerAnInstallNeverTakesAnotherKeyForSSHKey(t *testing.T) {
	t.Parallel()
	d := newDesk(t, sshd.Config{})
	d.startAgent()
	d.sh(usualKnown + `ssh-add -q ca; ` + pemKey + `rm pem.pub`)
	d.start()
	out, ok := d.rackhand(`
netboot: {listen: 127.0.0.1, profiles: {installer: {kernel: key.pub, initrd: key.pub}}}
nodes: [{name: n, address: box, mac: "00:00:5e:00:53:11", ssh: {config: true, key: pem}, workflow: w}]
workflows: {w: {provision: [{netboot: installer}, {boot: disk}]}}`, "provision", "n", "--plan")
	assert.False(t, ok)
	assert.Contains(t, out, "ssh-keygen -y -f")
}
