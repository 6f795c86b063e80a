//go:build peers || metal

package sshd

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

// powerScript knows the host by its first process's ID and start time, so it never kills an unrelated process.
const powerScript = `#!/bin/sh
PATH=/usr/sbin:/usr/bin:/sbin:/bin
cd "${0%/*}" || exit
powered() {
	read -r pid start 2>/dev/null <init.pid && read -r stat 2>/dev/null <"/proc/$pid/stat" || return 1
	set -- ${stat##*") "}
	[ "$1" != Z ] && [ "${20}" = "$start" ]
}
case $1 in
status) powered ;;
on)
	powered && exit
	rm -f init.pid sshd.pid
	setsid unshare --mount --propagation private --pid --fork sh ./init </dev/null >>log 2>&1 &
	for try in $(seq 3000); do
		[ -s init.pid ] && exit
		kill -0 $! 2>/dev/null || break
		sleep 0.01
	done
	exit 1
	;;
off)
	if powered; then kill -KILL "$pid"; fi
	while powered; do sleep 0.01; done
	;;
*) echo "usage: power on|off|status" >&2; exit 2 ;;
esac
`

// initScript is the host's first process. Until it mounts its own /proc, it sees its ID on the outside.
const initScript = `set -e
read -r stat </proc/self/stat
set -- ${stat%% *} ${stat##*") "}
echo "$1 ${21}" >init.pid
mount -n -t proc proc /proc
mount -n -t tmpfs -o mode=755 run /run
mkdir /run/sshd
mount -n -t tmpfs spare /var/tmp
cat /proc/sys/kernel/random/uuid >/run/boot_id
mount -n --bind /run/boot_id /proc/sys/kernel/random/boot_id
for name in passwd shadow group sudoers pam.d; do mount -n --bind "$name" "/etc/$name"; done
if [ -s hosts ]; then mount -n --bind hosts /etc/hosts; fi
{ /usr/sbin/sshd -D -e -f "$PWD/sshd_config" || kill "$(cat /run/reader)"; } &
cat lifeline &
echo $! >/run/reader
wait $!
`

const pamRules = "\naccount required pam_unix.so\nsession required pam_permit.so\n"

func (s *Server) writeFiles(login ssh.PublicKey) {
	authorized := string(ssh.MarshalAuthorizedKey(login))
	if s.AuthorizedKey != nil {
		authorized += string(ssh.MarshalAuthorizedKey(s.AuthorizedKey))
	}
	sudoers := "Defaults !fqdn, !lecture, !syslog, use_pty, timestamp_timeout=0\n" + map[Sudo]string{
		SudoWithoutPassword: User + " ALL=(ALL) NOPASSWD: ALL\n",
		SudoWithPassword:    User + " ALL=(ALL) ALL\n",
	}[s.Sudo] + s.Sudoers
	require.NoError(s.t, os.Mkdir(s.path("pam.d"), 0o755))
	for _, file := range []struct {
		name string
		mode os.FileMode
		text string
	}{
		{"power", 0o700, powerScript},
		{"init", 0o600, initScript},
		{"sshd_config", 0o600, s.sshdConfig()},
		{"authorized_keys", 0o644, authorized},
		{"hosts", 0o644, s.Hosts},
		{"sudoers", 0o440, sudoers},
		{"pam.d/other", 0o644, cmp.Or(s.Auth, "auth required pam_unix.so nodelay") + pamRules},
		{"shadow", 0o600, "root:*:20000::::::\n" + User + ":" + passwordHash + ":20000::::::\n"},
		{"group", 0o644, fmt.Sprintf("root:x:0:\nnogroup:x:65534:\n%s:x:%d:\n", User, uid)},
		{"passwd", 0o644, fmt.Sprintf(
			"root:x:0:0::/nonexistent:/bin/sh\nsshd:x:64122:65534::/run/sshd:/bin/false\n%s:x:%d:%[2]d::%s:%s\n",
			User, uid, s.Home(), cmp.Or(s.Shell, "/bin/sh"))},
	} {
		// A child forked meanwhile would hold the script open, and running it would fail with "text file busy".
		syscall.ForkLock.RLock()
		err := os.WriteFile(s.path(file.name), []byte(file.text), file.mode)
		syscall.ForkLock.RUnlock()
		require.NoError(s.t, err)
	}
}

func (s *Server) sshdConfig() string {
	lines := []string{
		strings.Join(s.Options, "\n"),
		"ListenAddress " + s.Endpoint(),
		"HostKey " + s.path("host_key"),
		"PidFile " + s.path("sshd.pid"),
		"AuthorizedKeysFile " + s.path("authorized_keys"),
		"AllowUsers " + User,
		"StrictModes no",
		"UsePAM yes",
		"DisableForwarding yes",
	}
	// Since 9.8, sshd shuts out an address whose logins fail, as some in tests are meant to.
	if exec.Command("/usr/sbin/sshd", "-G", "-f", os.DevNull, "-o", "PerSourcePenalties=no").Run() == nil {
		lines = append(lines, "PerSourcePenalties no")
	}
	return strings.Join(lines, "\n") + "\n"
}
