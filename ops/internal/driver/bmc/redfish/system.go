package redfish

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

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
func (c *controller) system(ctx context.Context) (*system, error) {
	path := c.given
	if found := c.found.Load(); found != nil {
		path = *found
	}
	if path != "" {
		if s, err := get[system](ctx, c, path); !missing(err) {
			return s, err
		}
	}
	paths, err := c.paths(ctx, systemsPath)
	if err != nil {
		return nil, err
	}
	switch {
	case len(paths) == 0:
		return nil, fault.Errorf(fault.Transient, "BMC %s lists no system. It may still be starting", c.name)
	case c.given != "":
		return nil, fault.Errorf(fault.Permanent, "BMC %s has no system %s. Fix bmc.address; it has %s",
			c.name, c.given, some(paths))
	case len(paths) > 1:
		return nil, fault.Errorf(fault.Permanent,
			"BMC %s has %d systems. Put this node's path at the end of bmc.address: %s",
			c.name, len(paths), some(paths))
	}
	c.found.Store(&paths[0])
	return get[system](ctx, c, paths[0])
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
func (c *controller) Identity(ctx context.Context) (fleet.Identity, error) {
	s, err := c.system(ctx)
	if err != nil {
		return fleet.Identity{}, err
	}
	id := fleet.Identity{UUID: s.UUID, Serial: s.serial()}
	// A BMC that is starting may answer 200 with an error, or with a document that it has yet to fill in.
	if id == (fleet.Identity{}) && s.PowerState == "" {
		return id, fault.Errorf(fault.Transient, "BMC %s says nothing of its system. It may still be starting", c.name)
	}
	return id, nil
}

// Product returns what the system says it is.
func (c *controller) Product(ctx context.Context) (fleet.Product, error) {
	s, err := c.system(ctx)
	if err != nil {
		return fleet.Product{}, err
	}
	return fleet.Product{Vendor: clean(s.Manufacturer), Model: clean(s.Model), Serial: s.serial()}, nil
}
