package redfish

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

const serviceRoot = "/redfish/v1/"

// serviceLinks are the parts of the service root that lead to registries and firmware.
type serviceLinks struct {
	resource
	Registries, UpdateService link
}

// A registry describes BIOS attributes, by name. It is empty if the BMC has none.
type registry map[string]registryEntry

type registryEntry struct {
	AttributeName, Type            string
	ReadOnly, Immutable, WriteOnly bool
	Value                          []struct{ ValueName attribute }
	LowerBound, UpperBound         number
	MinLength, MaxLength           number

	// lockedBy are the attributes whose values decide whether this one is read-only.
	lockedBy []string
}

// registryCache keeps a system's registry, which can be megabytes long. Some BMCs make theirs from the present
// settings, so it is kept until those or the BIOS's version change.
type registryCache struct{ last atomic.Pointer[keptRegistry] }

type keptRegistry struct {
	key [sha256.Size]byte
	registry
}

func (k *registryCache) get(ctx context.Context, c *client, b *biosState) (registry, error) {
	key := sha256.Sum256(fmt.Append(nil, b.system.BiosVersion, b.current.AttributeRegistry, b.current.Attributes))
	if last := k.last.Load(); last != nil && last.key == key {
		return last.registry, nil
	}
	found, err := readRegistry(ctx, c, b.current.AttributeRegistry)
	// A BMC may list a registry that it doesn't serve, or serves only with a licence.
	if _, refused := refusal(err); err != nil && (!refused || fault.KindOf(err) != fault.Permanent) {
		return nil, err
	}
	k.last.Store(&keptRegistry{key, found})
	return found, nil
}

type registryFile struct {
	resource
	Location []struct{ Language, URI string }
}

func readRegistry(ctx context.Context, c *client, name string) (registry, error) {
	root, err := get[serviceLinks](ctx, c, serviceRoot)
	if err != nil || root.Registries.Path == "" {
		return nil, err
	}
	listed, err := c.paths(ctx, root.Registries.Path)
	if err != nil {
		return nil, err
	}
	files, err := follow[registryFile](ctx, c, link{registryAmong(listed, name)})
	if err != nil || len(files) == 0 {
		return nil, err
	}
	var uri string
	for _, l := range slices.Backward(files[0].Location) {
		if strings.HasPrefix(l.URI, "/") && (uri == "" || strings.HasPrefix(l.Language, "en")) {
			uri = l.URI
		}
	}
	if uri == "" {
		return nil, nil
	}
	answer, err := c.do(ctx, "show the BIOS attribute registry", request{method: http.MethodGet, path: uri})
	if err != nil {
		return nil, err
	}
	return parseRegistry(answer.body), nil
}

// registryAmong finds the registry of that name. Many BMCs list it with another version than the Bios names, or none.
func registryAmong(paths []string, name string) string {
	name = strings.ToLower(name)
	family, _, _ := strings.Cut(name, ".")
	if family == "" {
		family = "biosattributeregistry"
	}
	var related string
	for _, p := range paths {
		id := strings.ToLower(path.Base(p))
		if id == name {
			return p
		}
		if id == family || strings.HasPrefix(id, family+".") {
			related = p
		}
	}
	return related
}

// parseRegistry returns nothing for what is no registry.
func parseRegistry(body []byte) registry {
	// iLO keeps its registries compressed, and sends them so whatever it was asked for.
	if zipped, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
		body, _ = io.ReadAll(io.LimitReader(zipped, maxBody)) // a part doesn't decode
	}
	var document struct {
		RegistryEntries struct {
			Attributes   []registryEntry
			Dependencies []struct {
				Dependency struct {
					MapToAttribute, MapToProperty string
					MapFrom                       []struct{ MapFromAttribute string }
				}
			}
		}
	}
	if decode(body, &document) != nil {
		return nil
	}
	entries := registry{}
	for _, entry := range document.RegistryEntries.Attributes {
		entries[entry.AttributeName] = entry
	}
	for _, d := range document.RegistryEntries.Dependencies {
		entry, known := entries[d.Dependency.MapToAttribute]
		if !known || d.Dependency.MapToProperty != "ReadOnly" {
			continue
		}
		for _, from := range d.Dependency.MapFrom {
			entry.lockedBy = append(entry.lockedBy, from.MapFromAttribute)
		}
		entries[entry.AttributeName] = entry
	}
	return entries
}
