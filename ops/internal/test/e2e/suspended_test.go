package e2e

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // to see whether the store is being written
)

// suspend stops a process as Ctrl-Z does, and returns the words that name it.
func (p *process) suspend() string {
	pid := p.cmd.Process.Pid
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGSTOP))
	require.Eventually(p.t, func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return strings.Contains(string(stat), ") T ")
	}, patience, time.Millisecond)
	return fmt.Sprintf("process %d is suspended", pid)
}

func (p *process) resume() { require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGCONT)) }

// suspendBetweenWrites leaves the databases in the folder "store" free for others.
func (l *labSite) suspendBetweenWrites(p *process) string {
	writable := func(name string) bool {
		db, err := sql.Open("sqlite", l.path("store/"+name))
		require.NoError(l.t, err)
		defer db.Close()
		_, err = db.Exec("BEGIN IMMEDIATE; ROLLBACK")
		return err == nil
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		named := p.suspend()
		if writable("records.db") && writable("logs.db") {
			return named
		}
		p.resume()
		require.True(l.t, time.Now().Before(deadline), "the store was never free")
	}
}

// startStuckBoot starts a run that answers network boots, and goes on doing so since its node never asks.
func (l *labSite) startStuckBoot(as *site, node string) *process {
	l.fault(node, "no-pxe", true)
	p := as.start("apply", node, "--yes")
	require.Eventually(l.t, func() bool { return l.Powered(node) }, patience, 10*time.Millisecond)
	return p
}

func TestASuspendedRunIsNamedByAllThatItHoldsUp(t *testing.T) {
	l := newInstall(t, blank("w1", "timeouts: {boot: 5m}"), blank("w2"))
	l.useStore("store")
	holder := l.startStuckBoot(&l.site, "w1")
	named := l.suspendBetweenWrites(holder)

	assert.Contains(t, l.run(0, "status"), named)
	assert.Contains(t, l.run(3, "power", "off", "w1", "--yes"), named)
	assert.Contains(t, l.run(3, "power", "off", "w1", "--plan"), named)
	assert.Contains(t, l.run(3, "apply", "w2", "--yes"), named)
	assert.False(t, l.Powered("w2"))
	assert.Contains(t, l.run(1, "cancel", "w1", "--yes"), named)

	holder.resume()
	holder.exits(130)
	l.run(0, "apply", "w2", "--yes")
}

func TestABootUnderWayNamesTheSuspendedRunThatShouldAnswerIt(t *testing.T) {
	l := newInstall(t, blank("w1", "timeouts: {boot: 5m}"), blank("w2", "timeouts: {boot: 6s}"))
	l.useStore("store")
	holder := l.startStuckBoot(&l.site, "w1")
	other := l.startStuckBoot(&l.site, "w2")
	named := l.suspendBetweenWrites(holder)

	out := other.exits(1).output()
	assert.Regexp(t, "waiting: .*"+named, out)
	assert.Regexp(t, "not booted within 6s .timeouts.boot.: nobody is answering: .*"+named, out)
	assert.NotContains(t, out, "cable")

	holder.kill()
	l.fault("w2", "no-pxe", false)
	l.edit("boot: 6s", "boot: 1m")
	l.run(0, "apply", "w2", "--yes")
}

// suspendHolding has a process take a file's lock, as rackhand does, and suspends it.
func (l *labSite) suspendHolding(path string) (holder *process, named string) {
	require.NoError(l.t, os.MkdirAll(filepath.Dir(path), 0o700))
	other := l.site
	other.wrap = []string{"flock", "--no-fork", path, "sh", "-c", "echo held; exec sleep 600"}
	holder = other.start()
	holder.awaitOutput("held")
	return holder, holder.suspend()
}

func TestAnInstallNamesTheSuspendedHolderOfItsDownload(t *testing.T) {
	l := newInstall(t, blank("w1"))
	server := httptest.NewServer(http.FileServer(http.Dir(l.path("boot"))))
	defer server.Close()
	l.edit("source: boot/os.img.zst", fmt.Sprintf("source: %q", server.URL+"/os.img.zst"))
	holder, named := l.suspendHolding(l.path(".cache/rackhand/images/" + l.checksum(l.Image()) + ".lock"))

	apply := l.start("apply", "--yes")
	apply.awaitOutput(named)
	apply.exits(1)
	l.requireUntouched("w1", 1)

	holder.kill()
	l.run(0, "retry", "w1", "--yes")
}

func TestTrustNamesTheSuspendedHolderOfKnownHosts(t *testing.T) {
	t.Parallel()
	l := newLab(t, counted, nodes("workflow: base", "w1"))
	l.run(0, "apply", "--yes")
	write(t, l.path("known_hosts"), "")
	holder, named := l.suspendHolding(l.path("known_hosts.lock"))

	assert.Contains(t, l.run(1, "trust", "w1", "--yes"), named)
	holder.kill()
	l.run(0, "trust", "w1", "--yes")
}
