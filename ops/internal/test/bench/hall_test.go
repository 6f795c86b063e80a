//go:build peers && bench

package bench

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
)

var hallNodes = flag.Int("hall", 1000, "how many nodes are installed beside 100")

// A hall is the rack of rackhand-lab --nodes: blank machines, a third with Redfish, and three etcd members.
type hall struct {
	*lab.Rack
	b *testing.B
}

func startHall(b *testing.B, count int) hall {
	rack, err := lab.Start(lab.Config{Nodes: lab.DefaultNodes(count - 3), Demo: true, BootTime: 2 * time.Second})
	require.NoError(b, err)
	return hall{rack, b}
}

func (h hall) apply() *exec.Cmd {
	return exec.Command("prlimit", "--nofile=1024:1024", rackhand(), "-i", h.Inventory(), "apply", "--yes")
}

// installCost has the peaks of the rackhand process too.
type installCost struct {
	cost
	megabytes, files float64
}

var peakResident = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// installHall installs that many nodes, all of which must succeed. around is called with the install alone.
func installHall(b *testing.B, count int, around func(install func())) (c installCost) {
	h := startHall(b, count)
	defer h.Close()
	var output bytes.Buffer
	var err error
	cmd := h.apply()
	cmd.Stdout, cmd.Stderr = &output, &output
	around(func() {
		began, ended := time.Now(), make(chan error)
		require.NoError(b, cmd.Start())
		go func() { ended <- cmd.Wait() }()
		for running := true; running; {
			select {
			case err = <-ended:
				running = false
			case <-time.After(100 * time.Millisecond):
				c.sample(cmd.Process.Pid)
			}
		}
		c.cost = cost{time.Since(began), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
	})
	require.NoError(b, err, "%s", output.Bytes()[max(0, output.Len()-8000):])
	require.NotZero(b, c.megabytes)
	h.requireInstalled()
	b.Logf("%d nodes: %s, %s of CPU, %.0f MB, %.0f files", count, brief(c.wall), brief(c.cpu), c.megabytes, c.files)
	return c
}

// sample reads /proc, since the peak that wait reports includes what the parent had when it forked.
func (c *installCost) sample(pid int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it may have just ended
	if match := peakResident.FindSubmatch(status); match != nil {
		kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
		c.megabytes = kibibytes * 1.024e-3
	}
	files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	c.files = max(c.files, float64(len(files)))
}

// requireInstalled asks the rack, and not rackhand, whether each node has the image and has run its workflow.
func (h hall) requireInstalled() {
	const from, to = 1 << 20, 7 << 20 // the image's partition
	packed, err := os.ReadFile(h.Image())
	require.NoError(h.b, err)
	image, err := zstd.DecodeTo(nil, packed)
	require.NoError(h.b, err)
	written := make([]byte, to-from)
	for _, name := range h.Nodes() {
		disk, err := os.Open(h.DiskPath(name, name+"-1"))
		require.NoError(h.b, err)
		_, err = disk.ReadAt(written, from)
		require.NoError(h.b, err)
		require.NoError(h.b, disk.Close())
		require.True(h.b, bytes.Equal(image[from:to], written), "the disk of %s", name)
		registered, err := os.ReadFile(h.Path(name, "/etc/node"))
		require.NoError(h.b, err)
		require.Equal(h.b, name+" "+h.Address(name)+"\n", string(registered))
	}
}

func besideBusyLoops(b *testing.B, work func()) {
	for range 4 {
		loop := exec.Command("sh", "-c", "while :; do :; done")
		loop.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		require.NoError(b, loop.Start())
		defer func() { _ = loop.Process.Kill(); _ = loop.Wait() }()
	}
	work()
}

// stallInstall stops rackhand in the middle of its boots, for longer than the lab's firmware waits.
// It returns the errors of the nodes that then didn't boot.
func stallInstall(b *testing.B) (failures []string) {
	h := startHall(b, 100)
	defer h.Close()
	cmd := h.apply()
	output, err := cmd.StdoutPipe()
	require.NoError(b, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(b, cmd.Start())
	stalled := false
	for lines := bufio.NewScanner(output); lines.Scan(); {
		switch line := lines.Text(); {
		case !stalled && strings.Contains(line, "DHCP from"):
			stalled = true
			require.NoError(b, cmd.Process.Signal(syscall.SIGSTOP))
			time.Sleep(8 * time.Second)
			require.NoError(b, cmd.Process.Signal(syscall.SIGCONT))
		case strings.Contains(line, "FAILED") && strings.Contains(line, "not booted within"):
			failures = append(failures, line)
		}
	}
	require.Error(b, cmd.Wait(), "the stall did no harm, and so shows nothing")
	return failures
}

func BenchmarkHall(b *testing.B) {
	needs(b, "prlimit")
	// The lab runs in this process, and shares the cores with rackhand.
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	b.Run("Busy", func(b *testing.B) {
		c := installHall(b, 243, func(install func()) { besideBusyLoops(b, install) })
		observe("install 243 nodes beside four busy loops, in "+brief(c.wall), 0, 0, "failed")
	})
	b.Run("Stalled", func(b *testing.B) {
		failures := stallInstall(b)
		require.NotEmpty(b, failures)
		for _, failure := range failures {
			require.Contains(b, failure, "rackhand was overloaded")
			require.NotRegexp(b, "firewall|cable", failure)
		}
		observe(fmt.Sprintf("  of %d boots lost to a stall, not blamed on overload", len(failures)), 0, 0, "")
	})
	b.Run("Size", func(b *testing.B) {
		var walls [2][]time.Duration
		var peak installCost
		for range min(*rounds, 3) {
			for i, count := range []int{100, *hallNodes} {
				c := installHall(b, count, func(install func()) { install() })
				walls[i] = append(walls[i], c.wall)
				peak.megabytes, peak.files = max(peak.megabytes, c.megabytes), max(peak.files, c.files)
			}
		}
		goal := float64(*hallNodes) * 11 / 1000
		compare(fmt.Sprintf("install %d nodes", *hallNodes), median(walls[1]), "itself at 100", median(walls[0]), goal)
		observe("  its peak memory", peak.megabytes, 500, "MB")
		observe("  most open files", peak.files, 1023, "")
	})
}
