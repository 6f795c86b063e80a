//go:build peers && bench

package bench

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	bin    = flag.String("bin", "", "the folder that make has built in")
	rounds = flag.Int("rounds", 7, "how often each side of a pair runs")
	soak   = flag.Duration("soak", 20*time.Minute, "how long the console is watched for growth")

	table bytes.Buffer
)

func TestMain(m *testing.M) {
	if dirs := os.Getenv(racksVariable); dirs != "" {
		exit(hostRacks(filepath.SplitList(dirs)))
	}
	if path := os.Getenv(decodeVariable); path != "" {
		exit(timeDecode(path))
	}
	code := m.Run()
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "\nWORK\tRACKHAND\tBESIDE\t\tRATIO\tGOAL\t\n%s", &table)
	_ = w.Flush()
	os.Exit(code)
}

// exit ends a process that a benchmark has started for a part of its work.
func exit(err error) {
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func rackhand() string { return filepath.Join(*bin, "rackhand") }

func brief(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func verdict(met bool) string { return map[bool]string{true: "met", false: "MISSED"}[met] }

// compare adds a line to the table. A goal that is missed is no failure; a wrong answer is.
func compare(work string, ours time.Duration, peer string, theirs time.Duration, goal float64) {
	ratio := ours.Seconds() / theirs.Seconds()
	fmt.Fprintf(&table, "%s\t%s\t%s\t%s\t%.3g\t%.3g\t%s\n", work, brief(ours), peer, brief(theirs),
		ratio, goal, verdict(ratio <= goal))
}

// observe adds a figure that has a limit and no peer.
func observe(work string, value, limit float64, unit string) {
	fmt.Fprintf(&table, "%s\t%.0f %s\t\t\t\t%g\t%s\n", work, value, unit, limit, verdict(value <= limit))
}

// cost is the time that something took, and the CPU time of its processes on this side.
type cost struct{ wall, cpu time.Duration }

func median(values []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// race runs the sides in turn, so that the machine's moods are shared, and returns each one's medians.
// The first round only warms up.
func race(rounds int, sides ...func() cost) []cost {
	walls, cpus := make([][]time.Duration, len(sides)), make([][]time.Duration, len(sides))
	for round := range rounds + 1 {
		for i, side := range sides {
			if c := side(); round > 0 {
				walls[i], cpus[i] = append(walls[i], c.wall), append(cpus[i], c.cpu)
			}
		}
	}
	medians := make([]cost, len(sides))
	for i := range sides {
		medians[i] = cost{median(walls[i]), median(cpus[i])}
	}
	return medians
}

// timed runs a command, which must succeed.
func timed(b *testing.B, cmd *exec.Cmd) (stdout string, _ cost) {
	b.Helper()
	var out, complaints bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &complaints
	began := time.Now()
	require.NoError(b, cmd.Run(), "%s\n%s", cmd, &complaints)
	return out.String(), cost{time.Since(began), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}
}

func needs(b *testing.B, programs ...string) {
	for _, program := range programs {
		_, err := exec.LookPath(program)
		require.NoError(b, err, "apt-get install freeipmi-tools clustershell pdsh zstd ansible-core bmap-tools")
	}
}

func write(b *testing.B, path, text string) string {
	require.NoError(b, os.WriteFile(path, []byte(text), 0o600))
	return path
}
