package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

// conform is what the driver must do with every kind of host.
func conform(t *testing.T, tg target) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, target)
	}{
		{"output and status", outputAndStatus},
		{"hostile values stay text", hostileValues},
		{"a daemon does not hang the call", daemons},
		{"cancelling kills", cancelKills},
		{"one connection is shared", sharedConnection},
		{"once: the outcome is stored", onceStores},
		{"once: across a killed client", onceAcrossKill},
		{"once: across a cut connection", onceAcrossCut},
		{"once: callers never overlap", onceExcludes},
		{"once: across its deadline", onceAcrossItsDeadline},
		{"once: kill 0 leaves a status", onceSurvivesKillZero},
		{"once: output is whole", onceKeepsAllOutput},
		{"once: output is bounded", onceBoundsOutput},
		{"cancelling kills other sessions", cancelKillsOtherSessions},
		{"once: old ids are pruned", oncePrunes},
		{"upload", uploads},
		{"download", downloads},
		{"a target's mode", targets},
		{"facts", facts},
		{"once: across a power cut", onceAcrossPowerCut},
		{"host keys", hostKeys},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, tg) })
	}
}

func exitOf(t *testing.T, err error) ExitError {
	t.Helper()
	exit, ok := errors.AsType[*ExitError](err)
	require.True(t, ok, "not an exit status: %v", err)
	assert.Equal(t, fault.Permanent, fault.KindOf(err))
	return *exit
}

func outputAndStatus(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	var lines []string
	require.NoError(t,
		h.Run(t.Context(), Command{Script: `printf 'a\r\n\n10%%\r20%%\rlast'; touch here`, Output: record(&lines)}))
	assert.Equal(t, []string{"a", "", "10%", "20%", "last"}, lines)
	assert.FileExists(t, tg.path("here"))

	lines = nil
	err := h.Run(t.Context(), Command{Script: "echo broken >&2; echo >&2; exit 7", Output: record(&lines)})
	assert.Equal(t, ExitError{7, "broken"}, exitOf(t, err))
	assert.Equal(t, []string{"!broken", "!"}, lines)

	assert.Equal(t, 127, exitOf(t, h.Run(t.Context(), Command{Script: "no-such-program"})).Status)
	assert.Equal(t, 2, exitOf(t, h.Run(t.Context(), Command{Script: "if then ("})).Status)
	assert.Equal(t, 137, exitOf(t, h.Run(t.Context(), Command{Script: "kill -9 $$"})).Status)

	lines = nil
	require.NoError(t,
		h.Run(t.Context(), Command{Script: "cat\necho $#", Stdin: strings.NewReader("in\n"), Output: record(&lines)}))
	assert.Equal(t, []string{"in", "0"}, lines)

	out, err := h.Output(t.Context(), "cat\nprintf 'a\\r\\nb'; echo noise >&2", nil)
	require.NoError(t, err)
	assert.Equal(t, "a\r\nb", out)
}

func hostileValues(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	const value = "'\"; $(touch owned) `touch owned` \\ \\n !x *\n\n\t é $rh_nl'\n"
	env := map[string]string{"V": value}
	out, err := h.Output(t.Context(), `sh -c 'printf %s "$V"'`, env)
	require.NoError(t, err)
	assert.Equal(t, value, out)
	require.NoError(t, h.RunOnce(t.Context(), "../"+value, Command{
		Script: `printf %s "$V" >v; cat >>v`, Env: env, Stdin: strings.NewReader(value + "\x00%"),
	}))
	assert.Equal(t, value+value+"\x00%", tg.read("v"))
	require.NoError(t, h.Upload(t.Context(), "-"+value+"x", 0o644, strings.NewReader("x")))
	assert.Equal(t, "x", tg.read("-"+value+"x"))
	assert.NoFileExists(t, tg.path("owned"))
	assert.ErrorContains(t, h.Run(t.Context(), Command{Env: map[string]string{"A;B": ""}}), "A;B")
}

func daemons(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	const daemon = `(until [ -e daemon.go ]; do sleep 0.05; done; echo lived >>daemon) &`
	require.NoError(t, h.Run(ctx, Command{Script: daemon}))
	require.NoError(t, h.RunOnce(ctx, "daemon", Command{Script: daemon}))
	require.NoError(t, h.RunOnce(ctx, "after-daemon", Command{Script: "true"}))
	h.Drop()
	tg.open(t, "daemon")
	tg.await(t, "daemon", "lived\nlived\n")
}

func cancelKills(t *testing.T, tg target) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	h, _ := connect(t, tg.node(t))
	defer h.Drop()
	once := func(ctx context.Context, c Command) error { return h.RunOnce(ctx, "cancelled", c) }
	for _, run := range []func(context.Context, Command) error{h.Run, once, once} {
		ctx, cancel := context.WithCancel(t.Context())
		var lines []string
		err := run(ctx, Command{
			Script: `sleep 300 & echo $! >child; printf 'up\npartial'; wait`,
			Output: func(line string, _ bool) { lines = append(lines, line); cancel() },
		})
		require.ErrorIs(t, err, context.Canceled)
		assert.NotContains(t, err.Error(), "may still be running")
		require.GreaterOrEqual(t, len(lines), 2)
		assert.Equal(t, []string{"up", "partial"}, lines[:2])
		assert.Error(t, h.Run(t.Context(), Command{Script: `grep -v ') Z' "/proc/$(cat child)/stat"`}), "the child lives")
	}
}

func sharedConnection(t *testing.T, tg target) {
	h, c := connect(t, tg.node(t))
	c.resets = 2
	var wg sync.WaitGroup
	for range 24 {
		wg.Go(func() { assert.NoError(t, h.Run(t.Context(), Command{Script: "sleep 0.05"})) })
	}
	wg.Wait()
	dialled, _ := c.count()
	assert.Equal(t, 1, dialled)

	c.cut()
	require.NoError(t, h.Run(t.Context(), Command{Script: "true"}), "a dead connection is replaced")
	err := h.Run(t.Context(), Command{Script: "echo up; sleep 5", Output: func(string, bool) { c.cut() }})
	require.ErrorContains(t, err, "lost the SSH connection")
	assert.Equal(t, fault.Transient, fault.KindOf(err))
}

func onceStores(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	for range 2 {
		var lines []string
		err := h.RunOnce(t.Context(), "stored", Command{
			Script: "echo run >>stored; echo a; printf b >&2; exit 137", Output: record(&lines),
		})
		assert.Equal(t, ExitError{137, "b"}, exitOf(t, err))
		assert.Equal(t, []string{"a", "b"}, lines)
	}
	assert.Equal(t, "run\n", tg.read("stored"))
	info, err := os.Stat(tg.path(".rackhand/run/cp1"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())

	require.NoError(t, h.RunOnce(t.Context(), "umask", Command{Script: "umask >umask"}))
	want, err := h.Output(t.Context(), "umask", nil)
	require.NoError(t, err)
	assert.Equal(t, want, tg.read("umask"))
}

func onceAcrossKill(t *testing.T, tg target) {
	client := exec.Command(os.Args[0])
	client.Env = append(os.Environ(), "REMOTE_TEST_INVENTORY="+tg.inventory)
	require.NoError(t, client.Start())
	defer client.Process.Kill() //nolint:errcheck // it is normally dead by then
	tg.await(t, "orphan.runs", "run\n")
	require.NoError(t, client.Process.Kill())
	require.Error(t, client.Wait())

	h, _ := connect(t, tg.node(t))
	attached := make(chan string, 2)
	again := inBackground(func() error {
		return h.RunOnce(t.Context(), "orphan", Command{
			Script: gated("orphan"), Output: func(line string, _ bool) { attached <- line },
		})
	})
	assert.Equal(t, "before", <-attached)
	// Another id says that it is waiting, and only then may the first end.
	require.NoError(t, h.RunOnce(t.Context(), "next", Command{
		Script: "test -e orphan.go", Output: func(string, bool) { tg.open(t, "orphan") },
	}))
	require.NoError(t, <-again)
	assert.Equal(t, "after", <-attached)
	assert.Equal(t, "run\n", tg.read("orphan.runs"))
}

func onceAcrossCut(t *testing.T, tg target) {
	h, c := connect(t, tg.node(t))
	var lines []string
	require.NoError(t, h.RunOnce(t.Context(), "cut", Command{Script: gated("cut"), Output: func(line string, _ bool) {
		lines = append(lines, line)
		if line == "before" {
			c.cut()
			tg.open(t, "cut")
		}
	}}))
	assert.Equal(t, []string{"before", "after"}, lines)
	assert.Equal(t, "run\n", tg.read("cut.runs"))
}

func onceExcludes(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			assert.NoError(t, h.RunOnce(t.Context(), fmt.Sprint("race", i/2),
				Command{Script: "echo in >>race; sleep 0.05; echo out >>race"}))
		})
	}
	wg.Wait()
	assert.Equal(t, strings.Repeat("in\nout\n", 4), tg.read("race"))
}

func oncePrunes(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	require.NoError(t, h.RunOnce(t.Context(), "recent", Command{}))
	for i := range 50 {
		old := tg.path(fmt.Sprintf(".rackhand/run/cp1/old%d.pid", i))
		require.NoError(t, os.WriteFile(old, nil, 0o644))
		require.NoError(t, os.Chtimes(old, time.Time{}, time.Now().Add(-time.Hour)))
	}
	require.NoError(t, h.RunOnce(t.Context(), "pruner", Command{}))
	left, err := filepath.Glob(tg.path(".rackhand/run/cp1/*.pid"))
	require.NoError(t, err)
	assert.Len(t, left, 21)
	assert.FileExists(t, tg.path(".rackhand/run/cp1/recent.status"))
}

func onceAcrossPowerCut(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	before, err := h.Facts(t.Context())
	require.NoError(t, err)
	err = h.RunOnce(t.Context(), "power", Command{Script: gated("power"), Output: func(string, bool) {
		tg.await(t, "power.runs", "run\n")
		tg.powerCycle()
	}})
	require.ErrorContains(t, err, "no exit status")
	assert.Equal(t, fault.Transient, fault.KindOf(err))

	tg.open(t, "power")
	require.NoError(t, h.RunOnce(t.Context(), "power", Command{Script: gated("power")}))
	assert.Equal(t, "run\nrun\n", tg.read("power.runs"))
	after, err := h.Facts(t.Context())
	require.NoError(t, err)
	assert.NotEqual(t, before.BootID, after.BootID)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func uploads(t *testing.T, tg target) {
	h, c := connect(t, tg.node(t))
	data := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	require.NoError(t, h.Upload(t.Context(), "up/deep/file", 0o640, bytes.NewReader(data)))
	info, err := os.Stat(tg.path("up/deep/file"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode())

	broken := io.MultiReader(bytes.NewReader(data[:100]), iotest.ErrReader(errors.New("bad sector")))
	require.ErrorContains(t, h.Upload(t.Context(), "up/deep/file", 0o640, broken), "bad sector")
	cut := io.MultiReader(bytes.NewReader(data[1:]), readerFunc(func([]byte) (int, error) { c.cut(); return 0, io.EOF }))
	assert.Equal(t, fault.Transient, fault.KindOf(h.Upload(t.Context(), "up/deep/file", 0o640, cut)))
	require.Eventually(t, func() bool { left, _ := os.ReadDir(tg.path("up/deep")); return len(left) == 1 }, patience, tick)
	assert.True(t, string(data) == tg.read("up/deep/file"), "the file is not what was first sent")

	require.NoError(t, h.Upload(t.Context(), "~/up/deep/file", 0o600, strings.NewReader("")))
	assert.Empty(t, tg.read("up/deep/file"))
	assert.ErrorContains(t, h.Upload(t.Context(), "up/deep", 0o600, bytes.NewReader(data)), "not a regular file")
}

func facts(t *testing.T, tg target) {
	h, _ := connect(t, tg.node(t))
	got, err := h.Facts(t.Context())
	require.NoError(t, err)
	assert.Len(t, got.BootID, 36)
	assert.Positive(t, got.CPUs)
	assert.Greater(t, got.Memory, int64(256<<20))
	assert.Empty(t, got.Mark)
	for _, c := range []struct {
		store string
		take  bool
		want  string
	}{{"store-1", false, "store-1"}, {"store-2", false, "store-1"}, {"store-2", true, "store-2"}} {
		owner, err := h.Mark(t.Context(), c.store, c.take)
		require.NoError(t, err)
		got, err = h.Facts(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{c.want, c.want, h.node.Name}, []string{owner, got.Mark, got.MarkedAs})
	}
}

func hostKeys(t *testing.T, tg target) {
	strict, lenient := tg.node(t), tg.node(t)
	file := filepath.Join(t.TempDir(), "ssh", "known_hosts")
	strict.SSH.KnownHosts, lenient.SSH.KnownHosts, lenient.SSH.AcceptNew = file, file, true
	h, _ := connect(t, strict)
	first, err := h.Scan(t.Context())
	require.NoError(t, err)
	assert.False(t, first.Known || first.Changed)
	require.ErrorContains(t, h.Check(t.Context()), "rackhand trust cp1")
	require.ErrorContains(t, h.Connect(t.Context()), "unknown host key "+first.Fingerprint)

	easy, _ := connect(t, lenient)
	require.NoError(t, easy.Check(t.Context()))
	require.NoError(t, easy.Connect(t.Context()))
	assert.NoDirExists(t, filepath.Dir(file))
	require.NoError(t, easy.Pin())
	require.NoError(t, h.Connect(t.Context()))

	tg.changeKey()
	second, err := h.Scan(t.Context())
	require.NoError(t, err)
	assert.True(t, second.Changed)
	for _, h := range []*Host{h, easy} {
		err := h.Connect(t.Context())
		require.ErrorContains(t, err, "has changed to "+second.Fingerprint)
		assert.Equal(t, fault.Permanent, fault.KindOf(err))
	}
	require.NoError(t, h.Trust(second.Key))
	require.NoError(t, easy.Connect(t.Context()))
	pinned, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, h.to().knownNames()[0]+" "+second.Key+"\n", string(pinned))
}
