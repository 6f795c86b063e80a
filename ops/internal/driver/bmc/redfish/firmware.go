package redfish

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
)

// firmwareImage is a member of the firmware inventory.
type firmwareImage struct {
	resource
	ID, Name, Version string
	Status            status
}

var (
	// Few BMCs mark a standby copy by its state. Dell lists what runs as Installed, and a copy of that as Current.
	standbyID   = lazy.Regexp(`(?i)^(previous|current|available)-|backup|pending|golden|staging|^recovery$`)
	standbyName = lazy.Regexp(`(?i)^redundant system rom|\b(backup|pending|golden|staging)$`)
	// macSuffix is how Dell ends the name of a network card, which would make it differ on every machine.
	macSuffix = lazy.Regexp(`(?i) - ([0-9a-f]{2}:){5,}[0-9a-f]{2}$`)
)

func (f *firmwareImage) runs() bool {
	// Absent is not among these: NVIDIA says that of GPUs that are only switched off.
	idle := []string{"Disabled", "StandbySpare", "StandbyOffline", "UnavailableOffline"}
	return isVersion(f.Version) && !slices.Contains(idle, f.Status.State) &&
		!standbyID().MatchString(f.ID) && !standbyName().MatchString(f.Name)
}

func isVersion(text string) bool {
	none := []string{"", "not present", "n/a", "na", "null", "unknown", "undefined"}
	return !slices.Contains(none, strings.ToLower(clean(text)))
}

func (f *firmwareImage) name() string {
	if f.Name == "" || f.Name == "Software Inventory" { // OpenBMC's name for every image
		return clean(f.ID)
	}
	return macSuffix().ReplaceAllString(clean(f.Name), "")
}

// Firmware lists the BIOS and the BMC first, and then the rest of the inventory by name.
func (h *hardwareReader) Firmware(ctx context.Context) ([]fleet.Firmware, error) {
	s, err := h.system(ctx)
	if err != nil {
		return nil, err
	}
	type manager struct {
		resource
		FirmwareVersion string
	}
	managers, err := follow[manager](ctx, h.client, s.Links.ManagedBy[:min(1, len(s.Links.ManagedBy))]...)
	if err != nil {
		return nil, err
	}
	rest, err := h.firmwareInventory(ctx, s)
	if err != nil {
		return nil, err
	}
	var first []fleet.Firmware
	// add prefers the version that the system or its manager gives to that of an image with one of these names.
	add := func(version string, names ...string) {
		for _, f := range rest {
			if !isVersion(version) && slices.Contains(names, strings.ToUpper(f.Name)) {
				version = f.Version
			}
		}
		rest = slices.DeleteFunc(rest, func(f fleet.Firmware) bool { return strings.EqualFold(f.Name, names[0]) })
		if isVersion(version) {
			first = append(first, fleet.Firmware{Name: names[0], Version: clean(version)})
		}
	}
	add(s.BiosVersion, "BIOS", "UEFI")
	add(append(managers, &manager{})[0].FirmwareVersion, "BMC")
	return append(first, rest...), nil
}

func (h *hardwareReader) firmwareInventory(ctx context.Context, s *system) ([]fleet.Firmware, error) {
	root, err := get[serviceLinks](ctx, h.client, serviceRoot)
	if err != nil {
		return nil, err
	}
	type updateService struct {
		resource
		FirmwareInventory link
	}
	services, err := follow[updateService](ctx, h.client, root.UpdateService)
	if err != nil || len(services) == 0 {
		return nil, unlessUnlicensed(err)
	}
	images, err := members[firmwareImage](ctx, h.client, services[0].FirmwareInventory)
	if err != nil {
		return nil, unlessUnlicensed(err)
	}
	systems, err := h.paths(ctx, systemsPath)
	if err != nil {
		return nil, err
	}
	var all []fleet.Firmware
	for _, f := range images {
		// A BMC with several systems has one inventory, in which an ID such as Node1.BIOS says whose an image is.
		owner, _, owned := strings.Cut(f.ID, ".")
		isOwner := func(system string) bool { return path.Base(system) == owner }
		if f.runs() && (!owned || isOwner(s.Path) || !slices.ContainsFunc(systems, isOwner)) {
			all = append(all, fleet.Firmware{Name: f.name(), Version: clean(f.Version)})
		}
	}
	slices.SortFunc(all, func(a, b fleet.Firmware) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	})
	return all, nil
}

// unlessUnlicensed drops the refusal of a BMC that shows its inventory only with a licence.
func unlessUnlicensed(err error) error {
	if answer, ok := refusal(err); ok && answer.hasMessageID("OemLicenseNotPassed", "LicenseRequired") {
		return nil
	}
	return err
}
