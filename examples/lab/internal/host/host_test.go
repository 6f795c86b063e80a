package host

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

const patience, tick = 20 * time.Second, 10 * time.Millisecond

func start(t *testing.T, units map[string]Unit) *Host {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l.Close()
	h, err := New(Config{Name: "cp1", Dir: t.TempDir(), Address: l.Addr().String(), Password: "lab", Serial: "S1", Units: units})
	require.NoError(t, err)
	t.Cleanup(func() { h.Close() })
	require.False(t, h.Powered())
	h.PowerOn()
	return h
}

func dial(h *Host) (*ssh.Client, error) {
	return ssh.Dial("tcp", h.config.Address, &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.Password("lab")}, HostKeyCallback: ssh.FixedHostKey(h.HostKey()),
	})
}

// run returns what a script prints on standard output, once the host is up.
func run(t *testing.T, h *Host, script string) string {
	var client *ssh.Client
	require.Eventually(t, func() bool { client, _ = dial(h); return client != nil }, patience, tick)
	defer client.Close()
	session, err := client.NewSession()
	require.NoError(t, err)
	out, _ := session.Output(script)
	return strings.TrimSpace(string(out))
}

func TestShell(t *testing.T) {
	h := start(t, nil)
	for script, want := range map[string]string{
		`hostname; pwd; echo ~ ~root/x ~daemon; id -u; uname -sn`:                                                                "cp1\n/root\n/root /root/x ~daemon\n0\nLinux cp1",
		`mkdir -p a/b && cd a && echo hi >b/f && cp -r b c && mv c/f g && echo */* g*`:                                           "b/f g",
		`seq 12 | tail -n +3 | head -4 | grep -v '^4\|5' | sort -r | tee n | wc -l`:                                              "2",
		`(umask 077; touch p); touch q; chmod u+x,o-r q; ls -l p q | grep -c '^-rw------- \|^-rwxr----- '`:                       "2",
		`printf 'echo "$0 $1"' >s; ./s; echo $?; chmod +x s; ./s x`:                                                              "126\n/root/s x",
		`echo 'v=$$; return' >lib; . ./lib; [ "$v" = $$ ] && echo same`:                                                          "same",
		`a='x'\''y'\ z; eval 'b=\$\\'; echo "$a$b" >c\ d; cat 'c d'`:                                                             `x'y z$\`,
		`sleep 99 & kill $!; wait $!; echo $?`:                                                                                   "143",
		`set -e; (false; echo on) & wait $! || echo $?`:                                                                          "1",
		`eval 'sh -c "echo \$\$" >pid & wait'; [ "$(cat pid)" = "${!}" ] && echo same`:                                           "same",
		"eval 'cat <<E &\nhello\nE\nwait'":                                                                                       "hello",
		`setsid sh -c 'sleep 99 & touch up; wait' & until [ -e up ]; do sleep 0.01; done; kill -- -$!; kill -0 -$! || echo gone`: "gone",
		`A=1 sudo -n env | grep '^A=\|__'; command -v cat; command -v python3 || echo none`:                                      "A=1\n/usr/bin/cat\nnone",
		`trap 'echo bye' EXIT TERM; cat /sys/class/dmi/id/product_serial`:                                                        "S1\nbye",
		`printf abcdef >d; dd if=/dev/null of=d bs=1 seek=2; cat d`:                                                              "ab",
	} {
		assert.Equal(t, want, run(t, h, script), script)
	}
}

func TestTheRealMachineIsOutOfReach(t *testing.T) {
	h, outside := start(t, nil), t.TempDir()
	file := filepath.Join(outside, "sh-interp-real")
	require.NoError(t, os.WriteFile(file, []byte("echo real\n"), 0o755))
	require.NoError(t, os.Symlink(outside, h.Path("link")))
	for _, script := range []string{
		"cat FILE", "cat <FILE", "cat ../../../../../../..FILE", "cat link/sh-interp-real",
		". FILE", "command . FILE", "FILE", "exec FILE",
		"test -e FILE", "test -r FILE", "cd DIR", "ls DIR/*", "echo x >FILE", "rm FILE",
		"chmod 0 FILE", "PATH=DIR command -v sh-interp-real",
		"PATH=DIR type sh-interp-real", "TMPDIR=DIR sh -c 'cat <FILE'", "eval 'cat <(echo x)'",
	} {
		script = strings.NewReplacer("FILE", file, "DIR", outside).Replace(script)
		assert.Equal(t, "refused", run(t, h, "("+script+") || echo refused"), script)
	}
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "echo real\n", string(data))
}

func TestPower(t *testing.T) {
	var up atomic.Bool
	h := start(t, map[string]Unit{"web": func(ctx context.Context, _ *Host) error {
		up.Store(true)
		<-ctx.Done()
		up.Store(false)
		return nil
	}})
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	first := run(t, h, "systemctl enable --now web; sleep 99 & "+bootID)
	require.Eventually(t, up.Load, patience, tick)

	h.PowerOff()
	assert.False(t, up.Load())
	_, err := dial(h)
	require.Error(t, err)

	h.PowerOn()
	second := run(t, h, bootID)
	assert.NotEqual(t, first, second)
	assert.Equal(t, "active", run(t, h, "ps | grep sleep; systemctl is-active web"))

	run(t, h, "reboot")
	require.Eventually(t, func() bool { return h.running().bootID != second }, patience, tick)
	h.SoftOff()
	require.Eventually(t, func() bool { return !h.Powered() }, patience, tick)
}

func TestUnitsAndFaults(t *testing.T) {
	h := start(t, map[string]Unit{
		"web":    func(ctx context.Context, _ *Host) error { <-ctx.Done(); return nil },
		"broken": func(context.Context, *Host) error { return errors.New("bad settings") },
	})
	sees := func(script, want string) {
		t.Helper()
		require.Eventually(t, func() bool { return run(t, h, script) == want }, patience, 5*tick, script)
	}
	assert.Equal(t, "5", run(t, h, "systemctl start web broken.service; systemctl start nothing; echo $?"))
	require.NoError(t, h.SetFault("crash-loop", true))
	sees("systemctl show -p SubState web", "SubState=auto-restart")
	require.NoError(t, h.SetFault("crash-loop", false))
	sees("systemctl is-active web", "active")
	sees("systemctl show --value -p Result broken", "start-limit-hit")
	assert.Equal(t, "inactive", run(t, h, "systemctl reset-failed; systemctl is-active broken"))

	require.NoError(t, h.SetFault("low-memory", true))
	assert.Contains(t, run(t, h, "head -1 /proc/meminfo"), " 131072 kB")

	key := h.HostKey()
	require.NoError(t, h.SetFault("host-key", true))
	assert.NotEqual(t, key, h.HostKey())
	sees("echo up", "up")

	require.NoError(t, h.SetFault("ssh-dead", true))
	_, err := dial(h)
	require.Error(t, err)
	require.NoError(t, h.SetFault("ssh-dead", false))
	sees("systemctl is-active web", "active")

	h.PowerOff()
	require.NoError(t, h.SetFault("no-boot", true))
	h.PowerOn()
	assert.Never(t, func() bool { _, err := dial(h); return err == nil }, 200*time.Millisecond, tick)
	require.NoError(t, h.SetFault("no-boot", false))
	sees("systemctl is-active web", "inactive")

	assert.ErrorContains(t, h.SetFault("fire", true), "ssh-dead")
}
