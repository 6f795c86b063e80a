package redfish

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A machine finds a node's system among those of its BMC.
type machine struct {
	*client
	given string                 // the system's path, if the address has one
	found atomic.Pointer[string] // or else the path of the only one
}

type system struct {
	resource
	identifyLight
	PowerState                                   string
	UUID, Manufacturer, Model, SerialNumber, SKU string
	ID                                           string
	// Boot is nil for a system that is a part of another, such as a GPU board.
	Boot                              *bootSettings
	Status                            status
	MemorySummary                     memorySummary
	ProcessorSummary                  processorSummary
	BiosVersion                       string
	Bios, VirtualMedia, SecureBoot    link
	Memory, Processors, SimpleStorage link
	Oem                               map[string]json.RawMessage
	Settings                          struct{ SettingsObject link } `json:"@Redfish.Settings"`
	Actions                           struct {
		Reset resetAction `json:"#ComputerSystem.Reset"`
	}
	EthernetInterfaces, Storage, LogServices link
	Links                                    struct{ Chassis, ManagedBy []link }
}

type memorySummary struct {
	Status               status
	TotalSystemMemoryGiB number
}

type processorSummary struct {
	Status                       status
	Model                        string
	Count, LogicalProcessorCount number
}

// system reads the node's system afresh.
func (m *machine) system(ctx context.Context) (*system, error) {
	path := m.given
	if found := m.found.Load(); found != nil {
		path = *found
	}
	if path != "" {
		if s, err := get[system](ctx, m.client, path); !missing(err) {
			return s, err
		}
	}
	paths, err := m.paths(ctx, systemsPath)
	if err != nil {
		return nil, err
	}
	switch {
	case len(paths) == 0:
		return nil, fault.Errorf(fault.Transient, "BMC %s lists no system. It may still be starting", m.name)
	case m.given != "":
		return nil, fault.Errorf(fault.Permanent, "BMC %s has no system %s. Fix bmc.address; it has %s",
			m.name, m.given, some(paths))
	case len(paths) > 1:
		return nil, fault.Errorf(fault.Permanent,
			"BMC %s has %d systems. Put this node's path at the end of bmc.address: %s",
			m.name, len(paths), some(paths))
	}
	m.found.Store(&paths[0])
	return get[system](ctx, m.client, paths[0])
}

func some(paths []string) string {
	const most = 16
	if len(paths) > most {
		paths = append(paths[:most:most], "…")
	}
	return clean(strings.Join(paths, ", "))
}

// serial is the one that the host's firmware gives.
func (s *system) serial() string {
	if s.has(serialIsSKU) && s.SKU != "" {
		return clean(s.SKU)
	}
	return clean(s.SerialNumber)
}

// Identity returns the system's UUID and serial number.
func (m *machine) Identity(ctx context.Context) (fleet.Identity, error) {
	s, err := m.system(ctx)
	if err != nil {
		return fleet.Identity{}, err
	}
	id := fleet.Identity{UUID: s.UUID, Serial: s.serial()}
	// A BMC that is starting may answer 200 with an error, or with a document that it has yet to fill in.
	if id == (fleet.Identity{}) && s.PowerState == "" {
		return id, fault.Errorf(fault.Transient, "BMC %s says nothing of its system. It may still be starting", m.name)
	}
	return id, nil
}

// Product returns what the system says it is.
func (m *machine) Product(ctx context.Context) (fleet.Product, error) {
	s, err := m.system(ctx)
	if err != nil {
		return fleet.Product{}, err
	}
	return fleet.Product{Vendor: clean(s.Manufacturer), Model: clean(s.Model), Serial: s.serial()}, nil
}

// managersOf goes by the managers' own links where the system has none, as on a Cray.
func (m *machine) managersOf(ctx context.Context, s *system) ([]*restartableManager, error) {
	if len(s.Links.ManagedBy) > 0 {
		return follow[restartableManager](ctx, m.client, s.Links.ManagedBy...)
	}
	all, err := members[restartableManager](ctx, m.client, link{rootPath + "Managers"})
	if len(all) == 1 {
		return all, err
	}
	return slices.DeleteFunc(all, func(each *restartableManager) bool {
		return !slices.Contains(each.Links.ManagerForServers, s.link)
	}), err
}
