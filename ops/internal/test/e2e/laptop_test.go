//go:build peers || metal

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

const jumpAddress = "203.0.113.1"

// newLaptop must be called in the rack's own namespace. The result runs a command in another, from where only
// jumpAddress can be reached.
func newLaptop(t *testing.T) (laptop []string) {
	t.Helper()
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	require.NoError(t, holder.Start())
	t.Cleanup(func() { _ = holder.Process.Kill(); _ = holder.Wait() })
	laptop = []string{"nsenter", fmt.Sprintf("--net=/proc/%d/ns/net", holder.Process.Pid)}
	out, err := exec.Command("sh", "-ec", fmt.Sprintf(`
		ip link set lo up
		ip link add uplink type veth peer name wifi netns %d
		ip address add %s/24 dev uplink
		ip link set uplink up
		%s sh -ec 'ip link set lo up; ip address add 203.0.113.2/24 dev wifi; ip link set wifi up'`,
		holder.Process.Pid, jumpAddress, strings.Join(laptop, " "))).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return laptop
}

// behindOpenSSH puts the site's operator on the laptop, whose ~/.ssh/config knows the jump host as bastion.
func (p *site) behindOpenSSH(laptop []string, hosts string) *sshd.Server {
	jump := sshd.New(p.t, sshd.Config{
		Hosts: hosts, Options: []string{"DisableForwarding no", "ListenAddress " + jumpAddress + ":22"},
	})
	jump.Start()
	p.wrap = laptop
	require.NoError(p.t, os.MkdirAll(p.path(".ssh"), 0o700))
	write(p.t, p.path(".ssh/config"),
		fmt.Sprintf("Host bastion\n HostName %s\n User %s\n IdentityFile %s\n", jumpAddress, sshd.User, jump.KeyFile()))
	write(p.t, p.path(".ssh/known_hosts"), jumpAddress+" "+string(ssh.MarshalAuthorizedKey(jump.HostKey())))
	write(p.t, p.inventory, "jump: {address: bastion, relay: "+binary+"}\n"+read(p.t, p.inventory))
	return jump
}
