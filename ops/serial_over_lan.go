package ops

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// ipmiConsoles gives Redfish nodes the serial console of their BMC's IPMI side.
type ipmiConsoles struct {
	bmcs bmcNetworks
	// sides keeps one IPMI address for each node's BMC, so that each has one controller.
	sides sync.Map
}

func (c *ipmiConsoles) For(n *inventory.Node) bmc.Serial {
	address, err := url.Parse(n.BMC.Address)
	if err != nil || n.BMC.Console == "" {
		return nil
	}
	_, port, _ := strings.Cut(n.BMC.Console, ":")
	side, node := *n.BMC, *n
	side.Address = "ipmi://" + net.JoinHostPort(address.Hostname(), cmp.Or(port, "623"))
	kept, _ := c.sides.LoadOrStore(n.BMC, &side)
	node.BMC = kept.(*inventory.BMC)
	return ipmiConsole{redfish: c.bmcs.Controller(n), ipmi: c.bmcs.Controller(&node)}
}

type ipmiConsole struct{ redfish, ipmi bmc.Controller }

// Console first compares the two sides, since an enclosure's IPMI leads to only one of its systems.
func (c ipmiConsole) Console(ctx context.Context, claim bmc.Claim) (io.ReadWriteCloser, error) {
	if claim != bmc.Spare { // an operator is asking
		c.ipmi.ResetAuth()
	}
	own, err := c.redfish.Identity(ctx)
	if err != nil {
		return nil, err
	}
	other, err := c.ipmi.Identity(ctx)
	if err != nil {
		return nil, fault.Errorf(fault.KindOf(err), "its console is over IPMI (bmc.console): %w", err)
	}
	if agree, differ := own.Usable().Compare(other.Usable()); differ && !agree {
		return nil, fault.Errorf(fault.Permanent, "it is %s, but IPMI on its BMC leads to %s; remove bmc.console",
			own.Usable(), other.Usable())
	}
	return c.ipmi.(bmc.Serial).Console(ctx, claim)
}
