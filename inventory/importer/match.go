package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
)

// A pairing says which row is which BMC's. A BMC has a row only if neither could be another's.
type pairing struct {
	rowOf map[*BMC]*server
	// why says, of each other BMC, why it has none.
	why map[*BMC]string
}

func pair(c *converter, bmcs []*BMC, rows []*server) pairing {
	byKey := map[string][]*server{}
	for _, row := range rows {
		for _, key := range matchKeys([]string{row.serial}, []string{row.mac}) {
			byKey[key] = append(byKey[key], row)
		}
	}
	rowsOf, bmcsOf := map[*BMC][]*server{}, map[*server][]string{}
	for _, b := range bmcs {
		for _, key := range matchKeys([]string{cmp.Or(b.Serial, b.LikelySerial)}, []string{b.MAC, b.NeighbourMAC}) {
			for _, row := range byKey[key] {
				if !slices.Contains(rowsOf[b], row) {
					rowsOf[b], bmcsOf[row] = append(rowsOf[b], row), append(bmcsOf[row], b.IP)
				}
			}
		}
	}
	p := pairing{rowOf: map[*BMC]*server{}, why: map[*BMC]string{}}
	for _, b := range bmcs {
		if why := whyUnmatched(b, rowsOf[b], bmcsOf, byKey); why != "" {
			p.why[b] = why
		} else {
			p.rowOf[b] = rowsOf[b][0]
		}
	}
	for _, row := range rows {
		if len(bmcsOf[row]) == 0 {
			c.note(nil, row.place, "check that it has power and a cable, and an address in the ranges",
				"no BMC was found for line %d%s, which was left out", row.line, describe(row.serial, row.mac))
		}
	}
	return p
}

func matchKeys(serials, macs []string) (keys []string) {
	for kind, values := range [][]string{serials, macs} {
		for _, v := range values {
			if v != "" {
				keys = append(keys, strconv.Itoa(kind)+strings.ToLower(v))
			}
		}
	}
	return keys
}

func whyUnmatched(b *BMC, rows []*server, bmcsOf map[*server][]string, byKey map[string][]*server) string {
	switch {
	case len(rows) == 0 && cmp.Or(b.Serial, b.MAC, b.NeighbourMAC) == "":
		return "gives no serial or MAC by which to find its row"
	case len(rows) == 0:
		return "has no row"
	case len(rows) > 1:
		return "fits each of the lines " + lines(rows)
	}
	row := rows[0]
	for _, key := range matchKeys([]string{row.serial}, []string{row.mac}) {
		if len(byKey[key]) > 1 {
			return fmt.Sprintf("fits line %d, but the lines %s have a serial or MAC in common",
				row.line, lines(byKey[key]))
		}
	}
	switch {
	case len(bmcsOf[row]) > 1:
		return fmt.Sprintf("is one of %s, which all fit line %d", some(bmcsOf[row], 5), row.line)
	case b.Serial != "" && row.serial != "" && !strings.EqualFold(b.Serial, row.serial):
		return fmt.Sprintf("has the MAC of line %d, but not its serial", row.line)
	}
	return ""
}

func lines(rows []*server) string {
	var numbers []string
	for _, row := range slices.SortedFunc(slices.Values(rows), func(a, b *server) int { return a.line - b.line }) {
		numbers = append(numbers, strconv.Itoa(row.line))
	}
	return some(numbers, 5)
}

var usualSerial = lazy.Regexp(`^[\pL\d][\pL\d._/-]{0,63}$`)

// describe gives what a person can look for on a server's label.
func describe(serial, mac string) string {
	var parts []string
	if usualSerial().MatchString(serial) {
		parts = append(parts, "serial "+serial)
	}
	if mac != "" {
		parts = append(parts, "BMC MAC "+mac)
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
