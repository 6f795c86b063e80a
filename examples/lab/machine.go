package lab

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rackhand/rackhand/examples/lab/internal/account"
	"github.com/rackhand/rackhand/examples/lab/internal/bmc"
	"github.com/rackhand/rackhand/examples/lab/internal/firmware"
	"github.com/rackhand/rackhand/examples/lab/internal/host"
	"github.com/rackhand/rackhand/examples/lab/internal/redfish"
)

const nodeCPUs, nodeMemory = 8, 32 << 30

// A machine is one server: a host, and the BMC that holds its power.
type machine struct {
	node    Node
	address string
	host    *host.Host
	bmc     *bmc.BMC
	account *account.Account

	redfish    *redfish.System // nil if it has only IPMI
	bmcAddress string          // as in the inventory

	firmware *firmware.Firmware
	mac      string
	serial   string
	console  string // a file that says why the last network boot failed

	mu     sync.Mutex
	faults map[string]bool // those that are on
}

func (r *Rack) startMachine(index int, n Node) (m *machine, err error) {
	m = &machine{node: n, address: r.network.address(index), faults: map[string]bool{}, account: r.newAccount(n)}
	id := sha256.Sum256([]byte(m.address + strings.Repeat("+", n.boardSwaps)))
	uuid := fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
	serial := fmt.Sprintf("LAB%X", id[16:20])
	mac, dir := append(net.HardwareAddr{0x02}, id[20:25]...), filepath.Join(r.dir, "nodes", n.Name)
	m.serial = serial
	m.mac, m.console = mac.String(), filepath.Join(dir, "console")
	// The BMC can power the host on as soon as it listens, which is before it has been stored.
	assembled := make(chan struct{})
	defer close(assembled)
	port := &bmc.Port{Typed: func(keys []byte) { m.host.Type(keys) }}
	m.firmware = r.network.firmware(m.address, mac, port, func() (string, bool) {
		<-assembled
		if m.redfish != nil {
			m.redfish.SelfTest()
		}
		return m.takeBoot()
	}, func() (*io.SectionReader, error) { return m.redfish.CD() }) // only Redfish can choose the CD
	m.host, err = host.New(host.Config{
		Name: n.Name, Dir: dir, Address: hostPort(m.address, r.network.ssh),
		UUID: uuid, Serial: serial, AuthorizedKey: r.keys.public, BootTime: r.bootTime,
		CPUs: nodeCPUs, Memory: nodeMemory, Units: map[string]host.Unit{"etcd": runEtcd},
		Disks: n.hostDisks(), MACs: []string{m.mac}, Blank: n.Blank, Firmware: m.bootFromNetwork, Console: port,
		RestartBMC: m.restartBMC, Etcdutl: etcdutl,
	})
	if err != nil {
		return nil, err
	}
	m.bmc, err = bmc.Start(bmc.Config{
		Address: hostPort(m.address, r.network.bmc), User: bmcUser, Account: m.account,
		UUID: uuid, Serial: serial, Machine: m.host, Port: port,
	})
	if err != nil {
		m.host.Close()
		return nil, err
	}
	m.bmcAddress = hostPort(m.address, r.network.bmc)
	if n.Redfish || n.Enclosure != "" {
		if err := r.plugRedfish(m, uuid, serial); err != nil {
			m.close()
			return nil, err
		}
	}
	return m, nil
}

func (m *machine) restartBMC() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bmc.Restart()
	if m.redfish != nil {
		m.redfish.Restart()
	}
	if !m.faults["bmc-ignore-reset"] {
		delete(m.faults, "bmc-hung")
	}
}

// IPMIPort returns the UDP port on which every BMC speaks IPMI, even one that the inventory reaches by Redfish.
func (r *Rack) IPMIPort() int { return r.network.bmc }

func (m *machine) close() {
	if m.redfish != nil {
		m.redfish.Unplug()
	}
	m.bmc.Close()
	m.host.Close()
}

func (r *Rack) lookUp(node string) (*machine, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.machines[node]; m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("the lab has no node %q; it has %s", node, strings.Join(r.names, " "))
}

func (r *Rack) machine(node string) *machine {
	m, err := r.lookUp(node)
	if err != nil {
		panic(err)
	}
	return m
}

// Nodes returns the nodes' names, in the inventory's order.
func (r *Rack) Nodes() []string { return slices.Clone(r.names) }

// Address returns a node's IP address, which its BMC shares.
func (r *Rack) Address(node string) string { return r.machine(node).address }

// MAC returns the address of the network card that a node boots from.
func (r *Rack) MAC(node string) string { return r.machine(node).mac }

// Path returns where a file of the node lies on this machine.
func (r *Rack) Path(node, guestPath string) string { return r.machine(node).host.Path(guestPath) }

// Powered reports whether a node is on.
func (r *Rack) Powered(node string) bool { return r.machine(node).host.Powered() }

// ConsoleInUse reports whether anyone has the node's serial console.
func (r *Rack) ConsoleInUse(node string) bool { return r.machine(node).bmc.ConsoleInUse() }

// NextBoot returns the boot override that a node would follow now: "", "pxe", "disk" or "bios".
func (r *Rack) NextBoot(node string) (device string, uefi bool) {
	return r.machine(node).bmc.NextBoot()
}

// SetPower is a hand on the node's button: it goes round the BMC, and off is a power cut.
func (r *Rack) SetPower(node string, on bool) {
	if h := r.machine(node).host; on {
		h.PowerOn()
	} else {
		h.PowerOff()
	}
}

// EtcdEndpoint returns the host:port at which the node's etcd serves clients. Until etcd has been
// set up there, the port is that of the default cluster.
func (r *Rack) EtcdEndpoint(node string) string {
	m := r.machine(node)
	if env, err := readSettings(m.host); err == nil {
		first, _, _ := strings.Cut(env["ETCD_ADVERTISE_CLIENT_URLS"], ",")
		if u, err := url.Parse(first); err == nil && u.Host != "" {
			return u.Host
		}
	}
	return hostPort(m.address, r.network.etcdClient)
}

// Stats counts what a node's BMC was asked to do. A cycle counts only as a cycle, and a soft-off as a power-off.
type Stats struct {
	Logins, FailedLogins, OpenSessions int
	PowerOns, PowerOffs, Cycles        int
}

// Stats returns the counts of a node's BMC so far, for the protocol that the inventory uses.
func (r *Rack) Stats(node string) Stats {
	m := r.machine(node)
	if m.redfish != nil {
		return Stats(m.redfish.Stats())
	}
	s := m.bmc.Stats()
	return Stats{s.Logins, s.FailedLogins, s.OpenSessions, s.PowerOns, s.PowerOffs, s.Cycles}
}

// A Fault is something that can be made to go wrong with a node.
type Fault struct{ Name, Effect string }

// Faults lists what SetFault takes, by name.
func Faults() []Fault {
	effects := maps.Clone(bmc.Faults)
	maps.Copy(effects, redfish.Faults)
	maps.Copy(effects, host.Faults)
	maps.Copy(effects, firmware.Faults)
	var faults []Fault
	for _, name := range slices.Sorted(maps.Keys(effects)) {
		faults = append(faults, Fault{name, effects[name]})
	}
	return faults
}

// SetFault switches one of Faults on or off for a node.
func (r *Rack) SetFault(node, name string, on bool) error {
	m, err := r.lookUp(node)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case bmc.Faults[name] != "":
		err = m.bmc.SetFault(name, on)
	case redfish.Faults[name] != "":
		err = m.needRedfish(name)
	case host.Faults[name] != "":
		err = m.host.SetFault(name, on)
	case firmware.Faults[name] != "":
		m.firmware.SetFault(name, on)
	default:
		var names []string
		for _, f := range Faults() {
			names = append(names, f.Name)
		}
		err = fmt.Errorf("unknown fault %q; there are %s", name, strings.Join(names, ", "))
	}
	if err != nil {
		return err
	}
	if m.redfish != nil {
		m.redfish.SetFault(name, on)
	}
	delete(m.faults, name)
	if on {
		m.faults[name] = true
	}
	return nil
}

// ActiveFaults names the faults that are switched on for a node.
func (r *Rack) ActiveFaults(node string) []string {
	m := r.machine(node)
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.faults))
}
