//go:build linux

package main

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/fleet"
)

func (s *site) entries(flags string) (lines []string) {
	for _, e := range decode[struct{ Entries []fleet.Entry }](s.t, s.run(0, "history --json "+flags).out.String()).Entries {
		lines = append(lines, e.Node+" "+e.Outcome+" "+e.Text)
	}
	return lines
}

func (s *site) runs(flags string) []ops.PastRun {
	return decode[struct{ Runs []ops.PastRun }](s.t, s.run(0, "history --runs --json "+flags).out.String()).Runs
}

func (p *process) reading(in io.Reader) *process {
	p.Stdin = in
	return p.start()
}

func contentOf(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestExecIsRecorded(t *testing.T) {
	s := newSite(t, "w1", "w2")
	s.run(0, "apply --yes")
	s.run(0, "reboot w1 --plan --out saved.json")
	const script = "echo said $((6*7)); test $RACKHAND_NODE = w1 || exit 9"
	s.run(1, "exec --all --", script)
	assert.ElementsMatch(t, []string{
		"w1 done " + script + ": exit status 0", "w2 failed " + script + ": exit status 9: said 42",
	}, s.entries("-n 2"))
	s.run(0, "logs w1").prints("w1: said 42\n", "w1: exec done: exit status 0\n")
	s.run(0, "history --runs --failed --since 1h").prints("exec: echo said", "1 failed: w2; 1 done: w1\n")

	p := s.command("exec --all --parallel 1 -- echo up; sleep 999").start().awaits("w1: up")
	assert.Equal(t, []string{"w1", "w2"}, s.runs("-n 1")[0].Running)
	assert.Len(t, s.entries("--failed"), 1, "what runs has not failed")
	p.signal(syscall.SIGINT).exits(130)
	assert.ElementsMatch(t, []string{
		"w1 interrupted echo up; sleep 999: interrupted", "w2 interrupted echo up; sleep 999: not run",
	}, s.entries("-n 2"))

	s.command("exec w1 -- echo up; sleep 998").start().awaits("w1: up").signal(syscall.SIGKILL).exits(-1)
	assert.Equal(t, "interrupted", s.runs("-n 1")[0].Outcome)
	assert.Equal(t, []string{"w1 started echo up; sleep 998"}, s.entries("--failed -n 1"))

	s.run(0, "copy saved.json w1:/tmp/")
	s.run(0, "apply --from saved.json --plan")
}

func TestASelectorLeavesOutRetiredNodes(t *testing.T) {
	s := newSite(t, "w1", "w2")
	s.run(0, "apply --yes")
	s.run(0, "teardown w2 --confirm w2")
	s.run(0, "exec --all -- echo hi").prints("w1: hi").warns("left out, as retired: w2")
	s.run(0, "exec -l rack=a2 -- true").warns("retired: w2", "No node matches")
	s.run(0, "copy --all :/built out --plan --json").prints(`"w1/copy"`, "it is retired")
	s.run(1, "exec w2 -- true").warns("w2: ")
	s.run(0, "exec -l state=retired --plan -- true").prints("Run on w2")
}

func TestExecsInput(t *testing.T) {
	s := newSite(t, "w1", "w2")
	s.run(0, "apply --yes")
	input := "one\x00\r\n" + strings.Repeat("x", 3<<20)
	s.command("exec --all --parallel 1 --stdin -- cat >/got").reading(strings.NewReader(input)).exits(0)
	for _, node := range []string{"w1", "w2"} {
		assert.True(t, input == contentOf(t, s.Path(node, "/got")), node)
	}
	s.command("exec w1 --stdin -- true").reading(strings.NewReader(input)).exits(0)
	s.command("exec w1 --stdin -- touch /ran").reading(bytes.NewReader(make([]byte, maxInput+1))).exits(4).warns("64 MiB")
	assert.NoFileExists(t, s.Path("w1", "/ran"))

	pipe, feed, err := os.Pipe()
	require.NoError(t, err)
	defer pipe.Close()
	s.command("exec w1 -- cat").reading(pipe).exits(0).warns("add --stdin")
	_, err = feed.WriteString("w2\n")
	require.NoError(t, err)
	require.NoError(t, feed.Close())
	s.command("exec w1 -- cat").reading(pipe).exits(0).warns("add --stdin")
	assert.Empty(t, s.command("exec w1 --stdin=false -- cat").reading(pipe).exits(0).all())
	rest, err := io.ReadAll(pipe)
	require.NoError(t, err)
	assert.Equal(t, "w2\n", string(rest), "a loop keeps its list")
	assert.Empty(t, s.command("exec w1 -- cat").reading(pipe).exits(0).all())
	assert.Empty(t, s.run(0, "exec w1 -- cat").all())
}

func TestExecsTimeoutAndFold(t *testing.T) {
	s := newSite(t, "w1", "w2", "w3")
	s.run(0, "apply --yes")
	s.run(1, "exec w1 --timeout 3s --", "echo $$ >/pid; sleep 999").warns("w1: timed out after 3s (--timeout)")
	s.run(1, "exec w1 --", "kill -0 $(cat /pid)")
	assert.Contains(t, s.entries("--failed")[0], "w1 failed echo $$ >/pid; sleep 999: timed out")
	s.run(4, "exec w1 --timeout -1s -- true")

	p := s.run(1, "exec --all --fold --", "echo a; echo b; echo note >&2; test $RACKHAND_NODE != w1")
	assert.Equal(t, "w[2-3] (2 nodes):\n  a\n  b\nw1:\n  a\n  b\n", p.out.String())
	p.warns("w[2-3]: note\nw1: note\nw1: exit status 1\n")
	assert.Equal(t, "w[1-3] (3 nodes): no output\n", s.run(0, "exec --all --fold -- true").all())
}

func TestCopy(t *testing.T) {
	s := newSite(t, "w1", "w2")
	s.run(0, "apply --yes")
	local := func(name string) string { return filepath.Join(s.dir, name) }
	mode := func(path string) os.FileMode {
		info, err := os.Stat(path)
		require.NoError(t, err)
		return info.Mode()
	}
	content := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	require.NoError(t, os.WriteFile(local("tool"), content, 0o700))

	s.run(2, "copy tool --all :/etc --plan --detailed-exitcode --read-only").prints("w[1-2]", "send tool to /etc")
	s.run(3, "copy tool w1:/etc --read-only")
	s.run(3, "copy w1:/built out --read-only")
	s.run(0, "copy w1:/built out --plan")
	s.atTerminal("copy tool --all :/etc", "").awaits("[y/N]").press("n\n").exits(3)
	assert.NoFileExists(t, s.Path("w1", "/etc/tool"))
	assert.NoDirExists(t, local("out"))

	s.touch("w2", "/etc/tool")
	s.run(0, "copy tool w[1-2]:/etc").prints("w1: wrote /etc/tool (1048576 bytes)", "w2: wrote")
	assert.EqualValues(t, 0o700, mode(s.Path("w1", "/etc/tool")))
	assert.EqualValues(t, 0o600, mode(s.Path("w2", "/etc/tool")), "a replaced file keeps its mode")
	s.run(0, "copy --all :/etc/tool out --json").prints(`"type":"copied"`, `"path":"out/w2/tool","bytes":1048576`)
	assert.EqualValues(t, 0o600, mode(local("out/w1/tool")))

	require.NoError(t, os.Remove(s.Path("w2", "/etc/tool")))
	s.run(1, "copy w1,w2:/etc/tool out").warns("w2: fetch /etc/tool: there is no such file", "1 of 2 nodes")
	for _, node := range []string{"w1", "w2"} {
		assert.True(t, string(content) == contentOf(t, local("out/"+node+"/tool")), node)
	}
	left, err := os.ReadDir(local("out"))
	require.NoError(t, err)
	assert.Len(t, left, 2, "no temporary file stays")
	s.run(0, "history --runs -n 1").prints("copy: fetch /etc/tool into out", "1 failed: w2; 1 done: w1")

	outside := t.TempDir()
	require.NoError(t, os.RemoveAll(local("out/w1")))
	require.NoError(t, os.Symlink(outside, local("out/w1")))
	s.run(1, "copy w1:/etc/tool out")
	assert.NoFileExists(t, outside+"/tool")

	for line, why := range map[string]string{
		"tool": "copy takes", "tool /etc": "must be NODES:PATH", "w1:a w2:b": "must be this machine",
		"tool :/etc": "needs node names", "tool w1:": "give a path", "tool w1:/etc --all": "not both",
		"nothing w1:/etc": "no such file", "out w1:/etc": "not a regular file", "tool w9:/etc": "w9",
		"w1:/etc/.. out": "is a folder", "w1:/built tool": "not a folder",
	} {
		s.run(4, "copy "+line).warns(why)
	}
}

func TestHistoryOfAKilledRun(t *testing.T) {
	s := newSite(t, "w1", "w2: workflow: fussy", "w3: workflow: gated")
	s.run(0, "apply w1 --yes")
	s.run(1, "apply w2 --yes")
	p := s.command("apply w3 --yes").start().awaits("| at the gate")
	assert.Equal(t, "running", s.runs("")[2].Outcome)
	assert.Len(t, s.runs("--failed"), 1)
	p.signal(syscall.SIGKILL).exits(-1)
	s.touch("w3", "/go")
	s.run(0, "apply w3 --yes")

	var outcomes []string
	for _, run := range s.runs("--since 1d") {
		outcomes = append(outcomes, run.Command+" "+run.Outcome)
	}
	assert.Equal(t, []string{"apply w1 done", "apply w2 failed", "apply w3 interrupted", "apply w3 done"}, outcomes)
	assert.Len(t, s.runs("--failed"), 2)
	assert.Len(t, s.entries("--failed"), 2)
	assert.Len(t, s.runs("w1"), 1)
	s.run(0, "history --since 2999-01-01 --runs --json").prints(`"runs": []`)
	for _, bad := range []string{"12", "-1h", "yesterday", ""} {
		s.run(4, "history --since", bad).warns("an age such as")
	}
}
