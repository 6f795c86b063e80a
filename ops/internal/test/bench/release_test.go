//go:build peers && bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkRelease shows whether what the program has gained slows the commands that are typed most.
func BenchmarkRelease(b *testing.B) {
	released := filepath.Join(*bin, "released", "rackhand")
	for _, count := range []int{1, 200} {
		b.Run(fmt.Sprint("power/", count), func(b *testing.B) {
			f := startBMCs(b, count)
			side := func(program string) func() cost {
				return f.command(program, "-i", f.inventory(f.names), "power", "status")
			}
			costs := race(5**rounds, side(rackhand()), side(released))
			compare(fmt.Sprint("power status, BMCs: ", count), costs[0].wall, "the release", costs[1].wall, 1)
		})
	}
	for _, count := range []int{1, 100} {
		b.Run(fmt.Sprint("exec/", count), func(b *testing.B) {
			_, inventory, _ := startHosts(b, b.TempDir())
			inventory += fmt.Sprintf("nodes: [{name: \"n[1-%d]\", address: \"127.9.9.[1-%[1]d]\"}]\n", count)
			side := func(program string) func() cost {
				dir := b.TempDir() // each has a store of its own format
				path := write(b, dir+"/bench.yaml", inventory)
				return func() cost {
					cmd := exec.Command(program, "-i", path, "exec", "--all", "--", "echo $SSH_CONNECTION")
					cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
					out, c := timed(b, cmd)
					require.Equal(b, count, strings.Count(out, " 2200\n"), out)
					return c
				}
			}
			costs := race(*rounds, side(rackhand()), side(released))
			compare(fmt.Sprint("exec, hosts: ", count), costs[0].wall, "the release", costs[1].wall, 1)
		})
	}
}
