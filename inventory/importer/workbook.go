package importer

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// A listing is a sheet that has a header.
type listing struct {
	sheet.Page
	head  sheet.Header
	known []string // its columns that are understood, sorted
}

// readWorkbook reads the sheets that --sheet names. Otherwise it takes the visible one that says most about servers,
// and any with the same columns, such as one for each rack. Another sheet may list switches, or the same servers again.
func (c *converter) readWorkbook(f source) {
	whole := place{file: f.name}
	pages, err := sheet.ReadWorkbook(f.data)
	if err != nil {
		message, fix, _ := strings.Cut(err.Error(), "; ")
		c.fail(whole, fix, "%s", message)
		return
	}
	var listings []listing
	var best []string
	pages = slices.DeleteFunc(pages, sheet.Page.Empty)
	name := func(p sheet.Page) string { return sheetName(f.name, p.Name, len(pages)) }
	for _, p := range pages {
		c.sheetsSeen = append(c.sheetsSeen, p.Name)
		chosen := slices.ContainsFunc(c.sheets, func(typed string) bool { return isSheet(typed, p.Name) })
		head, found := c.findHeader(p, true)
		switch {
		case len(c.sheets) > 0 && !chosen:
		case p.Hidden && !chosen:
			c.note(nil, whole, addSheet(p), "the sheet %s is hidden, and was left out", p.Name)
		case !found && chosen:
			c.failNoHeader(name(p), p)
		case !found:
			c.note(nil, whole, addSheet(p), "the sheet %s has no header with known columns, and was left out", p.Name)
		default:
			l := listing{p, head, c.knownColumns(head)}
			if listings = append(listings, l); weight(l.known) > weight(best) {
				best = l.known
			}
		}
	}
	if len(listings) == 0 && len(c.sheets) == 0 {
		for _, p := range pages {
			if !p.Hidden {
				c.failUnknownHeader(name(p), p)
			}
		}
		c.fail(whole, nameTheColumns, "%s of a visible sheet", noHeader)
		if len(pages) > 1 || len(pages) == 1 && pages[0].Hidden {
			c.failure = append(c.allNotes(), c.failure...)
		}
	}
	var read []string
	for _, l := range listings {
		if len(c.sheets) == 0 && !slices.Equal(l.known, best) {
			c.note(nil, whole, addSheet(l.Page), "the sheet %s has other columns, and was left out", l.Name)
		} else if c.failure == nil {
			read = append(read, l.Name)
			c.readTable(f, name(l.Page), l.head)
		}
	}
	if len(read) > 1 && len(c.sheets) == 0 {
		c.note(nil, whole, "to choose, add --sheet NAME", "the sheets %s were all read", some(read, mostKeys))
	}
}

// sheetName is how a message names one of a workbook's sheets.
func sheetName(file, name string, sheets int) string {
	if sheets == 1 {
		return file
	}
	return file + "[" + name + "]"
}

func isSheet(typed, name string) bool { return strings.EqualFold(sheet.Printable(typed), name) }

func addSheet(p sheet.Page) string { return "to read it, add --sheet " + shellQuote(p.Name) }

func (c *converter) knownColumns(head sheet.Header) (names []string) {
	for _, title := range head.Titles {
		name := columnName(title)
		if r := c.rules.find(title, 0); r != nil {
			name = r.name
		}
		if useOf(name) >= identifies {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// weight counts a BMC's column for more, since a switch has a name and an address too.
func weight(names []string) int {
	if slices.ContainsFunc(names, func(name string) bool {
		return slices.Contains(bmcNames, name) || slices.Contains(bmcMACTitles, name)
	}) {
		return len(names) + sheet.MaxColumns
	}
	return len(names)
}

func (c *converter) failNoHeader(file string, p sheet.Page) {
	if !c.failUnknownHeader(file, p) {
		c.fail(place{file: file}, nameTheColumns, "%s", noHeader)
	}
}

func (c *converter) checkSheetsFound() {
	for _, typed := range c.sheets {
		if !slices.ContainsFunc(c.sheetsSeen, func(name string) bool { return isSheet(typed, name) }) {
			fix := "it is for .xlsx workbooks"
			if len(c.sheetsSeen) > 0 {
				fix = "use one of " + some(c.sheetsSeen, mostKeys)
			}
			c.fail(place{file: "--sheet " + shellQuote(sheet.Printable(typed))}, fix, "no such sheet holds anything")
		}
	}
}
