package lab

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rackhand/rackhand/examples/lab/internal/redfish"
)

const authorityFile = "bmc-ca.pem"

// redfishBMCs are a rack's Redfish services. They outlast a machine that is unplugged, as others may share them.
type redfishBMCs struct {
	authority *redfish.Authority         // nil until a node needs one
	servers   map[string]*redfish.Server // by address
	addresses map[string]string          // by enclosure
}

// plugRedfish gives a machine its place in a Redfish service, which it starts if need be.
func (r *Rack) plugRedfish(m *machine, uuid, serial string) (err error) {
	b, n := &r.redfish, m.node
	if b.authority == nil {
		if b.authority, err = redfish.NewAuthority(); err != nil {
			return err
		}
		b.servers, b.addresses = map[string]*redfish.Server{}, map[string]string{}
		if err := os.WriteFile(filepath.Join(r.dir, authorityFile), b.authority.PEM(), 0o600); err != nil {
			return err
		}
	}
	address := cmp.Or(b.addresses[n.Enclosure], hostPort(m.address, r.network.redfish))
	if b.servers[address] == nil {
		server, err := redfish.Start(redfish.Config{
			Address: address, User: bmcUser, Account: m.account, Authority: b.authority,
		})
		if err != nil {
			return err
		}
		b.servers[address] = server
	}
	hardware := redfish.Hardware{ID: n.Name, UUID: uuid, Serial: serial, MAC: m.mac, Machine: m.host}
	hardware.CPUs, hardware.Memory = nodeCPUs, nodeMemory
	for _, d := range n.disks() {
		hardware.Drives = append(hardware.Drives, redfish.Drive{
			Serial: d.Serial, Model: d.Model, Size: d.Size, Rotational: d.Rotational,
		})
	}
	m.redfish, m.bmcAddress = b.servers[address].Plug(hardware), "redfish://"+address
	if n.Enclosure != "" {
		b.addresses[n.Enclosure] = address
		m.bmcAddress += m.redfish.Path()
	}
	return nil
}

func (b *redfishBMCs) close() {
	for _, server := range b.servers {
		server.Close()
	}
}

// takeBoot returns the override that was set, by either protocol.
func (m *machine) takeBoot() (device string, uefi bool) {
	if m.redfish != nil {
		device, uefi = m.redfish.TakeBoot()
		if device != "" {
			return device, uefi
		}
	}
	return m.bmc.TakeBoot()
}

func (m *machine) needRedfish(fault string) error {
	if m.redfish == nil {
		return fmt.Errorf("%s has no Redfish, which the fault %s needs", m.node.Name, fault)
	}
	return nil
}

// TakeBoot returns a node's boot override ("", "pxe", "disk" or "bios"), and clears it as a boot would.
func (r *Rack) TakeBoot(node string) (device string, uefi bool) { return r.machine(node).takeBoot() }

// Identifying reports whether a node's identify light is lit.
func (r *Rack) Identifying(node string) bool {
	m := r.machine(node)
	return m.bmc.Identifying() || m.redfish != nil && m.redfish.Identifying()
}

// Media returns the URLs of the images that have been inserted into a node's virtual drives.
func (r *Rack) Media(node string) []string {
	if m := r.machine(node); m.redfish != nil {
		return m.redfish.Media()
	}
	return nil
}
