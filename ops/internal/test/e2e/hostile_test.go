package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
)

// openKeys tries hostile text in every key that the parser has, and returns those that take it.
func openKeys(t *testing.T) (open []string) {
	b := newBed(t, read(t, "../../../../inventory/testdata/every-key.yaml"))
	var tried []string
	for _, s := range b.spots {
		tried = append(tried, s.key)
		value := s.Value
		if s.secret && s.key != "store" {
			value = secretMark
		}
		if b.plant(s, value+shellText+controlText) || b.plant(s, value+shellText) {
			open = append(open, s.key)
		}
	}
	for _, key := range loadSchema(t).keys("") {
		// include names files, so the inventory's own tests try it.
		assert.True(t, slices.Contains(tried, key) || key == "include", "add %s to every-key.yaml", key)
	}
	offline := site{t: t, inventory: filepath.Join(t.TempDir(), "inventory.yaml")}
	write(t, offline.inventory, b.text())
	for _, args := range [][]string{{"validate", "--json"}, {"--plan", "--offline"}, {"--plan", "--offline", "--json"}} {
		p := offline.start(args...)
		<-p.ended
		assert.Contains(t, p.output(), "n1")
		assertHarmless(t, strings.Join(args, " "), p.output())
	}
	return open
}

// pasted is a password that is also written where it shouldn't be.
const pasted = secretMark + "pasted"

// In this rack w1 works. The others have logins, disks and services that lead nowhere, for the sake of the messages.
const hostileRack = `
store: state
notify: {command: cat >>notified.json}
defaults: {ssh: {password: ` + pasted + `, passphrase: x}}
netboot:
  profiles:
    installer: {cmdline: quiet}
    own: {kernel: missing, answer: missing}
workflows:
  base:
    provision:
      - netboot: installer
      - write_image: boot/os.img.zst
      - boot: disk
      - upload: {from: secrets, to: /etc/secrets, template: true}
      - {name: keep, run: 'printf %s "$RACKHAND_VAR_V" >var; echo "$RACKHAND_VAR_V"; cat /etc/secrets*'}
      - run: cat /etc/secrets* >&2; test -e fixed
    configure:
      - {upload: {from: secrets, to: /etc/shown}, name: shown, when: cat /etc/secrets*}
      - {script: script.sh, env: {PLAIN: x, FAR: {node: w1, command: cat var}}}
      - local: cat secrets; echo "$RACKHAND_VAR_V"
    health:
      - {name: well, run: cat /etc/secrets*; test ! -e sick}
  own: {provision: [{netboot: own}, {boot: disk}]}
tasks:
  look: {drain: false, steps: [{run: 'echo "$FAR"', env: {FAR: {node: w1, command: cat var}}}]}
clusters:
  main: {driver: etcd, client_port: 2379, peer_port: 2380, data_dir: /var/lib/etcd/default}
  locked: {driver: etcd, tls: {ca: missing, cert: missing, key: missing}, auth: {user: root, password: x}, start: "true", stop: "true", reset: "true"}
  apps: {driver: kubernetes, kubeconfig: missing, context: c, data_dir: k, join: "true", reset: "true"}
  made: {driver: kubernetes, kubeconfig: made, create: {endpoint: 127.255.255.9, config: missing, then: [{run: "true"}]}}
  own: {driver: script, members: "true", join: "true", leave: "true", drain: "true", undrain: "true", start: "true", stop: "true"}
pools:
  far: {driver: hosts, on: w1, file: far.hosts, name: far.example, reload: "true"}
  near: {driver: hosts, file: near.hosts, name: near.example, reload: cat secrets}
  proxy: {driver: haproxy, socket: missing, backend: api}
  own: {driver: script, list: cat secrets >&2; false, add: "true", remove: "true"}
`

// plantRack puts hostile text in every value that takes it, and secrets in every secret, command and title.
func (l *labSite) plantRack() (planted, secrets []string) {
	t := l.t
	inv, err := inventory.Load(l.inventory)
	require.NoError(t, err)
	write(t, l.path("secrets"), "")
	write(t, l.path("script.sh"), `printf %s "$FAR" >far; echo "$PLAIN $FAR"`)
	b := newBed(t, read(t, l.inventory)+fmt.Sprintf(
		"jump: {address: %s, port: %d, user: ops, key: id_ed25519, known_hosts: known_hosts, password: x, passphrase: x, relay: rackhand}\n",
		l.Address("w1"), inv.Node("w1").SSH.Port))
	secrets = []string{pasted}
	for _, s := range b.spots {
		was := s.Value
		switch {
		case s.key == "nodes.bmc.user" && was != "other", s.key == "nodes.ssh.user" && was != "other", was == "w1-1":
			continue // what w1 needs to work
		case was == pasted:
		case s.secret && s.key != "store":
			secret := fmt.Sprint(secretMark, len(secrets), shellText, controlText)
			require.True(t, b.plant(s, secret), s.key)
			secrets = append(secrets, secret)
		case s.key == "nodes.vars":
			require.True(t, b.plant(s, shellText+controlText))
		// Only a command takes control characters. It is meant to run, so the text goes in a comment.
		case b.plant(s, was+" # "+pasted+strings.ReplaceAll(controlText+shellText, "\n", " ")):
		case strings.HasPrefix(s.key, "workflows.") && strings.HasSuffix(s.key, ".name"):
			require.True(t, b.plant(s, pasted+shellText))
		case b.plant(s, was+shellText):
			if _, err := os.Stat(l.path(was)); err == nil {
				if err := os.Symlink(l.path(was), l.path(s.Value)); !os.IsExist(err) {
					require.NoError(t, err)
				}
			}
		default:
			continue
		}
		planted = append(planted, s.key)
	}
	write(t, l.inventory, b.text())
	secrets = append(secrets, strings.TrimSpace(read(t, l.path("bmc-password"))))
	write(t, l.path("secrets"), strings.Join(secrets, "\n")+"\n")
	return planted, secrets
}

func TestNoSecretShowsAndNoTextRuns(t *testing.T) {
	t.Parallel()
	l := newLab(t, hostileRack, []lab.Node{
		blank("w1", "cluster: main, pools: [near, far], rack: r, labels: {l: x}, vars: {v: x, r: {range: x}}"),
		{Name: "login", On: true, Redfish: true, Keys: "workflow: own, cluster: locked, bmc: {user: other, password: x, previous_password: x, kg: x}, ssh: {user: other}"},
		blank("disk", "cluster: apps, pools: [proxy, own], hardware: {serial: x, bios: {a: x}, firmware: {a: x}}, network: missing, disk: {wwn: x, path: x, model: x}"),
		{Name: "first", Keys: "cluster: made, member: {role: control-plane}"},
		{Name: "mirror", Keys: "disk: {serial: null, mirror: [{serial: x, wwn: x}, {path: x, model: x}]}"},
	})
	planted, secrets := l.plantRack()
	for _, key := range openKeys(t) {
		assert.True(t, slices.Contains(planted, key), "%s takes any text; use it in hostileRack", key)
	}
	bmcPassword := secrets[len(secrets)-1]
	run := func(code int, args ...string) string {
		t.Helper()
		output := l.run(code, append([]string{"--no-jump"}, args...)...)
		assertHarmless(t, strings.Join(args, " "), output)
		assert.NotContains(t, output, bmcPassword)
		return output
	}
	look := func() {
		t.Helper()
		for _, args := range [][]string{{"status"}, {"history"}, {"erasures"}, {"logs", "w1"}} {
			run(0, args...)
			run(0, append(args, "--json")...)
		}
	}

	run(0, "validate", "--json")
	run(3, "--plan")
	run(3, "--plan", "--json")
	run(0, "--plan", "w1", "--out", l.path("saved.json"))
	run(1, "apply", "--from", l.path("saved.json"), "--confirm", "w1")
	look()
	assert.Contains(t, run(0, "logs", "w1"), "[secret]")
	write(t, l.Path("w1", "/root/fixed"), "")
	run(0, "retry", "w1", "--yes", "--json")
	assert.Equal(t, shellText+controlText, read(t, l.Path("w1", "/root/var")))
	assert.FileExists(t, l.Path("w1", "/etc/secrets"+shellText))
	assert.Contains(t, read(t, l.Path("w1", "/root/far.hosts"+shellText)), l.Address("w1"))
	write(t, l.Path("w1", "/root/known"), strings.Join(secrets, "\n"))
	assert.Contains(t, run(0, "exec", "w1", "--", "cat known # "+pasted), "[secret]")
	run(0, "exec", "w1", "--json", "--", "cat known")
	assert.Equal(t, shellText+controlText, read(t, l.Path("w1", "/root/far")))
	write(t, l.path("secrets"), read(t, l.path("secrets"))+shellText+controlText)
	assert.Contains(t, run(0, "--plan", "w1", "--out", l.path("drift.json")), "\n  +")
	run(0, "configure", "w1", "--yes")
	run(0, "run", "look", "w1", "--yes", "--json")
	run(0, "note", "w1", secrets[0]+shellText+controlText)
	run(0, "rescue", "w1", "--force", "pools,quorum", "--reason", secrets[0]+shellText, "--plan")
	fed := l.command("--no-jump", "exec", "w1", "--stdin", "--fold", "--", "tee fed")
	fed.Stdin = strings.NewReader(secrets[0] + shellText + controlText)
	said, err := fed.CombinedOutput()
	require.NoError(t, err)
	assertHarmless(t, "exec --stdin", string(said))
	assert.Equal(t, secrets[0]+shellText+controlText, read(t, l.Path("w1", "/root/fed")))
	awkward := "-" + strings.ReplaceAll(shellText+controlText, "/", "")
	write(t, l.path(awkward), "copied")
	run(0, "copy", l.path(awkward), "w1:~")
	run(0, "copy", "w1:"+awkward, l.path("fetched"), "--json")
	assert.Equal(t, "copied", read(t, l.path("fetched/w1/"+awkward)))
	assert.Contains(t, run(0, "backup", "main", "--to", l.path(awkward+".db")), "revision 1")
	run(3, "recover", "main", "--from", l.path(awkward+".db"), "--plan", "--json")
	run(0, "history", "--runs")
	run(0, "metrics")
	run(0, "export", "ansible", "--json")
	assertHarmless(t, "export through the jump host", l.run(0, "export", "ansible"))
	write(t, l.Path("w1", "/root/sick"), "")
	run(0, "status")
	drain := []string{"drain", "w1", "--force", "pools", "--reason", secrets[0] + shellText}
	run(0, append(drain, "--plan", "--json", "--out", l.path("drain.json"))...)
	run(0, append(drain, "--confirm", "w1")...)
	look()
	tourTheConsole(t, l.command("--no-jump"), bmcPassword)
	assertHarmless(t, "status through the jump host", l.run(0, "status"))

	assertHarmless(t, "notify", read(t, l.path("notified.json")))
	assert.Contains(t, read(t, l.path("notified.json")), "[secret]")

	kept := 0
	require.NoError(t, filepath.WalkDir(l.path("."), func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		assert.NotEqual(t, "ran", entry.Name(), "text was run, and made %s", path)
		if name, _ := filepath.Rel(l.path("."), path); entry.Type().IsRegular() &&
			(strings.HasPrefix(name, "state") || filepath.Ext(name) == ".json") {
			content := read(t, path)
			kept++
			if at := max(strings.Index(content, secretMark), strings.Index(content, bmcPassword)); at >= 0 {
				t.Errorf("%s has a secret after %q", name, content[max(at-200, 0):at])
			}
		}
		return nil
	}))
	assert.Greater(t, kept, 2)
	assert.NoFileExists(t, "ran")
}
