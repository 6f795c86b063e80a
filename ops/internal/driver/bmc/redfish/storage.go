package redfish

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// storage is a RAID card, a host bus adapter, or the place of some NVMe drives.
type storage struct {
	part
	Drives               []link
	Volumes, Controllers link
	StorageControllers   []*storageController // the older form of Controllers

	drives  []*drive
	volumes []*volume
}

type storageController struct {
	resource
	SupportedRAIDTypes []string
}

func (c *storageController) isRAID() bool {
	return c != nil && slices.ContainsFunc(c.SupportedRAIDTypes, func(kind string) bool { return kind != "None" })
}

type volume struct {
	part
	RAIDType, VolumeType string
}

func (v *volume) isRAID() bool {
	return v.RAIDType != "" && v.RAIDType != "None" || v.VolumeType != "" && v.VolumeType != "RawDevice"
}

type drive struct {
	part
	Model, SerialNumber, MediaType string
	CapacityBytes                  number
	FailurePredicted               bool
	Oem                            struct {
		Dell struct{ DellPhysicalDisk struct{ RaidStatus string } }
	}
}

// isUnconfigured reports whether a RAID card keeps the drive from the host.
func (d *drive) isUnconfigured(s *system) bool {
	return strings.HasPrefix(d.Status.State, "Standby") ||
		s.has(readyDrivesAreHidden) && d.Oem.Dell.DellPhysicalDisk.RaidStatus == "Ready"
}

func (m *machine) storage(ctx context.Context, s *system) ([]*storage, error) {
	cards, err := members[storage](ctx, m.client, s.Storage)
	if err != nil {
		return nil, err
	}
	for _, card := range cards {
		if card.volumes, err = members[volume](ctx, m.client, card.Volumes); err != nil {
			return nil, err
		}
		if card.drives, err = follow[drive](ctx, m.client, slices.Compact(card.Drives)...); err != nil {
			return nil, err
		}
	}
	return cards, nil
}

// readings has the drives and volumes whose health the BMC knows.
func (s *storage) readings() (all []reading) {
	for _, d := range s.drives {
		r := d.reading("Drive")
		r.box = s.ID
		if d.FailurePredicted {
			r.detail = "failure predicted"
			if !isBad(severity(r.status.Health)) {
				r.status.Health = "Warning"
			}
		}
		if serial := strings.TrimSpace(d.SerialNumber); serial != "" {
			r.detail = cmp.Or(r.detail, "the BMC rates it "+string(severity(r.status.Health))) + "; serial " + serial
		}
		all = append(all, r)
	}
	for _, v := range s.volumes {
		if v.isRAID() { // any other is a drive under a second name
			r := v.reading("Volume")
			r.box = s.ID
			all = append(all, r)
		}
	}
	all = slices.DeleteFunc(all, func(r reading) bool { return r.status.Health == "" })
	return withSummary(all, "Storage "+cmp.Or(s.Name, s.ID), s.Status)
}
