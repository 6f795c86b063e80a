package importer

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// A record is a flat set of named values: a row, a host's variables, or a node's driver_info.
// Names match in any case and with any separators. What isn't taken from it is reported.
type record map[string]field

type field struct {
	name string // as a message shows it
	*value
}

func fold(name string) string { return sheet.Fold(name) }

func (r record) add(name string, v *value) { r.addAs(fold(name), showKey(name), v) }

func (r record) addAs(folded, shown string, v *value) {
	if v.empty() {
		return
	}
	if _, taken := r[folded]; taken {
		folded = unusedName + shown // matches nothing, and so is reported
	}
	r[folded] = field{shown, v}
}

// take removes the first that is there.
func (r record) take(names ...string) *value {
	for _, name := range names {
		if f, ok := r[name]; ok {
			delete(r, name)
			return f.value
		}
	}
	return nil
}

// takeUsable is take, but passes over a placeholder if another of the names has a value.
func (r record) takeUsable(names ...string) *value {
	present := r.present(names)
	if i := slices.IndexFunc(present, func(name string) bool { return r[name].opaque != aPlaceholder }); i >= 0 {
		return r.take(present[i])
	}
	return r.take(present...)
}

func (r record) peek(names ...string) *value {
	for _, name := range names {
		if f, ok := r[name]; ok {
			return f.value
		}
	}
	return nil
}

func (r record) has(names []string) bool { return r.peek(names...) != nil }

// present keeps the order of the names.
func (r record) present(names []string) (found []string) {
	for _, name := range names {
		if _, ok := r[name]; ok && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	return found
}

// reaches reports whether the record has an address, a MAC or a BMC.
func (r record) reaches() bool {
	for name := range r {
		if useOf(name) == reaches {
			return true
		}
	}
	return false
}

// leaveFields is leaveRest for a record that --map and --label apply to.
func (h *host) leaveFields(r record) {
	for name, f := range r {
		h.c.leave(f.file, f.name)
		flags := h.c.unread[f.file].flags
		if _, advised := flags[f.name]; !advised && f.opaque != aPlaceholder &&
			!strings.HasPrefix(f.name, "ansible_") && !subnetWord().MatchString(f.name) {
			flags[f.name] = ""
			if !strings.HasPrefix(name, unusedName) {
				flags[f.name] = h.suggest(f)
			}
		}
	}
}

func (c *converter) leaveRest(r record) {
	for _, f := range r {
		c.leave(f.file, f.name)
	}
}

// A family is the names in a record that start with one of its prefixes.
type family struct {
	record
	prefixes []string
}

func (f family) take(suffixes ...string) *value {
	return f.record.take(joined(f.prefixes, suffixes)...)
}

// takeFilled is take, for a piece that may as well be absent as say "N/A".
func (f family) takeFilled(suffixes ...string) *value {
	if v := f.take(suffixes...); v != nil && v.opaque != aPlaceholder {
		return v
	}
	return nil
}
