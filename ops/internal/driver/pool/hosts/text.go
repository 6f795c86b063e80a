package hosts

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
)

// parse gives a line's address and names. The address is not valid if the line is no entry.
func parse(line string) (netip.Addr, []string) {
	entry, _, _ := strings.Cut(line, "#")
	words := strings.Fields(entry)
	if len(words) == 0 {
		return netip.Addr{}, nil
	}
	ip, err := netip.ParseAddr(words[0])
	if err != nil {
		return netip.Addr{}, nil
	}
	return ip.Unmap(), words[1:]
}

func is(name string) func(string) bool {
	return func(word string) bool { return fleet.SameHost(word, name) }
}

// addresses lists what the text gives for name, each once.
func addresses(text, name string) []netip.Addr {
	var found []netip.Addr
	for line := range strings.Lines(text) {
		if ip, names := parse(line); slices.ContainsFunc(names, is(name)) && !slices.Contains(found, ip) {
			found = append(found, ip)
		}
	}
	return found
}

// with makes the text give ip for name.
func with(text, name string, ip netip.Addr) string {
	if slices.Contains(addresses(text, name), ip) {
		return text
	}
	end := "\n"
	if strings.Contains(text, "\r\n") {
		end = "\r\n"
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += end
	}
	return text + ip.String() + "\t" + strings.TrimSuffix(name, ".") + end
}

var spacedWord = lazy.Regexp(`\s+\S+`)

// without takes name off ip's lines. A line that is left with no name goes, all but its comment.
func without(text, name string, ip netip.Addr) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		at, names := parse(line)
		if at != ip || !slices.ContainsFunc(names, is(name)) {
			b.WriteString(line)
			continue
		}
		entry, _, _ := strings.Cut(line, "#")
		if len(slices.DeleteFunc(names, is(name))) > 0 {
			b.WriteString(spacedWord().ReplaceAllStringFunc(entry, func(word string) string {
				if is(name)(strings.TrimSpace(word)) {
					return ""
				}
				return word
			}))
		}
		b.WriteString(line[len(entry):])
	}
	return b.String()
}
