//go:build peers && bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/ops/internal/test/peers/sshd"
)

const configureWorkflow = `workflows:
  base:
    configure:
      - upload: {from: app.tmpl, to: rackhand.conf, template: true}
      - run: cp rackhand.conf rackhand.live
`

const playbook = `- hosts: all
  gather_facts: false
  tasks:
    - template: {src: app.j2, dest: ~/ansible.conf}
    - command: cp ansible.conf ansible.live
`

// ansibleConfig keeps connections for the length of a run. Each run starts with none, as rackhand's does.
const ansibleConfig = `[defaults]
forks = 32
inventory = hosts
interpreter_python = /usr/bin/python3
[ssh_connection]
pipelining = true
ssh_args = -F %s/config -o ControlMaster=auto -o ControlPersist=60s
`

// A configuredFleet is OpenSSH hosts that rackhand and Ansible each give a file of their own.
type configuredFleet struct {
	b       *testing.B
	dir     string
	hosts   []*sshd.Server
	edition int
}

func newConfiguredFleet(b *testing.B, count int) *configuredFleet {
	f := &configuredFleet{b: b, dir: b.TempDir()}
	var key ssh.PublicKey
	var known, names string
	for i := range count {
		host := sshd.New(b, sshd.Config{Address: fmt.Sprint("127.9.8.", i+1), Port: 2200, AuthorizedKey: key})
		host.Start()
		if i == 0 {
			text, err := os.ReadFile(host.KeyFile())
			require.NoError(b, err)
			signer, err := ssh.ParsePrivateKey(text)
			require.NoError(b, err)
			key = signer.PublicKey()
		}
		f.hosts, known = append(f.hosts, host), known+host.KnownHostsLine()
		names += fmt.Sprintf("n%d ansible_host=%s\n", i+1, host.Address)
	}
	keyFile, knownFile := f.hosts[0].KeyFile(), write(b, f.dir+"/known_hosts", known)
	write(b, f.dir+"/inventory.yaml", fmt.Sprintf(
		"defaults: {workflow: base, ssh: {user: %s, port: 2200, key: %s, known_hosts: %s}}\n"+
			"nodes: [{name: \"n[1-%d]\", address: \"127.9.8.[1-%[4]d]\"}]\n%s",
		sshd.User, keyFile, knownFile, count, configureWorkflow))
	write(b, f.dir+"/config", sshConfig(keyFile, knownFile))
	write(b, f.dir+"/hosts", names)
	write(b, f.dir+"/site.yaml", playbook)
	write(b, f.dir+"/ansible.cfg", fmt.Sprintf(ansibleConfig, f.dir))
	return f
}

func (f *configuredFleet) command(words ...string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = f.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.dir, "LC_ALL=C.UTF-8"}
	return cmd
}

func (f *configuredFleet) run(words ...string) (string, cost) {
	out, c := timed(f.b, f.command(words...))
	masters, err := filepath.Glob(f.dir + "/.ansible/cp/*")
	require.NoError(f.b, err)
	for _, socket := range masters {
		timed(f.b, f.command("ssh", "-F", f.dir+"/config", "-S", socket, "-O", "exit", "any"))
	}
	return out, c
}

// change edits a template, runs the command, and checks that each host has its own rendering in use.
func (f *configuredFleet) change(template, name, live string, words ...string) func() cost {
	return func() cost {
		f.edition++
		write(f.b, f.dir+"/"+template, fmt.Sprintf("node %s\nedition %d\n", name, f.edition))
		_, c := f.run(words...)
		for i, host := range f.hosts {
			text, err := os.ReadFile(filepath.Join(host.Home(), live))
			require.NoError(f.b, err)
			require.Equal(f.b, fmt.Sprintf("node n%d\nedition %d\n", i+1, f.edition), string(text))
		}
		return c
	}
}

func (f *configuredFleet) prints(text string, times int, words ...string) func() cost {
	return func() cost {
		out, c := f.run(words...)
		require.Equal(f.b, times, strings.Count(out, text), out)
		return c
	}
}

func BenchmarkConfigure(b *testing.B) {
	needs(b, "ansible-playbook")
	for _, count := range []int{30, 100} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			f := newConfiguredFleet(b, count)
			// The first round builds the nodes, and is not counted.
			costs := race(min(*rounds, 3),
				f.change("app.tmpl", "{{.Name}}", "rackhand.live", rackhand(), "apply", "--yes",
					"--canary", "0", "--max-unavailable", "100%", "--parallel", fmt.Sprint(count)),
				f.change("app.j2", "{{ inventory_hostname }}", "ansible.live", "ansible-playbook", "site.yaml"))
			compare(fmt.Sprintf("an edited template and a command, %d hosts", count),
				costs[0].wall, "ansible-playbook", costs[1].wall, 0.08)
			b.Logf("CPU of apply: %s", brief(costs[0].cpu))

			costs = race(min(*rounds, 3),
				f.prints("Nothing to do", 1, rackhand(), "apply", "--plan"),
				f.prints("changed=0    unreachable=0    failed=0", count, "ansible-playbook", "--check", "site.yaml"))
			compare("  --plan that finds no drift", costs[0].wall, "--check", costs[1].wall, 0.08)
		})
	}
}
