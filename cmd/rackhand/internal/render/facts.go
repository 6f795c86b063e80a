package render

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/cmd/rackhand/internal/output"
	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
)

// FactsTitles head the columns of FactsRow.
var FactsTitles = []string{
	"NODE", "VENDOR", "MODEL", "SERIAL", "CPUS", "MEMORY", "DRIVES", "NICS", "BIOS", "BMC", "OS", "KERNEL",
}

// FactsRow sums up one node.
func FactsRow(r fleet.FactsReading) (row []output.Cell) {
	var memory string
	if r.Memory > 0 {
		memory = strings.TrimSuffix(fmt.Sprintf("%.1f", float64(r.Memory)/(1<<30)), ".0") + " GiB"
	}
	for _, text := range []string{
		r.Node, r.Vendor, r.Model, r.Serial, known(r.CPUs), memory, known(len(r.Drives)), known(len(r.NICs)),
		versionOf(r, "BIOS"), versionOf(r, "BMC"), r.OS, r.Kernel,
	} {
		row = append(row, output.Cell{Text: cmp.Or(text, "-")})
	}
	return row
}

// known leaves out 0, which stands for a number that isn't known.
func known[T int | int64](n T) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}

func versionOf(r fleet.FactsReading, component string) string {
	if i := slices.IndexFunc(r.Firmware, func(f fleet.Firmware) bool { return f.Name == component }); i >= 0 {
		return r.Firmware[i].Version
	}
	return ""
}

// formulaStart matches where a spreadsheet would see a formula begin. In many countries a semicolon starts a cell too.
var formulaStart = lazy.Regexp(`(^|;)([\s\pZ"]*[=+\-@＝＋－＠])`)

// FactsCSV has a heading, and a row for each node.
func FactsCSV(readings []fleet.FactsReading) string {
	rows := [][]string{{
		"name", "vendor", "model", "serial", "cpus", "cpu_sockets", "cpu_model", "memory_bytes", "drives", "nics",
		"bios", "bmc", "firmware", "os", "kernel", "reason",
	}}
	for _, r := range readings {
		drives := listCell(r.Drives, func(d fleet.Drive) []string {
			return []string{cmp.Or(d.Model, d.Name), d.Serial, known(d.Size)}
		})
		nics := listCell(r.NICs, func(n fleet.NIC) []string { return []string{n.MAC} })
		firmware := listCell(r.Firmware, func(f fleet.Firmware) []string { return []string{f.Name, f.Version} })
		row := []string{
			r.Node, r.Vendor, r.Model, r.Serial, known(r.CPUs), known(r.CPUSockets), r.CPUModel, known(r.Memory),
			drives, nics, versionOf(r, "BIOS"), versionOf(r, "BMC"), firmware, r.OS, r.Kernel, r.Reason,
		}
		for i, cell := range row {
			row[i] = formulaStart().ReplaceAllString(fleet.Clean(cell), "$1'$2")
		}
		rows = append(rows, row)
	}
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll(rows) // a Builder takes everything
	return text.String()
}

func listCell[T any](items []T, words func(T) []string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = strings.Join(slices.DeleteFunc(words(item), func(word string) bool { return word == "" }), " ")
	}
	return strings.Join(texts, "; ")
}
