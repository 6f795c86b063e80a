package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/inventory/importer"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc/scan"
	"github.com/rackhand/rackhand/ops/internal/driver/jump"
)

const maxScanRate = 10_000

// ScanRequest says where to look for BMCs, and how fast.
type ScanRequest struct {
	// Ranges are in CIDR form, or single addresses.
	Ranges []string
	// IPMIPort or RedfishPort may be zero, which leaves that protocol out.
	IPMIPort, RedfishPort uint16
	Rate                  int           // addresses a second
	Wait                  time.Duration // after which an address counts as silent
	// Begin, if set, is called once the request has been checked and the jump host reached.
	Begin func(addresses int, throughJump bool)
}

// Scan finds BMCs. It sends no password, changes nothing and opens no store. Of inv, which may be nil, it uses only
// the jump host. The doubts name the hosts that may have a Redfish service, though its root could not be read.
func Scan(
	ctx context.Context, inv *inventory.Inventory, opts Options, req ScanRequest,
) (found []importer.BMC, doubts []string, err error) {
	ranges, err := scan.ParseRanges(req.Ranges)
	if err = cmp.Or(err, req.check()); err != nil {
		return nil, nil, usage(err)
	}
	inv = cmp.Or(inv, &inventory.Inventory{})
	dialer, link := wayOut(inv, opts)
	defer link.Close()
	refused := func(err error) error {
		return cmp.Or[error](ctx.Err(), &RefusedError{Reason: "can't scan: " + fleet.Clean(inv.Redact(err.Error()))})
	}
	if _, err := link.Await(ctx, jump.ShortPatience); err != nil {
		return nil, nil, refused(err)
	}
	if req.Begin != nil {
		req.Begin(ranges.Count(), link != nil)
	}
	hosts, err := scan.Run(ctx, dialer, ranges, scan.Options{
		IPMIPort: req.IPMIPort, RedfishPort: req.RedfishPort, Rate: req.Rate, Wait: req.Wait, Local: link == nil,
	})
	if err != nil {
		return nil, nil, refused(err)
	}
	for _, h := range hosts {
		if h.Doubt != "" {
			doubts = append(doubts,
				fmt.Sprintf("%s gave no Redfish root: %s", netip.AddrPortFrom(h.Address, req.RedfishPort), h.Doubt))
		}
		if h.IPMI || h.Redfish != nil {
			found = append(found, req.describe(h))
		}
	}
	return found, doubts, nil
}

func (r ScanRequest) check() error {
	switch {
	case len(r.Ranges) == 0:
		return errors.New("scan needs a range, such as 198.51.100.0/24")
	case r.IPMIPort == 0 && r.RedfishPort == 0:
		return errors.New("with --ipmi-port 0 and --redfish-port 0 there is nothing to ask")
	case r.Rate < 1 || r.Rate > maxScanRate:
		return fmt.Errorf("--rate must be from 1 to %d", maxScanRate)
	case r.Wait < 10*time.Millisecond || r.Wait > time.Minute:
		return errors.New("--wait must be from 10ms to 1m")
	}
	return nil
}

// describe prefers Redfish, by which rackhand can do more.
func (r ScanRequest) describe(h scan.Host) importer.BMC {
	b := importer.BMC{IP: h.Address.String(), IPMI: h.IPMI, NeighbourMAC: h.MAC}
	b.Address = "ipmi://" + netip.AddrPortFrom(h.Address, r.IPMIPort).String()
	if root := h.Redfish; root != nil {
		b.Address, b.Redfish = "redfish://"+netip.AddrPortFrom(h.Address, r.RedfishPort).String(), true
		b.Vendor, b.Product, b.UUID, b.Serial, b.MAC = root.Vendor, root.Product, root.UUID, root.Serial, root.MAC
		b.LikelySerial, b.FactoryUser = root.LikelySerial, root.FactoryUser
	}
	return b
}
