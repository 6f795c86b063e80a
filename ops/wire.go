package ops

import (
	"errors"
	"io"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/bmc/ipmi"
	"github.com/rackhand/rackhand/ops/internal/cluster"
	"github.com/rackhand/rackhand/ops/internal/cluster/etcd"
	"github.com/rackhand/rackhand/ops/internal/dial"
	"github.com/rackhand/rackhand/ops/internal/observe"
	"github.com/rackhand/rackhand/ops/internal/pool"
	"github.com/rackhand/rackhand/ops/internal/pool/builtin"
	"github.com/rackhand/rackhand/ops/internal/remote"
)

// wire chooses a driver for each thing in the inventory. None connects until it is used.
func wire(inv *inventory.Inventory) (drivers observe.Drivers, closeAll func() error) {
	dialer := &dial.Direct{}
	bmcs, hosts := ipmi.NewNetwork(dialer), remote.NewPool(dialer)
	drivers = observe.Drivers{BMC: bmcs.Controller, SSH: hosts, Clusters: map[string]cluster.Driver{}, Pools: map[string]pool.Driver{}}
	closers := []io.Closer{bmcs, hosts}
	for name, c := range inv.Clusters {
		drivers.Clusters[name] = etcd.New(c, dialer)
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
	}
}
