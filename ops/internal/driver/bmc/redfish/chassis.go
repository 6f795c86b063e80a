package redfish

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	chassisPath = "/redfish/v1/Chassis"
	maxChassis  = 512
)

type chassis struct {
	resource
	identifyLight
	ID                               string
	Status                           status
	Sensors, Thermal, Power          link
	ThermalSubsystem, PowerSubsystem link
	Links                            struct{ Contains, ComputerSystems []link }
}

// A chassisList remembers which chassis are a system's, since finding them reads many documents.
type chassisList struct {
	mu    sync.Mutex
	links []link
	found time.Time
}

// chassisOf reads all the chassis that are parts of the machine.
func (sr *sensorReader) chassisOf(ctx context.Context, s *system) ([]*chassis, error) {
	sr.boxes.mu.Lock()
	links, fresh := sr.boxes.links, time.Since(sr.boxes.found) < rereadAfter
	sr.boxes.mu.Unlock()
	if fresh && len(links) > 0 {
		return follow[chassis](ctx, sr.client, links...)
	}
	boxes, err := sr.findChassis(ctx, s)
	if err != nil {
		return nil, err
	}
	links = nil
	for _, box := range boxes {
		links = append(links, box.link)
	}
	sr.boxes.mu.Lock()
	defer sr.boxes.mu.Unlock()
	sr.boxes.links, sr.boxes.found = links, time.Now()
	return boxes, nil
}

// findChassis gives a BMC's only machine all of its chassis. One of several gets those that it links to, or that
// link to it or have its ID, and what those contain.
func (sr *sensorReader) findChassis(ctx context.Context, s *system) ([]*chassis, error) {
	others, err := sr.otherMachines(ctx, s)
	if err != nil {
		return nil, err
	}
	own := map[string]bool{}
	queue := slices.Clone(s.Links.Chassis)
	for _, l := range queue {
		own[pathKey(l.Path)] = true
	}
	if len(others) == 0 || len(queue) == 0 {
		all, err := sr.paths(ctx, chassisPath)
		if err != nil && !missing(err) {
			return nil, err
		}
		for _, path := range all {
			queue = append(queue, link{path})
		}
	}
	var boxes []*chassis
	for seen := map[string]bool{}; len(queue) > 0 && len(seen) < maxChassis; queue = queue[1:] {
		key := pathKey(queue[0].Path)
		if seen[key] {
			continue
		}
		found, err := follow[chassis](ctx, sr.client, queue[0])
		if err != nil {
			return nil, err
		}
		seen[key] = true
		for _, box := range found {
			claimed := box.claims(s.Path)
			theirs := !claimed && slices.ContainsFunc(others, box.claims)
			if len(others) > 0 && !claimed && (theirs || !own[key]) {
				continue
			}
			boxes, queue = append(boxes, box), append(queue, box.Links.Contains...)
			for _, l := range box.Links.Contains {
				own[pathKey(l.Path)] = true
			}
		}
	}
	return boxes, nil
}

func (b *chassis) claims(system string) bool {
	is := func(l link) bool { return pathKey(l.Path) == pathKey(system) }
	if len(b.Links.ComputerSystems) > 0 {
		return slices.ContainsFunc(b.Links.ComputerSystems, is)
	}
	return strings.EqualFold(b.ID, path.Base(system))
}

// otherMachines lists the BMC's other systems, unless none of them boots: then they are parts of this one.
func (sr *sensorReader) otherMachines(ctx context.Context, s *system) ([]string, error) {
	paths, err := sr.paths(ctx, systemsPath)
	if err != nil && !missing(err) {
		return nil, err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return pathKey(path) == pathKey(s.Path) })
	for _, path := range paths {
		found, err := follow[system](ctx, sr.client, link{path})
		if err != nil || s.Boot == nil || len(found) == 0 || found[0].Boot != nil {
			return paths, err
		}
	}
	return nil, nil
}

// pathKey is the same for all spellings of a path. BMCs differ in case and in the last slash, even within one tree.
func pathKey(path string) string { return strings.ToLower(strings.TrimSuffix(path, "/")) }
