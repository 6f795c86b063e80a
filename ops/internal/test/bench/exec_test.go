//go:build peers && bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

// startHosts runs one OpenSSH server that stands for all the nodes, at any address on port 2200.
// It returns what rackhand and what ssh need to know of it.
func startHosts(b *testing.B, dir string) (_ *sshd.Server, defaults, config string) {
	hosts := sshd.New(b, sshd.Config{Port: 2201, Options: []string{"ListenAddress 0.0.0.0:2200", "MaxStartups 200"}})
	hosts.Start()
	known := write(b, dir+"/known_hosts", "[*]:2200 "+string(ssh.MarshalAuthorizedKey(hosts.HostKey())))
	defaults = fmt.Sprintf("defaults: {ssh: {user: %s, port: 2200, key: %s, known_hosts: %s}}\n",
		sshd.User, hosts.KeyFile(), known)
	return hosts, defaults, sshConfig(hosts.KeyFile(), known)
}

// sshConfig names the key exchange and the cipher, since ssh would choose ones that cost it more than rackhand's do.
func sshConfig(keyFile, knownHosts string) string {
	return fmt.Sprintf("Host *\n User %s\n Port 2200\n IdentityFile %s\n UserKnownHostsFile %s\n"+
		" KexAlgorithms curve25519-sha256\n Ciphers aes128-gcm@openssh.com\n BatchMode yes\n", sshd.User, keyFile, knownHosts)
}

func BenchmarkExec(b *testing.B) {
	needs(b, "clush", "pdsh")
	const count, nodes = 100, "127.9.9.[1-100]"
	for _, throughJump := range []bool{false, true} {
		b.Run(fmt.Sprint("jump=", throughJump), func(b *testing.B) {
			dir := b.TempDir()
			hosts, inventory, config := startHosts(b, dir)
			inventory += fmt.Sprintf("nodes: [{name: \"n[1-%d]\", address: %q}]\n", count, nodes)
			if throughJump {
				// The peers log in once for each node, which the usual MaxStartups would cut short.
				jump := sshd.New(b, sshd.Config{Options: []string{"DisableForwarding no", "MaxStartups 200"}})
				jump.Start()
				known := write(b, dir+"/jump_hosts", jump.KnownHostsLine())
				inventory += fmt.Sprintf("jump: {address: %s, port: %d, user: %s, key: %s, known_hosts: %s}\n",
					jump.Address, jump.Port, sshd.User, jump.KeyFile(), known)
				config = fmt.Sprintf("Host jump\n HostName %s\n Port %d\n IdentityFile %s\n UserKnownHostsFile %s\nHost 127.9.9.*\n ProxyJump jump\n%s",
					jump.Address, jump.Port, jump.KeyFile(), known, config)
			}
			configFile := write(b, dir+"/config", config)
			side := func(words ...string) func() cost {
				command := func(script string) *exec.Cmd {
					cmd := exec.Command(words[0], slices.Concat(words[1:], []string{script})...)
					cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "PDSH_SSH_ARGS=-F " + configFile}
					return cmd
				}
				out, _ := timed(b, command("echo $SSH_CONNECTION"))
				for i := range count {
					require.Contains(b, out, fmt.Sprintf(" 127.9.9.%d 2200\n", i+1), words[0])
				}
				return func() cost {
					before := strings.Count(hosts.Log(), "Accepted")
					_, c := timed(b, command("true"))
					require.Equal(b, count, strings.Count(hosts.Log(), "Accepted")-before, words[0])
					return c
				}
			}
			costs := race(*rounds,
				side(rackhand(), "-i", write(b, dir+"/bench.yaml", inventory), "exec", "--all", "--"),
				side("clush", "-S", "-n", "-f", "64", "-o", "-F "+configFile, "-w", nodes),
				side("pdsh", "-S", "-R", "ssh", "-f", "64", "-w", nodes))
			peer, best := "clush", costs[1]
			if costs[2].wall < best.wall {
				peer, best = "pdsh", costs[2]
			}
			if throughJump {
				compare("exec true, 100 hosts, through a jump host", costs[0].wall, peer, best.wall, 0.4)
			} else {
				compare("exec true, 100 hosts", costs[0].wall, peer, best.wall, 0.6)
				compare("  its CPU time", costs[0].cpu, peer, best.cpu, 0.15)
			}
		})
	}
}
