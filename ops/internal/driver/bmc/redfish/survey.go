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

type storage struct {
	resource
	Drives  []link
	Volumes link
}

type volume struct {
	resource
	RAIDType, VolumeType string
}

type drive struct {
	resource
	ID, Name, Model, SerialNumber, MediaType string
	CapacityBytes                            number
	Status                                   status
}

// Survey lists the system's network cards and drives.
func (c *controller) Survey(ctx context.Context) (fleet.Discovery, error) {
	s, err := c.system(ctx)
	if err != nil {
		return fleet.Discovery{}, err
	}
	found := fleet.Discovery{
		Identity: fleet.Identity{UUID: s.UUID, Serial: s.serial()}.Usable(), Verified: true, ByBMC: true,
	}
	if found.MACs, err = c.macs(ctx, s); err != nil {
		return fleet.Discovery{}, err
	}
	if found.Disks, found.Gap, err = c.disks(ctx, s); err != nil {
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
func (c *controller) macs(ctx context.Context, s *system) ([]string, error) {
	cards, err := members[networkCard](ctx, c, s.EthernetInterfaces)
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
func (c *controller) disks(ctx context.Context, s *system) (disks []fleet.Disk, gap string, _ error) {
	controllers, err := members[storage](ctx, c, s.Storage)
	if err != nil {
		return nil, "", err
	}
	for _, controller := range controllers {
		volumes, err := members[volume](ctx, c, controller.Volumes)
		if err != nil {
			return nil, "", err
		}
		if slices.ContainsFunc(volumes, (*volume).isRAID) {
			return nil, "its drives are behind RAID volumes", nil
		}
		drives, err := follow[drive](ctx, c, controller.Drives...)
		if err != nil {
			return nil, "", err
		}
		for _, d := range drives {
			disk := fleet.Disk{
				Device: clean(cmp.Or(d.Name, d.ID)), Serial: clean(d.SerialNumber),
				Model: clean(d.Model), Rotational: d.MediaType == "HDD",
			}
			switch {
			case d.Status.absent():
			case disk.Serial == "" || d.CapacityBytes.value == nil:
				return nil, "its BMC lists a drive with no serial or size", nil
			case !slices.ContainsFunc(disks, func(other fleet.Disk) bool { return other.Serial == disk.Serial }): // one drive may have two paths
				disk.Size = int64(*d.CapacityBytes.value)
				disks = append(disks, disk)
			}
		}
	}
	if len(disks) == 0 {
		gap = "its BMC lists no drive"
	}
	return disks, gap, nil
}

func (v *volume) isRAID() bool {
	return v.RAIDType != "" && v.RAIDType != "None" || v.VolumeType != "" && v.VolumeType != "RawDevice"
}
