package lab

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rackhand/rackhand/examples/lab/internal/host"
)

// Disk describes one of a server's disks, which is a sparse file.
type Disk struct {
	Serial     string // empty: the node's name, a hyphen and the disk's number from 1
	Model      string
	Size       int64 // bytes, in whole sectors; 2 MiB or more
	Rotational bool
	// Erase is the strongest erase that the drive has: nvme-sanitize, nvme-format, ata-sanitize or ata-security.
	// Without one, it can only be overwritten.
	Erase string
	// NamespaceOf is the serial of an earlier NVMe disk whose drive this one shares. The node shows that serial for both.
	NamespaceOf string
}

// disks returns a node's disks, each with a serial.
func (n Node) disks() []Disk {
	disks := slices.Clone(n.Disks)
	if disks == nil {
		disks = []Disk{{Model: "Lab SSD", Size: 1 << 30}, {Model: "Lab HDD", Size: 4 << 30, Rotational: true}}
	}
	for i, d := range disks {
		disks[i].Serial = cmp.Or(d.Serial, fmt.Sprintf("%s-%d", n.Name, i+1))
	}
	return disks
}

func (n Node) hostDisks() (disks []host.Disk) {
	for _, d := range n.disks() {
		disks = append(disks, host.Disk{
			Serial: d.Serial, Model: d.Model, Size: d.Size, Rotational: d.Rotational,
			Erase: d.Erase, NamespaceOf: d.NamespaceOf,
		})
	}
	return disks
}

// DiskPath returns where the node's disk with this serial lies on this machine.
func (r *Rack) DiskPath(node, serial string) string { return r.machine(node).host.DiskPath(serial) }

// Erases counts the erase commands that the drive of this disk has taken.
func (r *Rack) Erases(node, serial string) int { return r.machine(node).host.Erases(serial) }

// SwapDisk puts a blank disk of the same kind in another's place. The server is unplugged for that:
// it is off afterwards, with no faults, and its BMC counts from zero.
func (r *Rack) SwapDisk(node, serial, newSerial string) error {
	return r.rebuild(node, func(n *Node) error {
		at := slices.IndexFunc(n.Disks, func(d Disk) bool { return d.Serial == serial })
		if at < 0 || newSerial == "" || slices.ContainsFunc(n.Disks, func(d Disk) bool { return d.Serial == newSerial }) {
			return fmt.Errorf("%s must have a disk %q, and none with the new serial %q", node, serial, newSerial)
		}
		n.Disks[at].Serial = newSerial
		return nil
	})
}

// SwapBoard gives a server another UUID, serial and MAC, and leaves its disks in it. It is unplugged as for SwapDisk.
func (r *Rack) SwapBoard(node string) error {
	return r.rebuild(node, func(n *Node) error {
		n.boardSwaps++
		return nil
	})
}

func (r *Rack) rebuild(node string, change func(*Node) error) error {
	if _, err := r.lookUp(node); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.machines[node]
	n := old.node
	n.Blank, n.Disks = true, n.disks() // the disks keep what they hold
	if err := change(&n); err != nil {
		return err
	}
	old.close()
	m, err := r.startMachine(slices.Index(r.names, node), n)
	if err == nil {
		r.machines[node] = m
	}
	return err
}
