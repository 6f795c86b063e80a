package redfish

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

type networkCard struct {
	resource
	MACAddress, PermanentMACAddress, LinkStatus string
	Status                                      status
	Links                                       struct{ HostInterface link }
}

// A hardwareReader lists what a machine is made of: its parts and their firmware.
type hardwareReader struct{ *machine }

// Survey lists the system's network cards and drives.
func (h *hardwareReader) Survey(ctx context.Context) (fleet.Discovery, error) {
	s, err := h.system(ctx)
	if err != nil {
		return fleet.Discovery{}, err
	}
	found := fleet.Discovery{
		Identity: fleet.Identity{UUID: s.UUID, Serial: s.serial()}.Usable(), Verified: true, ByBMC: true,
	}
	if found.MACs, err = h.macs(ctx, s); err != nil {
		return fleet.Discovery{}, err
	}
	if found.Disks, found.Gap, err = h.disks(ctx, s); err != nil {
		return fleet.Discovery{}, err
	}
	if len(found.MACs) == 0 {
		found.Gap = "its BMC lists no MAC"
	}
	if found.Gap != "" {
		found.Disks = []fleet.Disk{}
	}
	return found, nil
}

// macs has those with a link first, and leaves out the host's private line to the BMC.
func (h *hardwareReader) macs(ctx context.Context, s *system) ([]string, error) {
	cards, err := members[networkCard](ctx, h.client, s.EthernetInterfaces)
	var linked, others []string
	for _, card := range cards {
		mac, err := net.ParseMAC(strings.TrimSpace(cmp.Or(card.MACAddress, card.PermanentMACAddress)))
		switch text := mac.String(); {
		case err != nil || len(mac) != 6 || mac[0]&1 != 0 || text == "00:00:00:00:00:00":
		case card.Status.absent() || card.Links.HostInterface.Path != "" ||
			slices.Contains(linked, text) || slices.Contains(others, text):
		case card.LinkStatus == "LinkUp":
			linked = append(linked, text)
		default:
			others = append(others, text)
		}
	}
	return append(linked, others...), err
}

// disks returns the drives, or why they aren't the disks that a system on the machine would see.
func (h *hardwareReader) disks(ctx context.Context, s *system) (disks []fleet.Disk, gap string, _ error) {
	cards, err := h.storage(ctx, s)
	if err != nil {
		return nil, "", err
	}
	gap = "its BMC lists no drive"
	for _, card := range cards {
		if slices.ContainsFunc(card.volumes, (*volume).isRAID) {
			return nil, "its drives are behind RAID volumes", nil
		}
		controllers, err := members[storageController](ctx, h.client, card.Controllers)
		if err != nil {
			return nil, "", err
		}
		isRAID := slices.ContainsFunc(append(controllers, card.StorageControllers...), (*storageController).isRAID)
		for _, d := range card.drives {
			disk := fleet.Disk{
				Device: clean(cmp.Or(d.Name, d.ID)), Serial: clean(d.SerialNumber),
				Model: clean(d.Model), Rotational: d.MediaType == "HDD",
			}
			otherPath := slices.ContainsFunc(disks, func(other fleet.Disk) bool { return other.Serial == disk.Serial })
			switch {
			case d.Status.absent(), otherPath:
			case isRAID && d.isUnconfigured(s):
				gap = "its RAID card " + clean(cmp.Or(card.Name, card.ID)) + " has no volume, so Linux won't see its drives"
			case disk.Serial == "" || d.CapacityBytes.value == nil:
				return nil, "its BMC lists a drive with no serial or size", nil
			default:
				disk.Size = int64(*d.CapacityBytes.value)
				disks = append(disks, disk)
			}
		}
	}
	if len(disks) > 0 {
		gap = ""
	}
	return disks, gap, nil
}
