//go:build peers || metal

package sshd

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shutdownTime is how long the host stays up after reboot has returned, as one does under systemd.
const shutdownTime = 300 * time.Millisecond

// AllowReboot gives the host, which must be off, a reboot command that switches only that host off and on.
// It returns the command's path. This machine's own reboot is out of reach: the login is not root, has no sbin
// on its PATH, and sees neither this machine's init nor its /run.
func (s *Server) AllowReboot() string {
	t := s.t
	t.Helper()
	require.Equal(t, NoSudo, s.Sudo)
	require.Empty(t, s.Sudoers)
	require.False(t, s.Powered())
	s.Options = append([]string{"SetEnv PATH=" + s.path("bin") + ":/usr/bin:/bin"}, s.Options...)
	require.NoError(t, os.WriteFile(s.path("sshd_config"), []byte(s.sshdConfig()), 0o600))

	require.NoError(t, os.Mkdir(s.path("bin"), 0o755))
	syscall.ForkLock.RLock() // see writeFiles
	err := os.WriteFile(s.path("bin/reboot"), []byte("#!/bin/sh\necho reboot >\"${0%/*}/../requests\"\n"), 0o755)
	syscall.ForkLock.RUnlock()
	require.NoError(t, err)
	require.NoError(t, syscall.Mkfifo(s.path("requests"), 0o600))
	require.NoError(t, os.Chown(s.path("requests"), uid, uid))
	requests, err := os.OpenFile(s.path("requests"), os.O_RDWR, 0)
	require.NoError(t, err)

	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(requests); lines.Scan() && lines.Text() == "reboot"; {
			time.Sleep(shutdownTime)
			for _, state := range []string{"off", "on"} {
				assert.NoError(t, exec.Command(s.PowerProgram(), state).Run(), "power %s", state)
			}
		}
	}()
	t.Cleanup(func() {
		fmt.Fprintln(requests, "end")
		<-ended
		requests.Close()
	})
	return s.path("bin/reboot")
}
