// Package lab runs a simulated rack on Linux's loopback, with no root: BMCs that speak IPMI and Redfish, hosts
// that boot from the network and from their disks, and real etcd. It writes an inventory for that rack,
// and rackhand can't tell it from hardware. Several labs may run at once.
package lab

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"
)

const (
	defaultWorkers  = 9
	defaultBootTime = 200 * time.Millisecond
	bootTimeout     = 30 * time.Second
)

// Config describes a rack. The zero value is the default rack in a temporary folder.
type Config struct {
	// Dir takes the inventory, its keys and the nodes' files, and is kept. It must not hold an earlier lab.
	// Empty means a temporary folder, which Close removes.
	Dir   string
	Nodes []Node // nil: DefaultNodes(9)
	// BootTime is how long a host takes from power-on to SSH. Zero means a fifth of a second.
	BootTime time.Duration
	// Extra is top-level YAML that replaces the default groups (control, workers), workflows (control,
	// base) and clusters (main). Its other keys, such as defaults, are merged into the lab's own.
	// The text "client_port: 2379, peer_port: 2380" gets other ports where those are taken.
	// Steps may use "netboot: installer" and "write_image: boot/os.img.zst", which gets its SHA-256.
	Extra string
	// Demo adds configure steps to the default workflows, and the task patch, as rackhand-lab has them.
	// It can't go with Extra.
	Demo bool
	// Subnet, a /24 of 127.0.0.0/8, gives the nodes the same addresses and identities as in an earlier lab.
	// Start fails while another lab has it. Unset means a random free one, which is larger for over 244 nodes.
	Subnet netip.Prefix
}

// Node describes one server.
type Node struct {
	Name, Rack string
	// Keys are more of its inventory keys as flow YAML, such as "cluster: main, workflow: base".
	// They are merged into the lab's own.
	Keys string
	On   bool
	// Blank leaves its disks empty, so that it has nothing to boot until a system is installed.
	// If any node is blank, the default workflows install one.
	Blank bool
	// Disks has the system's disk first, and the inventory names that one. Nil means an SSD and a data disk.
	Disks []Disk
	// Redfish has its BMC speak Redfish over TLS as well as IPMI, and the inventory use that.
	Redfish bool
	// Enclosure, if set, is a Redfish BMC that it shares with the other nodes that name it.
	Enclosure string
	// FactoryPassword, if set, is what its BMC has in place of the inventory's bmc.password. The inventory gives it
	// as bmc.previous_password. An enclosure has that of its first node.
	FactoryPassword string
	// MustChangePassword has Redfish allow nothing but a change of the password, as on a first login.
	MustChangePassword bool

	boardSwaps int
}

// Rack is a running lab. It is safe for concurrent use. Methods that return no error panic when
// they are given a node that the rack doesn't have.
type Rack struct {
	dir       string
	temporary bool
	network   *network
	names     []string
	keys      *credentials
	bootTime  time.Duration
	closeOnce sync.Once
	redfish   redfishBMCs

	mu       sync.Mutex
	machines map[string]*machine
}

// Start starts a rack and writes its inventory. Nodes that are On and have a system are up when it returns.
func Start(config Config) (_ *Rack, err error) {
	if config.Nodes == nil {
		config.Nodes = DefaultNodes(defaultWorkers)
	}
	config.BootTime = cmp.Or(config.BootTime, defaultBootTime)
	if err := checkNodes(config.Nodes); err != nil {
		return nil, err
	}
	if config.Demo && config.Extra != "" {
		return nil, errors.New("the demo adds to the default workflows, which Extra replaces; set only one")
	}
	keys, err := newCredentials()
	if err != nil {
		return nil, err
	}
	r := &Rack{keys: keys, bootTime: config.BootTime, machines: map[string]*machine{}}
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if r.network, err = claimNetwork(config.Subnet, len(config.Nodes)); err != nil {
		return nil, err
	}
	if err := r.makeDir(config.Dir); err != nil {
		return nil, err
	}
	for i, n := range config.Nodes {
		m, err := r.startMachine(i, n)
		if err != nil {
			return nil, fmt.Errorf("starting %s: %w", n.Name, err)
		}
		r.names, r.machines[n.Name] = append(r.names, n.Name), m
		if n.On {
			m.host.PowerOn()
		}
	}
	if err := r.writeInventory(config, keys); err != nil {
		return nil, err
	}
	for _, n := range config.Nodes {
		if n.On && !n.Blank {
			r.machines[n.Name].host.AwaitBoot()
		}
	}
	return r, nil
}

var nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

func checkNodes(nodes []Node) error {
	if len(nodes) > maxNodes {
		return fmt.Errorf("a lab holds at most %d nodes, not %d", maxNodes, len(nodes))
	}
	seen := map[string]bool{}
	for _, n := range nodes {
		if !nodeName.MatchString(n.Name) {
			return fmt.Errorf("%q is not a node's name: use letters, digits, dots, hyphens and underscores", n.Name)
		}
		if seen[n.Name] {
			return fmt.Errorf("two nodes are named %s", n.Name)
		}
		seen[n.Name] = true
	}
	return nil
}

func (r *Rack) makeDir(dir string) (err error) {
	r.temporary = dir == ""
	if r.temporary {
		if dir, err = os.MkdirTemp("", "rackhand-lab-"); err != nil {
			return err
		}
	}
	if r.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	// These may be someone's own. And an earlier lab's records and etcd data name addresses that are gone.
	for _, name := range []string{
		"inventory.yaml", "id_ed25519", "known_hosts", "bmc-password", authorityFile, "motd", "nodes", bootFolder,
		demoTemplate, demoScript,
	} {
		if _, err := os.Lstat(filepath.Join(r.dir, name)); err == nil {
			return fmt.Errorf("%s holds %s already; give the lab a new or empty folder", r.dir, name)
		}
	}
	return os.MkdirAll(r.dir, 0o700)
}

// Inventory returns the path of the rack's inventory.
func (r *Rack) Inventory() string { return filepath.Join(r.dir, "inventory.yaml") }

// Close cuts the power of every node and stops the BMCs. Later calls do nothing.
func (r *Rack) Close() (err error) {
	r.closeOnce.Do(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		var wg sync.WaitGroup
		for _, m := range r.machines {
			wg.Go(m.close)
		}
		wg.Wait()
		r.redfish.close()
		if r.network != nil {
			err = r.network.release()
		}
		if r.temporary {
			err = errors.Join(err, os.RemoveAll(r.dir))
		}
	})
	return err
}
