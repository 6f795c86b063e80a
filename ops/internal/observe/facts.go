package observe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// ReadFacts asks the node's BMC and host, each only if the snapshot shows that it answers and is the node's own.
// The snapshot must be of the depth BMC|Host.
func (o *Observer) ReadFacts(ctx context.Context, snap *fleet.Snapshot, n *inventory.Node) fleet.FactsReading {
	node := o.withHost(ctx, snap, n)
	seen, r := node.Seen, fleet.FactsReading{Node: n.Name}
	var reasons []string
	fail := func(p *fleet.Problem) {
		if p != nil {
			r.Failed, reasons = true, append(reasons, p.Reason)
		}
	}
	unasked := bmcProblem(snap, node)
	switch {
	case n.BMC == nil:
		reasons = append(reasons, "it has no BMC")
	case unasked != nil:
		fail(unasked)
	default:
		var err error
		r.Facts, err = o.bmcFacts(ctx, n)
		fail(o.problem(err))
	}
	switch {
	case n.Address == "":
		reasons = append(reasons, "it has no address")
	case seen.InInstaller:
		reasons = append(reasons, seen.SSH.Problem.Reason)
	case !seen.SSH.OK && seen.Power == fleet.PowerOff && unasked == nil:
		reasons = append(reasons, "it is switched off")
	case !seen.SSH.OK:
		fail(seen.SSH.Problem)
	default:
		if reason := otherHost(snap, node, n.BMC != nil && unasked == nil); reason != "" {
			fail(&fleet.Problem{Reason: reason})
		} else {
			fail(o.problem(o.addHostFacts(ctx, n, seen.Host, &r.Facts)))
		}
	}
	r.Reason = strings.Join(slices.Compact(reasons), "; ")
	return r
}

// withHost logs in to a host that observing passes over, since rackhand runs nothing there.
func (o *Observer) withHost(ctx context.Context, snap *fleet.Snapshot, n *inventory.Node) *fleet.Node {
	node := snap.Node(n.Name)
	if usesSSH(n) || n.Address == "" {
		return node
	}
	seen := node.Seen
	if seen.Power == fleet.PowerOff {
		seen.SSH.Problem = &fleet.Problem{Reason: "its host was not asked"}
	} else {
		var err error
		seen.Host, _, err = o.facts(ctx, n, nil)
		seen.SSH = fleet.Probe{OK: err == nil, Problem: o.problem(err)}
	}
	return snap.Recheck(node.Record, seen)
}

// bmcProblem says why the node's BMC isn't to be asked: it doesn't answer, or is another machine's.
// A host that disagrees with it is no reason, since that may be the stranger.
func bmcProblem(snap *fleet.Snapshot, n *fleet.Node) *fleet.Problem {
	if !n.Seen.BMC.OK || n.WrongMachine == "" {
		return n.Seen.BMC.Problem
	}
	seen := n.Seen
	seen.Host, seen.SSH = fleet.Host{}, fleet.Probe{}
	alone := snap.Recheck(n.Record, seen)
	agree, differ := seen.Identity.Compare(n.Record.Identity)
	if alone.WrongMachine == "" || alone.WrongHost && agree && !differ {
		return nil
	}
	return &fleet.Problem{Reason: alone.WrongMachine, Lasting: true}
}

// otherHost says why the host that answered can't be taken for the node's, or returns "".
func otherHost(snap *fleet.Snapshot, n *fleet.Node, bmcIsOwn bool) string {
	if n.WrongHost {
		return n.WrongMachine
	}
	host, address := n.Seen.Host.Identity, n.Want.Address
	agree, differ := n.Seen.Identity.Compare(host)
	switch {
	case agree && bmcIsOwn:
		return ""
	case agree:
		return cmp.Or(n.WrongMachine, "the host at "+address+" is the machine of that BMC")
	case bmcIsOwn && differ:
		return fmt.Sprintf("the host at %s is %s, but its BMC's machine is %s", address, host, n.Seen.Identity)
	case bmcIsOwn && n.Seen.Power == fleet.PowerOff:
		return fmt.Sprintf("a host answers at %s, but the BMC says that the machine is off", address)
	case n.Want.Serial != "" && host.Serial != "" && !strings.EqualFold(n.Want.Serial, host.Serial):
		return fmt.Sprintf("its hardware.serial is %s, but the host at %s is %s", n.Want.Serial, address, host)
	}
	seen := n.Seen
	seen.Identity, seen.BMC = fleet.Identity{}, fleet.Probe{}
	if alone := snap.Recheck(n.Record, seen); alone.WrongHost {
		return alone.WrongMachine
	}
	return ""
}

func (o *Observer) bmcFacts(ctx context.Context, n *inventory.Node) (f fleet.Facts, err error) {
	controller := o.drivers.BMC(n)
	if lister, can := controller.(bmc.PartLister); can {
		f, err = lister.Parts(ctx)
	} else {
		var p fleet.Product
		p, err = controller.Product(ctx)
		f = fleet.Facts{Vendor: p.Vendor, Model: p.Model, Serial: p.Serial}
	}
	f.Serial = fleet.Identity{Serial: f.Serial}.Usable().Serial
	if lister, can := controller.(bmc.FirmwareLister); can {
		var listErr error
		f.Firmware, listErr = lister.Firmware(ctx)
		err = cmp.Or(err, listErr)
	}
	return f, err
}

// addHostFacts fills in what the BMC left out. The BMC knows what is fitted, such as drives behind a RAID card;
// only the count of processors is the host's first, since that follows the BIOS's settings.
func (o *Observer) addHostFacts(ctx context.Context, n *inventory.Node, seen fleet.Host, f *fleet.Facts) error {
	f.Serial, f.Memory = cmp.Or(f.Serial, seen.Identity.Serial), cmp.Or(f.Memory, seen.Memory)
	f.CPUs = cmp.Or(seen.CPUs, f.CPUs)
	release, err := o.takeSSHSlot(ctx)
	if err != nil {
		return err
	}
	defer release()
	bounded, cancel := context.WithTimeout(ctx, n.Timeouts.SSH)
	defer cancel()
	err = o.askHost(bounded, n, f)
	if err != nil && bounded.Err() != nil {
		return fault.Errorf(fault.Transient,
			"SSH %s didn't list its parts within %s. If it is slow, raise timeouts.ssh", n.Address, n.Timeouts.SSH)
	}
	return err
}

func (o *Observer) askHost(ctx context.Context, n *inventory.Node, f *fleet.Facts) error {
	host := o.drivers.SSH.Host(n)
	said, err := ssh.Describe(ctx, host)
	if err != nil {
		return err
	}
	f.Vendor, f.Model = cmp.Or(f.Vendor, said.Vendor), cmp.Or(f.Model, said.Model)
	f.CPUModel, f.OS, f.Kernel = cmp.Or(said.CPUModel, f.CPUModel), said.OS, said.Kernel
	if !slices.ContainsFunc(f.Firmware, func(w fleet.Firmware) bool { return w.Name == "BIOS" }) {
		f.Firmware = append(said.Firmware, f.Firmware...)
	}
	macs, err := o.drivers.Disks.MACs(ctx, host)
	for _, mac := range macs {
		// Many BMCs list only the cards that their vendor made.
		if card := (fleet.NIC{MAC: mac}); !slices.Contains(f.NICs, card) {
			f.NICs = append(f.NICs, card)
		}
	}
	if err != nil || len(f.Drives) > 0 {
		return err
	}
	disks, err := o.drivers.Disks.List(ctx, host)
	for _, d := range disks {
		f.Drives = append(f.Drives, fleet.Drive{Name: d.Device, Model: d.Model, Serial: d.Serial, Size: d.Size})
	}
	return err
}

// ReadBIOS asks the node's BMC, if the snapshot shows that it answers and is the node's own.
func (o *Observer) ReadBIOS(ctx context.Context, snap *fleet.Snapshot, n *inventory.Node) fleet.BIOSReading {
	manager, err := o.BIOSOf(n)
	if err != nil {
		return fleet.BIOSReading{Node: n.Name, Reason: "it has no Redfish BMC, which BIOS settings need"}
	}
	r := fleet.BIOSReading{Node: n.Name}
	problem := bmcProblem(snap, snap.Node(n.Name))
	if problem == nil {
		r.Product, err = o.drivers.BMC(n).Product(ctx)
		if err == nil {
			r.BIOS, err = manager.BIOS(ctx)
		}
		problem = o.problem(err)
	}
	if problem != nil {
		r.Reason, r.Failed = problem.Reason, true
	}
	return r
}
