//go:build peers && bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

// writtenOut is an inventory with no ranges.
func writtenOut(b *testing.B, count int) string {
	var text strings.Builder
	text.WriteString(`defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
workflows:
  base:
    provision: [{run: apt-get update}, {run: apt-get install -y chrony}]
    health: [{unit: chrony}]
nodes:
`)
	for i := range count {
		high, low := i/250, 1+i%250
		fmt.Fprintf(&text, "  - name: n%05d\n    address: 10.1.%d.%d\n    mac: 52:54:00:00:%02[2]x:%02[3]x\n    bmc: {address: 10.2.%[2]d.%[3]d}\n"+
			"    rack: r%03d\n    workflow: base\n    labels: {role: worker}\n", i, high, low, i/40)
	}
	return write(b, b.TempDir()+"/bench.yaml", text.String())
}

func BenchmarkPlan(b *testing.B) {
	planning := func(path string, count int) func() cost {
		return func() cost {
			out, c := timed(b, exec.Command(rackhand(), "-i", path, "--plan", "--offline"))
			require.Contains(b, out, fmt.Sprintf("steps on %d nodes", count))
			return c
		}
	}
	large := writtenOut(b, 10_000)
	// The decode has a process of its own too, so that both start with an empty heap.
	costs := race(*rounds, planning(large, 10_000), planning(writtenOut(b, 1000), 1000), func() cost {
		cmd := exec.Command(os.Args[0])
		cmd.Env = []string{decodeVariable + "=" + large}
		out, _ := timed(b, cmd)
		took, err := time.ParseDuration(out)
		require.NoError(b, err)
		return cost{wall: took}
	})
	compare("--plan --offline, 10,000 nodes", costs[0].wall, "a yaml.v3 decode", costs[2].wall, 2)
	compare("  the same", costs[0].wall, "itself at 1,000", costs[1].wall, 12)
}

const decodeVariable = "RACKHAND_BENCH_DECODE"

// timeDecode prints how long it takes to decode a file into maps and lists.
func timeDecode(path string) error {
	began := time.Now()
	data, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(data, new(map[string]any))
	}
	fmt.Print(time.Since(began))
	return err
}
