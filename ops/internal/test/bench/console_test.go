//go:build peers && bench

package bench

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// catchUp is how long a large fleet's first checks, which run on top of the regular ones, may keep the cores full.
const catchUp = 5 * time.Minute

// console is the real binary on a terminal of 160x50.
type console struct {
	b     *testing.B
	cmd   *exec.Cmd
	tty   *os.File
	stack bytes.Buffer // its standard error

	mu     sync.Mutex
	term   *vt.Emulator
	wanted []byte
	seen   chan time.Time
}

func openConsole(b *testing.B, f *fleet) *console {
	c := &console{b: b, cmd: f.command(), term: vt.NewEmulator(160, 50), seen: make(chan time.Time, 1)}
	c.cmd.Env, c.cmd.Stderr = []string{"TERM=xterm", "LANG=C.UTF-8", "HOME=" + b.TempDir()}, &c.stack
	var err error
	c.tty, err = pty.StartWithSize(c.cmd, &pty.Winsize{Cols: 160, Rows: 50})
	require.NoError(b, err)
	b.Cleanup(func() { _ = c.cmd.Process.Kill(); _ = c.cmd.Wait() })
	go func() { _, _ = io.Copy(c, c.tty) }()
	return c
}

func (c *console) Write(data []byte) (int, error) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wanted != nil && bytes.Contains(data, c.wanted) {
		c.wanted = nil
		c.seen <- now
	}
	return c.term.Write(data)
}

func (c *console) screen() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.term.String()
}

func (c *console) await(text string) {
	for deadline := time.Now().Add(10 * time.Minute); !strings.Contains(c.screen(), text); time.Sleep(100 * time.Millisecond) {
		require.True(c.b, time.Now().Before(deadline), "no %q in:\n%s", text, c.screen())
	}
}

func (c *console) press(keys string) {
	_, err := c.tty.WriteString(keys)
	require.NoError(c.b, err)
}

// keyToFrame moves the cursor down again and again, and returns how long each new frame took to arrive.
func (c *console) keyToFrame() (times []time.Duration) {
	random := rand.New(rand.NewPCG(1, 1))
	for row := 1; row < 100; row++ {
		time.Sleep(time.Duration(50+random.IntN(150)) * time.Millisecond) // out of step with the frames
		c.mu.Lock()
		c.wanted = fmt.Appendf(nil, "›  n%05d", row)
		c.mu.Unlock()
		began := time.Now()
		c.press("j")
		select {
		case at := <-c.seen:
			times = append(times, at.Sub(began))
		case <-time.After(time.Minute):
			require.FailNow(c.b, "the cursor did not move", c.screen())
		}
	}
	slices.Sort(times)
	return times
}

func compareKeys(when string, times, small []time.Duration) {
	compare("a key to its frame, 10,000 nodes, "+when, median(times), "itself at 100", median(small), 2)
	compare("  the slowest in twenty", times[len(times)*19/20], "itself at 100", small[len(small)*19/20], 3)
}

// flood logs 1,000 lines a second, as another process's run would.
func flood(b *testing.B, f *fleet) (stop func()) {
	inv, err := inventory.Load(f.inventory)
	require.NoError(b, err)
	s, err := store.Open(inv.Store)
	require.NoError(b, err)
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for line, began, tick := 0, time.Now(), time.Tick(10*time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-tick:
			}
			for ; line < int(time.Since(began).Milliseconds()); line++ {
				s.Log(inv.Nodes[line%f.count].Name, fmt.Sprintf("Setting up package %d ...", line))
			}
		}
	})
	return func() {
		close(done)
		wg.Wait()
		require.NoError(b, s.Close())
	}
}

// usage is what the process holds now.
type usage struct{ megabytes, files float64 }

var resident = regexp.MustCompile(`(VmRSS|VmHWM):\s+(\d+) kB`)

func (c *console) usage() (now usage, peak float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.cmd.Process.Pid))
	require.NoError(c.b, err)
	sizes := map[string]float64{}
	for _, match := range resident.FindAllStringSubmatch(string(status), -1) {
		sizes[match[1]], _ = strconv.ParseFloat(match[2], 64)
	}
	require.Len(c.b, sizes, 2, "the console has died")
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", c.cmd.Process.Pid))
	require.NoError(c.b, err)
	return usage{sizes["VmRSS"] * 1.024e-3, float64(len(files))}, sizes["VmHWM"] * 1.024e-3
}

// goroutines ends the console, which lists them as it goes.
func (c *console) goroutines() int {
	require.NoError(c.b, c.cmd.Process.Signal(syscall.SIGABRT))
	_ = c.cmd.Wait()
	count := strings.Count(c.stack.String(), "\ngoroutine ")
	require.NotZero(c.b, count)
	return count
}

// sweep cuts the power of nodes that are spread over the fleet, and times how long the last takes to show.
func (c *console) sweep(f *fleet) {
	f.tell(c.b, "off")
	began := time.Now()
	c.await(fmt.Sprintf("● %d ready", f.count-f.count/perRack))
	observe("a power cut on 100 of 10,000 nodes shows", time.Since(began).Seconds(), 22, "s")
	f.tell(c.b, "on")
}

// soak is given the goroutines of a console that was open only briefly.
func (c *console) soak(f *fleet, goroutines int) {
	f.tell(c.b, "faults")
	var samples []usage
	var peak, files float64
	for began := time.Now(); time.Since(began) < *soak; time.Sleep(time.Second) {
		var now usage
		now, peak = c.usage()
		samples, files = append(samples, now), max(files, now.files)
		require.NotContains(c.b, c.screen(), "too many open files")
	}
	require.Contains(c.b, c.screen(), "unhealthy", "the faults are seen")
	mean := func(quarter int) (u usage) {
		part := samples[quarter*len(samples)/4 : (quarter+1)*len(samples)/4]
		for _, s := range part {
			u.megabytes, u.files = u.megabytes+s.megabytes/float64(len(part)), u.files+s.files/float64(len(part))
		}
		return u
	}
	c.b.Logf("by quarter, in MB and files: %.0f %.0f %.0f %.0f\n%s", mean(0), mean(1), mean(2), mean(3), c.screen())
	observe(fmt.Sprintf("console's peak memory, 10,000 nodes, %s of faults", *soak), peak, 300, "MB")
	observe("  its last quarter against its second", 100*mean(3).megabytes/mean(1).megabytes, 105, "%")
	observe("  most open files", files, 1023, "")
	observe("  their last quarter against their second", 100*mean(3).files/mean(1).files, 110, "%")
	// Each question under way has a few, so the count wavers.
	observe(fmt.Sprintf("  goroutines at the end, against %d early on", goroutines),
		100*float64(c.goroutines())/float64(goroutines), 125, "%")
}

func BenchmarkConsole(b *testing.B) {
	needs(b, "prlimit")
	var small []time.Duration
	for _, count := range []int{100, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			f := startFleet(b, count)
			defer flood(b, f)()
			open := func() *console {
				began, c := time.Now(), openConsole(b, f)
				c.await(fmt.Sprintf("● %d ready", count))
				b.Logf("all were checked after %s", brief(time.Since(began)))
				c.press("m")
				c.await("Setting up package")
				return c
			}
			opened, c := time.Now(), open()
			first := c.keyToFrame()
			if count == 100 {
				small = first
				return
			}
			if small != nil {
				compareKeys("once all have been checked", first, small)
				time.Sleep(time.Until(opened.Add(catchUp)))
				c.press("g")
				c.await("›  n00000")
				compareKeys("after "+catchUp.String(), c.keyToFrame(), small)
			}
			c.sweep(f)
			early := c.goroutines()
			open().soak(f, early)
		})
	}
}
