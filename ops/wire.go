package ops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc/ipmi"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc/redfish"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster/etcd"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster/kubernetes"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster/script"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/disk"
	"github.com/rackhand/rackhand/ops/internal/driver/jump"
	"github.com/rackhand/rackhand/ops/internal/driver/local"
	"github.com/rackhand/rackhand/ops/internal/driver/netboot"
	"github.com/rackhand/rackhand/ops/internal/driver/pool"
	"github.com/rackhand/rackhand/ops/internal/driver/pool/builtin"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/store"
)

// wayOut is how everything reaches the network. The link is nil unless that is through a jump host.
func wayOut(inv *inventory.Inventory, opts Options) (dial.Dialer, *jump.Link) {
	if !opts.NoJump {
		if link := jump.New(inv.Jump); link != nil {
			return link, link
		}
	}
	return &dial.Direct{}, nil
}

// wire chooses a driver for each thing in the inventory. None connects until it is used.
func wire(inv *inventory.Inventory, s *store.Store, dialer dial.Dialer) (_ driver.Set, closeAll func() error, _ error) {
	bmcs := bmcNetworks{ipmi.NewNetwork(dialer), redfish.NewNetwork(dialer)}
	bmcs.redfish.UsePins((&certificatePins{store: s}).lookUp)
	bmcs.ipmi.UseRedfishProbe(bmcs.redfish.Answers)
	gates := observe.NewLoginGates(s)
	bmcs.ipmi.UseGates(gates.For)
	bmcs.redfish.UseGates(gates.For)
	hosts, boots, images := newSSHPool(inv, s, dialer), netboot.New(inv, s), disk.NewImages(dialer)
	drivers := driver.Set{
		BMC: bmcs.Controller, SSH: driver.SSHHosts{Pool: hosts}, Netboot: driver.BootService{Service: boots},
		Disks: driver.NewShellDisks(images), Local: local.Runner{Inventory: inv.Path, Redact: inv.Redact},
		Clusters: map[string]cluster.Driver{}, Pools: map[string]pool.Driver{},
		Lookup: func(ctx context.Context, host string) ([]netip.Addr, error) { return dial.Lookup(ctx, dialer, host) },
	}
	link, _ := dialer.(*jump.Link) // a nil one listens on this machine
	drivers.Media = driver.MediaService{Media: netboot.NewMedia(inv, link.Listen)}
	if link != nil && inv.Netboot != nil {
		low, high := netboot.RelayPorts(inv.Netboot)
		images.ShareBy(link.Share, low, high)
	}
	drivers.OtherConsole = (&ipmiConsoles{bmcs: bmcs}).For
	proxies := &jump.Proxies{}
	if len(inv.Jump) == 0 { // the inventory's own way comes before any of OpenSSH's
		hosts.UseProxies(proxies.For)
	}
	closers := []io.Closer{bmcs, hosts, boots, images, proxies}
	for name, c := range inv.Clusters {
		switch c.Driver {
		case "etcd":
			drivers.Clusters[name] = etcd.New(c, dialer)
		case "kubernetes":
			drivers.Clusters[name] = kubernetes.New(c, dialer)
		case "script":
			drivers.Clusters[name] = script.New(inv, c, func(n *inventory.Node) script.Host { return hosts.Host(n) },
				func(ctx context.Context) map[string]fleet.Record { return s.Latest(ctx).Nodes })
		default:
			return drivers, nil, fmt.Errorf("cluster %s has the unknown driver %q", name, c.Driver)
		}
		closers = append(closers, drivers.Clusters[name])
	}
	for name, p := range inv.Pools {
		drivers.Pools[name] = builtin.New(inv, p, dialer, hosts)
	}
	return drivers, func() error {
		var errs []error
		for _, c := range closers {
			errs = append(errs, c.Close())
		}
		return errors.Join(errs...)
	}, nil
}

func newSSHPool(inv *inventory.Inventory, s *store.Store, dialer dial.Dialer) *ssh.Pool {
	hosts := ssh.NewPool(dialer)
	hosts.UseRedactor(inv.Redact)
	hosts.UsePins(func(node string) string { return recordOf(context.Background(), s, node).HostKey })
	hosts.UseFirstNames(func(node string) string {
		if former := recordOf(context.Background(), s, node).FormerNames; len(former) > 0 {
			return former[0]
		}
		return node
	})
	return hosts
}

// bmcNetworks chooses a BMC's driver by the scheme of its address.
type bmcNetworks struct {
	ipmi    *ipmi.Network
	redfish *redfish.Network
}

func (b bmcNetworks) Controller(n *inventory.Node) bmc.Controller {
	if redfish.Speaks(n.BMC) {
		return b.redfish.Controller(n)
	}
	return b.ipmi.Controller(n)
}

func (b bmcNetworks) Close() error { return errors.Join(b.ipmi.Close(), b.redfish.Close()) }

// recordOf is the node's record or, if the store can't be read, the last one seen.
// Whatever needs the store says so itself.
func recordOf(ctx context.Context, s *store.Store, node string) fleet.Record {
	return s.Latest(ctx).Nodes[node]
}
