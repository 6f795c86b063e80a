package redfish

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// Parts reads the summaries where they say enough, since each member of a collection may cost a request.
func (h *hardwareReader) Parts(ctx context.Context) (fleet.Facts, error) {
	s, err := h.system(ctx)
	if err != nil {
		return fleet.Facts{}, err
	}
	f := fleet.Facts{
		Vendor: clean(s.Manufacturer), Model: clean(s.Model), Serial: s.serial(),
		CPUs:       int(s.ProcessorSummary.LogicalProcessorCount.orZero()),
		CPUSockets: int(s.ProcessorSummary.Count.orZero()), CPUModel: clean(s.ProcessorSummary.Model),
		Memory: int64(s.MemorySummary.TotalSystemMemoryGiB.orZero() * (1 << 30)),
	}
	var first error
	for _, add := range []func(context.Context, *system, *fleet.Facts) error{
		h.addProduct, h.addProcessors, h.addMemory, h.addNICs, h.addDrives,
	} {
		err := add(ctx, s, &f)
		first = cmp.Or(first, err)
		// One broken collection doesn't hide the others, but a silent BMC is waited for only once.
		if _, refused := refusal(err); err != nil && !refused || fault.KindOf(err) == fault.Rejected {
			break
		}
	}
	return f, first
}

func (n number) orZero() float64 { return max(0, *cmp.Or(n.value, new(0.0))) }

// addProduct asks the chassis if the system has no name, as on OpenBMC. Its serial may be another part's.
func (h *hardwareReader) addProduct(ctx context.Context, s *system, f *fleet.Facts) error {
	if f.Vendor != "" || f.Model != "" || len(s.Links.Chassis) == 0 {
		return nil
	}
	type nameplate struct {
		resource
		Manufacturer, Model string
	}
	found, err := follow[nameplate](ctx, h.client, s.Links.Chassis[0])
	if len(found) > 0 {
		f.Vendor, f.Model = clean(found[0].Manufacturer), clean(found[0].Model)
	}
	return err
}

func (h *hardwareReader) addProcessors(ctx context.Context, s *system, f *fleet.Facts) error {
	if f.CPUs > 0 {
		return nil
	}
	type processor struct {
		part
		ProcessorType, Model string
		TotalThreads         number
	}
	all, err := members[processor](ctx, h.client, s.Processors)
	all = slices.DeleteFunc(all, func(p *processor) bool {
		return p.Status.absent() || cmp.Or(p.ProcessorType, "CPU") != "CPU"
	})
	for _, p := range all {
		f.CPUs += int(p.TotalThreads.orZero())
		f.CPUModel = cmp.Or(clean(p.Model), f.CPUModel) // some summaries say only "Central Processor"
	}
	f.CPUSockets = cmp.Or(f.CPUSockets, len(all))
	return err
}

func (h *hardwareReader) addMemory(ctx context.Context, s *system, f *fleet.Facts) error {
	if f.Memory > 0 {
		return nil
	}
	type module struct {
		part
		CapacityMiB number
	}
	all, err := members[module](ctx, h.client, s.Memory)
	for _, m := range all {
		if !m.Status.absent() {
			f.Memory += int64(m.CapacityMiB.orZero()) << 20
		}
	}
	return err
}

func (h *hardwareReader) addNICs(ctx context.Context, s *system, f *fleet.Facts) error {
	macs, err := h.macs(ctx, s)
	slices.Sort(macs)
	for _, mac := range macs {
		f.NICs = append(f.NICs, fleet.NIC{MAC: mac})
	}
	return err
}

func (h *hardwareReader) addDrives(ctx context.Context, s *system, f *fleet.Facts) error {
	add := func(drives []*drive) {
		for _, d := range drives {
			found := fleet.Drive{
				Name: clean(cmp.Or(d.Name, d.ID)), Model: clean(d.Model), Serial: clean(d.SerialNumber),
				Size: int64(d.CapacityBytes.orZero()),
			}
			otherPath := found.Serial != "" &&
				slices.ContainsFunc(f.Drives, func(other fleet.Drive) bool { return other.Serial == found.Serial })
			emptyBay := d.Status.absent() || found.Size == 0 && found.Serial == ""
			virtualMedia := strings.HasPrefix(found.Model, "Virtual ")
			if !otherPath && !emptyBay && !virtualMedia {
				f.Drives = append(f.Drives, found)
			}
		}
	}
	cards, err := members[storage](ctx, h.client, s.Storage)
	for _, card := range cards {
		drives, err := follow[drive](ctx, h.client, slices.Compact(card.Drives)...)
		if err != nil {
			return err
		}
		add(drives)
	}
	if err != nil || len(f.Drives) > 0 {
		return err
	}
	type simpleStorage struct {
		resource
		Devices []*drive
	}
	older, err := members[simpleStorage](ctx, h.client, s.SimpleStorage)
	for _, card := range older {
		add(slices.DeleteFunc(card.Devices, func(d *drive) bool { return d == nil }))
	}
	return err
}
