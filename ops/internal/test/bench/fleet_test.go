//go:build peers && bench

package bench

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/examples/lab"
	"github.com/rackhand/rackhand/inventory"
)

const (
	racksVariable = "RACKHAND_BENCH_RACKS"
	perRack       = 100
	// racksPerHost keeps each process of the lab within its own limit of open files.
	racksPerHost = 20
)

// hostRacks runs a rack in each folder, whose name is its number, until its input ends.
// A line of input starts the "faults", or switches one IPMI node of each rack "off" or "on".
func hostRacks(dirs []string) error {
	var racks []*lab.Rack
	for _, dir := range dirs {
		number, err := strconv.Atoi(filepath.Base(dir))
		if err != nil {
			return err
		}
		config := lab.Config{Dir: dir, BootTime: time.Millisecond}
		for i := range perRack {
			config.Nodes = append(config.Nodes, lab.Node{
				Name: fmt.Sprintf("n%05d", number*perRack+i), On: true, Redfish: i%10 == 9, Disks: []lab.Disk{},
			})
		}
		rack, err := lab.Start(config)
		if err != nil {
			return err
		}
		racks = append(racks, rack)
	}
	fmt.Println("up")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if lines.Text() == "faults" {
			go churn(racks, uint64(len(dirs[0])))
			continue
		}
		for _, rack := range racks {
			rack.SetPower(rack.Nodes()[50], lines.Text() == "on")
		}
	}
	return nil
}

// churn gives one node after another a fault for a minute, so that about 5% have one at any time.
func churn(racks []*lab.Rack, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	faults := []string{"bmc-dead", "ssh-dead", "overheat", "psu-failed", "bmc-forgetful", "low-memory"}
	for range time.Tick(time.Minute * 20 / time.Duration(len(racks)*perRack)) {
		rack := racks[random.IntN(len(racks))]
		node, fault := rack.Nodes()[random.IntN(perRack)], faults[random.IntN(len(faults))]
		if rack.SetFault(node, fault, true) == nil { // Redfish lacks a few
			time.AfterFunc(time.Minute, func() { _ = rack.SetFault(node, fault, false) })
		}
	}
}

// fleet is many racks of the lab under one inventory. Each node has a BMC, SSH and a health check, and is adopted.
type fleet struct {
	inventory string
	count     int
	hosts     []io.Writer
}

func startFleet(b *testing.B, count int) *fleet {
	dir := b.TempDir()
	f := &fleet{count: count}
	var dirs []string
	for i := range count / perRack {
		dirs = append(dirs, filepath.Join(dir, strconv.Itoa(i)))
	}
	for share := range slices.Chunk(dirs, racksPerHost) {
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stderr = []string{racksVariable + "=" + strings.Join(share, ":")}, os.Stderr
		in, err := cmd.StdinPipe()
		require.NoError(b, err)
		out, err := cmd.StdoutPipe()
		require.NoError(b, err)
		require.NoError(b, cmd.Start())
		b.Cleanup(func() { _ = in.Close(); _ = cmd.Wait() })
		_, err = bufio.NewReader(out).ReadString('\n')
		require.NoError(b, err)
		f.hosts = append(f.hosts, in)
	}
	var groups, nodes strings.Builder
	for i, dir := range dirs {
		inv, err := inventory.Load(dir + "/inventory.yaml")
		require.NoError(b, err)
		fmt.Fprintf(&groups, "  g%d: {workflow: base, bmc: {user: %s, password: {file: %s/bmc-password}, ca: %s}, ssh: {port: %d, key: %[3]s/id_ed25519, known_hosts: %[3]s/known_hosts}}\n",
			i, inv.Nodes[9].BMC.User, dir, inv.Nodes[9].BMC.CA, inv.Nodes[0].SSH.Port)
		for j, n := range inv.Nodes {
			fmt.Fprintf(&nodes, "  - {name: %s, group: g%d, rack: r%03d, address: %s, bmc: %q}\n",
				n.Name, i, (i*perRack+j)/40, n.Address, n.BMC.Address)
		}
	}
	f.inventory = write(b, dir+"/bench.yaml",
		"workflows: {base: {provision: [{run: 'true'}], health: [{run: test ! -e sick}]}}\ngroups:\n"+
			groups.String()+"nodes:\n"+nodes.String())
	_, c := timed(b, f.command("adopt", "--all", "--yes"))
	b.Logf("%d nodes were adopted in %s", count, brief(c.wall))
	return f
}

// command runs rackhand under a hard limit of 1,024 open files.
func (f *fleet) command(args ...string) *exec.Cmd {
	return exec.Command("prlimit", slices.Concat([]string{"--nofile=1024:1024", rackhand(), "-i", f.inventory}, args)...)
}

func (f *fleet) tell(b *testing.B, word string) {
	for _, host := range f.hosts {
		_, err := fmt.Fprintln(host, word)
		require.NoError(b, err)
	}
}
