//go:build peers && bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/ops"
)

func BenchmarkApply(b *testing.B) {
	const count, steps, step, boot = 200, 3, 2 * time.Second, 200 * time.Millisecond
	config := lab.Config{BootTime: boot, Extra: "workflows:\n  base:\n    provision:\n"}
	for i := range steps {
		config.Extra += fmt.Sprintf("      - run: sleep %g; echo %d >>trace\n", step.Seconds(), i)
	}
	for i := range count {
		config.Nodes = append(config.Nodes, lab.Node{Name: fmt.Sprint("w", i), Keys: "workflow: base"})
	}
	var times []time.Duration
	for range min(*rounds, 3) {
		rack, err := lab.Start(config)
		require.NoError(b, err)
		_, c := timed(b, exec.Command(rackhand(), "-i", rack.Inventory(), "apply", "--yes"))
		for _, name := range rack.Nodes() {
			trace, err := os.ReadFile(rack.Path(name, "/root/trace"))
			require.NoError(b, err)
			require.Equal(b, "0\n1\n2\n", string(trace))
		}
		require.NoError(b, rack.Close())
		times = append(times, c.wall)
	}
	turns := (count*steps + ops.DefaultParallel - 1) / ops.DefaultParallel
	compare("apply, 200 lab nodes", median(times), "the critical path", boot+time.Duration(turns)*step, 1.1)
}
