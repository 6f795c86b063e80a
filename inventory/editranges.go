package inventory

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/inventory/internal/yamledit"
)

// split returns the keys of each entry that takes this one's place. A node that gains keys gets an entry of its own,
// and the nodes between such stay ranges.
func (e placedEntry) split(additions map[string]Addition) (entries [][]yamledit.Value) {
	if len(e.nodes) == 1 {
		return [][]yamledit.Value{additions[e.nodes[0].Name].values()}
	}
	gains := func(i int) bool { return len(additions[e.nodes[i].Name].values()) > 0 }
	for from, to := 0, 0; from < len(e.nodes); from = to {
		to = from + 1
		for to < len(e.nodes) && !gains(from) && !gains(to) && !e.carriesAt(to) {
			to++
		}
		added := additions[e.nodes[from].Name].values()
		values := slices.DeleteFunc(e.rangesFor(from, to), func(v yamledit.Value) bool {
			return slices.ContainsFunc(added, func(a yamledit.Value) bool { return a.Key == v.Key })
		})
		entries = append(entries, append(values, added...))
	}
	return entries
}

// carriesAt reports whether, in a value with several ranges, more than the last one turns at the i'th node.
// One pair of brackets can't span that.
func (e placedEntry) carriesAt(i int) bool {
	patterns := append([]pattern{e.name, e.address, e.memberName, e.memberAddress, e.slot, e.bmc.address}, e.macs...)
	for _, v := range e.varRanges {
		patterns = append(patterns, v.values)
	}
	return slices.ContainsFunc(patterns, func(p pattern) bool {
		return len(p.ranges) > 1 && i%p.ranges[len(p.ranges)-1].count == 0
	})
}

// rangesFor narrows every value that has a range, whether the entry's own or inherited, to some of its nodes.
func (e placedEntry) rangesFor(from, to int) []yamledit.Value {
	part := func(key string, p pattern) yamledit.Value {
		if len(p.ranges) == 0 {
			return yamledit.Value{}
		}
		return yamledit.Value{Key: key, Text: p.part(from, to)}
	}
	values := []yamledit.Value{part("name", e.name), part("address", e.address), part("slot", e.slot)}
	if len(e.bmc.address.ranges) > 0 {
		values = append(values,
			yamledit.Value{Key: "bmc", Short: true, Keys: []yamledit.Value{part("address", e.bmc.address)}})
	}
	values = appendMap(values, "member", part("name", e.memberName), part("address", e.memberAddress))
	var macs []string
	for _, mac := range e.macs {
		macs = append(macs, mac.part(from, to))
	}
	if macs != nil {
		values = append(values, yamledit.Value{Key: "mac", List: macs})
	}
	var vars []yamledit.Value
	for _, v := range e.varRanges {
		vars = appendMap(vars, v.name, part("range", v.values))
	}
	values = appendMap(values, "vars", vars...)
	return slices.DeleteFunc(values, func(v yamledit.Value) bool { return v.Key == "" })
}

// part is the text for some of a pattern's values, among which only its last range turns.
func (p *pattern) part(from, to int) string {
	if to-from == 1 || len(p.ranges) == 0 {
		return p.at(from)
	}
	last := p.ranges[len(p.ranges)-1]
	last.before = ""
	alone := pattern{count: last.count, ranges: []numbers{last}}
	var spans []string
	for i := from; i < to; {
		first := alone.at(i % last.count)
		end := first
		for i++; i < to && follows(first, end, alone.at(i%last.count)); i++ {
			end = alone.at(i % last.count)
		}
		if end != first {
			first += "-" + end
		}
		spans = append(spans, first)
	}
	before := strings.TrimSuffix(p.at(from), alone.at(from%last.count)+p.tail)
	return before + "[" + strings.Join(spans, ",") + "]" + p.tail
}

// follows reports whether a span from first to end can go on to next. Hex numbers are listed one by one where they
// have a letter, since a span without one would be read as decimal.
func follows(first, end, next string) bool {
	n, err := strconv.ParseUint(end, 10, 64)
	digits := strconv.FormatUint(n+1, 10)
	return err == nil && next == strings.Repeat("0", max(len(first)-len(digits), 0))+digits
}
