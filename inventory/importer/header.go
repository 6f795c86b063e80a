package importer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// findHeader takes the first row whose titles are known well enough. In a file that may be something other than a
// table, a comment or a line of YAML or INI is no header.
func (c *converter) findHeader(p sheet.Page, isTable bool) (sheet.Header, bool) {
	count := func(h sheet.Header, least use) (n int) {
		if sheet.HoldsAddress(h.Titles) || !isTable && strings.ContainsAny(h.Rest[:1], "#; ") {
			return 0
		}
		for _, title := range h.Titles {
			if (isTable || !strings.ContainsAny(title, ":=[{")) && c.useOfTitle(title) >= least {
				n++
			}
		}
		return n
	}
	for _, accept := range []func(sheet.Header) bool{
		func(h sheet.Header) bool {
			n := count(h, identifies)
			return n > 1 || n == 1 && standsOverAddresses(h)
		},
		func(h sheet.Header) bool { return count(h, identifies) == 1 && count(h, describes) > 1 },
		func(h sheet.Header) bool { return h.Line == 1 && len(h.Titles) == 1 && count(h, identifies) == 1 },
	} {
		if head, found := p.FindHeader(accept); found {
			return head, true
		}
	}
	if len(c.rules) == 0 {
		return sheet.Header{}, false
	}
	return p.FindHeader(func(h sheet.Header) bool {
		return isTable && standsOverAddresses(h) || len(h.Titles) > 1 && slices.ContainsFunc(h.Titles,
			func(title string) bool { return c.rules.find(title, 0) != nil })
	})
}

func (c *converter) useOfTitle(title string) use {
	if len(title) > longestTitle*4 {
		return unknownColumn
	}
	if r := c.rules.find(title, 0); r != nil {
		return max(describes, useOf(r.name))
	}
	return useOf(columnName(title))
}

// standsOverAddresses reports whether a row is a header whatever its words are: it has no address, and the next row
// has one under a title. A row that may be a server's must not be shown, since it may hold a password.
func standsOverAddresses(h sheet.Header) bool {
	if len(h.Titles) < 2 || sheet.HoldsAddress(h.Titles) {
		return false
	}
	for row, err := range h.Rows() {
		if err == nil && strings.TrimSpace(strings.Join(row.Cells, "")) == "" {
			continue
		}
		titled := false
		for i, cell := range row.Cells {
			if sheet.IsIP(cell) || sheet.IsMAC(cell) {
				if i >= len(h.Titles) || !couldBeTitle(h.Titles[i]) {
					return false
				}
				titled = true
			}
		}
		return titled
	}
	return false
}

var likeAValue = lazy.Regexp(`\d.*\d.*\d|\w[.:]\w.*[.:]\w`)

func couldBeTitle(cell string) bool {
	return fold(cell) != "" && !isPlaceholder(strings.TrimSpace(cell)) && !likeAValue().MatchString(cell)
}

// failUnknownHeader shows the row that seems to be the header, and reports whether there is one.
func (c *converter) failUnknownHeader(file string, p sheet.Page) bool {
	head, found := p.FindHeader(standsOverAddresses)
	if !found {
		return false
	}
	if c.failSideways(file, head) {
		return true
	}
	titles := showTitles(head.Titles)
	var flags []string
	for row := range head.Rows() {
		if !sheet.HoldsAddress(row.Cells) {
			continue
		}
		taken := map[string]bool{}
		for i, cell := range row.Cells[:min(len(row.Cells), len(titles))] {
			if k := guessKey(titles[i], cell); k != "" && !taken[k] {
				flags, taken[k] = append(flags, mapFlag(titles[i], k)), true
			}
		}
		break
	}
	c.fail(place{file, head.Line}, "say what each is with --map COLUMN=KEY, as in: "+strings.Join(flags, " "),
		"no column of this header is known as a name or an address: %s", some(titles, mostKeys))
	return true
}

// failTwoRows refuses a header such as "iDRAC" over "IP" and "Password", where no merged cell says how far the upper
// title reaches. The BMC's address would be taken for the system's, or the lower titles for a server.
func (c *converter) failTwoRows(file string, head sheet.Header) bool {
	const fix = `give each column one title, such as "iDRAC IP", or import a workbook in which the upper are merged`
	for i, group := range head.Above() {
		if i > 0 && slices.Contains(bmcPrefixes, fold(group)) && len(c.rules) == 0 {
			c.fail(place{file, head.Line - 1}, fix, "the header has two rows, with %s over column %d",
				sheet.Printable(group), i+1)
		}
	}
	for row := range head.Rows() {
		known, untitled := 0, false
		for i, cell := range row.Cells {
			if c.useOfTitle(cell) != unknownColumn {
				known, untitled = known+1, untitled || i >= len(head.Titles) || fold(head.Titles[i]) == ""
			}
		}
		if known > 1 && untitled && !sheet.HoldsAddress(row.Cells) && fold(row.Cells[0]) == "" {
			c.fail(place{file, row.Line}, fix, "the header has two rows, and this is the second")
		}
		break
	}
	return c.failure != nil
}

// failSideways refuses a table that has a column for each server, whose titles would otherwise become nodes.
func (c *converter) failSideways(file string, head sheet.Header) bool {
	titles := 0
	for row := range head.Rows() {
		first := slices.IndexFunc(row.Cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
		if row.Line > head.Line+sheet.MaxTitleLines {
			break
		}
		// Servers may be called ilo1 or mac2, but titles seldom have digits.
		if first >= 0 && !strings.ContainsAny(row.Cells[first], "0123456789") &&
			useOf(columnName(row.Cells[first])) == reaches && sheet.HoldsAddress(row.Cells) {
			titles++
		}
	}
	upright := slices.ContainsFunc(head.Titles, func(title string) bool { return c.useOfTitle(title) == reaches })
	if titles > 0 && !upright {
		c.fail(place{file, head.Line}, "transpose it, so that each server has a row",
			"the table has its titles on the left, and a column for each server")
	}
	return c.failure != nil
}

func guessKey(title, cell string) string {
	switch {
	case strings.TrimSpace(cell) == "", secretWord().MatchString(title), mayHoldLogin().MatchString(title):
		return ""
	case sheet.IsMAC(cell):
		return "mac"
	case sheet.IsIP(cell) && ofTheBMC().MatchString(title):
		return "bmc.address"
	case sheet.IsIP(cell):
		return "address"
	}
	return "name"
}

const nameTheColumns = "name the columns, as in: name,address,mac,bmc_address,bmc_user,bmc_password; " +
	"for titles of your own, add --map COLUMN=KEY"

var noHeader = fmt.Sprintf("no header row with known columns is among the first %d lines", sheet.MaxTitleLines)

const longestTitle = 64

// showTitles gives each column a name that a message can show, and that --map takes.
func showTitles(titles []string) []string {
	shown, count := make([]string, len(titles)), map[string]int{}
	for _, title := range titles {
		count[fold(title)]++
	}
	for i, title := range titles {
		shown[i] = sheet.Printable(title)
		if fold(title) == "" || len(shown[i]) > longestTitle*2 {
			shown[i] = "column " + strconv.Itoa(i+1)
		} else if count[fold(title)] > 1 {
			shown[i] = fmt.Sprintf("column %d (%s)", i+1, shown[i])
		}
	}
	return shown
}
