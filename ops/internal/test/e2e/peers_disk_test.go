//go:build peers

package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// mountSmallDisk mounts a tmpfs in a mount namespace of the test's own, in which rackhand then runs.
// It returns a way to run a script on that disk.
func (s *site) mountSmallDisk(dir string) func(script string) {
	require.NoError(s.t, os.Mkdir(dir, 0o700))
	holder := exec.Command("unshare", "--mount", "sh", "-c", `mount -t tmpfs -o size=8m tmpfs "$0" && echo mounted && cat`, dir)
	lifeline, err := holder.StdinPipe()
	require.NoError(s.t, err)
	out, err := holder.StdoutPipe()
	require.NoError(s.t, err)
	require.NoError(s.t, holder.Start())
	s.t.Cleanup(func() { lifeline.Close(); _ = holder.Wait() })
	_, err = bufio.NewReader(out).ReadString('\n')
	require.NoError(s.t, err)

	target := strconv.Itoa(holder.Process.Pid)
	s.wrap = []string{"nsenter", "--mount", "--target", target}
	return func(script string) {
		out, err := exec.Command("nsenter", "--mount", "--target", target, "sh", "-c",
			`cd "$0" && mountpoint -q . && `+script, dir).CombinedOutput()
		require.NoError(s.t, err, string(out))
	}
}

func TestPeerAFullOrReadOnlyDiskStopsTheRun(t *testing.T) {
	t.Parallel()
	p := newPeers(t, newSubnet(), `
store: disk/store
workflows:
  base:
    provision:
      - {name: gate, run: "echo at the gate; while test ! -e open; do sleep 0.05; done; echo gate >>trace"}
      - {name: two, run: echo two >>trace}
`, "w1: workflow: base")
	inNamespace := p.mountSmallDisk(p.path("disk"))

	inNamespace("mount -o remount,ro \"$0\"")
	assert.Contains(t, p.run(3, "apply", "--yes"), "read-only")
	assert.Empty(t, p.bmcs["w1"].Calls())
	inNamespace("mount -o remount,rw \"$0\"")

	apply := p.start("apply", "--yes")
	apply.awaitOutput("at the gate")
	inNamespace("! cat /dev/zero >filler")
	require.NoError(t, os.WriteFile(p.file("w1", "open"), nil, 0o644))
	assert.Regexp(t, `full|no space`, apply.exits(1).stdout.String())
	assert.Equal(t, "gate\n", read(t, p.file("w1", "trace")))

	inNamespace("rm filler")
	assert.Equal(t, "interrupted", p.status().node("w1").State)
	p.run(0, "apply", "--yes")
	assert.Equal(t, "gate\ntwo\n", read(t, p.file("w1", "trace")))
}
