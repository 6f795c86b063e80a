//go:build peers && bench

package bench

import (
	"bufio"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops"
	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
)

// bmcs is a fleet of ipmi_sim, in which each node is named after its BMC's address.
type bmcs struct {
	b     *testing.B
	names []string
	want  map[string]string
}

func startBMCs(b *testing.B, count int) *bmcs {
	f := &bmcs{b: b, want: map[string]string{}}
	for i := range count {
		address, on := fmt.Sprintf("127.7.%d.%d", i/250, 1+i%250), i%100 == 50
		// Only a script can say "on", and it is slow, so few have one.
		sim := ipmisim.Start(b, ipmisim.Config{Address: address, Port: 623, NoChassis: !on})
		f.names, f.want[address] = append(f.names, address), "off"
		if on {
			sim.SetPower(true)
			f.want[address] = "on"
		}
	}
	return f
}

func (f *bmcs) inventory(names []string) string {
	text := "defaults: {bmc: {user: admin, password: secret}}\nnodes:\n"
	for _, name := range names {
		text += fmt.Sprintf("  - {name: %s, bmc: %[1]s}\n", name)
	}
	return write(f.b, f.b.TempDir()+"/bench.yaml", text)
}

func (f *bmcs) check(output string) {
	got := map[string]string{}
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); words[1] != "unknown" {
			got[strings.TrimSuffix(words[0], ":")] = words[1]
		}
	}
	require.Equal(f.b, f.want, got)
}

func (f *bmcs) command(words ...string) func() cost {
	return func() cost {
		out, c := timed(f.b, exec.Command(words[0], words[1:]...))
		f.check(out)
		return c
	}
}

// keptSessions is a sweep by an engine that is open, as the console's is.
func (f *bmcs) keptSessions(path string) func() cost {
	inv, err := inventory.Load(path)
	require.NoError(f.b, err)
	engine, err := ops.Open(inv, ops.Options{})
	require.NoError(f.b, err)
	f.b.Cleanup(func() { require.NoError(f.b, engine.Close()) })
	return func() cost {
		var out strings.Builder
		began := time.Now()
		require.NoError(f.b, engine.Power(f.b.Context(), f.names, func(r ops.PowerReading) {
			fmt.Fprintln(&out, r.Node, r.Power)
		}))
		took := time.Since(began)
		f.check(out.String())
		return cost{wall: took}
	}
}

// lastLiveAnswer is the time until every BMC that lives has had its line printed.
func (f *bmcs) lastLiveAnswer(path string) func() cost {
	return func() cost {
		cmd := exec.Command(rackhand(), "-i", path, "power", "status")
		pipe, err := cmd.StdoutPipe()
		require.NoError(f.b, err)
		began := time.Now()
		require.NoError(f.b, cmd.Start())
		var out strings.Builder
		var took time.Duration
		for lines := bufio.NewScanner(pipe); lines.Scan(); {
			fmt.Fprintln(&out, lines.Text())
			if !strings.HasSuffix(lines.Text(), " unknown") {
				took = time.Since(began)
			}
		}
		_ = cmd.Wait() // it exits with 1 if any is dead
		f.check(out.String())
		return cost{wall: took}
	}
}

func BenchmarkPower(b *testing.B) {
	needs(b, "ipmipower")
	for _, count := range []int{200, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			f := startBMCs(b, count)
			path := f.inventory(f.names)
			sides := []func() cost{f.command(rackhand(), "-i", path, "power", "status"), f.keptSessions(path)}
			fanOuts := []int{16, 64, 256, 1024}
			for _, fanOut := range fanOuts {
				sides = append(sides,
					f.command("ipmipower", "-D", "LAN_2_0", "-I", "3", "-W", "opensesspriv", "-u", "admin", "-p", "secret",
						"-F", fmt.Sprint(fanOut), "--stat", "-h", strings.Join(f.names, ",")))
			}
			costs := race(*rounds, sides...)
			best := slices.MinFunc(costs[2:], func(x, y cost) int { return int(x.wall - y.wall) })
			peer := fmt.Sprint("ipmipower -F ", fanOuts[slices.Index(costs[2:], best)])
			compare(fmt.Sprintf("power status, %d BMCs", count), costs[0].wall, peer, best.wall, 0.6)
			compare("  with kept sessions", costs[1].wall, peer, best.wall, 0.2)
			b.Logf("CPU: rackhand %s, %s %s", brief(costs[0].cpu), peer, brief(best.cpu))

			var mixed []string
			for i, name := range f.names {
				if i%20 == 0 {
					mixed = append(mixed, fmt.Sprint("127.8.0.", 1+i/20))
				}
				mixed = append(mixed, name)
			}
			costs = race(*rounds, f.lastLiveAnswer(f.inventory(mixed)), f.lastLiveAnswer(path))
			compare("  live answers, beside 5% dead", costs[0].wall, "none dead", costs[1].wall, 1)
		})
	}
}
