package importer

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory/internal/sheet"
)

// A passwordColumn is where a vendor's sheet has each server's own password. A variable for each would be of no use.
type passwordColumn struct {
	file  source
	title string
	hosts []*host
}

// offerPasswords finds such a column in a table with serials, if the file will still be there for the inventory.
func (t *table) offerPasswords(f source) {
	i := t.column(passwordTitles[0], passwordTitles[1])
	if i >= 0 && t.column(serialTitles, bmcMACTitles) >= 0 && staysOnDisk(f.name) {
		t.passwordColumns = append(t.passwordColumns, passwordColumn{f, sheet.Printable(t.titles[i]), t.hosts})
	}
}

func staysOnDisk(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && path != StandardInput && !strings.HasPrefix(path, "/dev/")
}

// referToSheets gives the YAML for each password that the inventory will find again, unchanged, in its sheet.
func (c *converter) referToSheets() map[*host]string {
	_, uses, holders := commonest(c.hosts, bmcPassword)
	if uses == holders && slices.ContainsFunc(c.hosts, func(h *host) bool { return h.values[bmcAddress] != nil }) {
		return nil // one variable does for all, and the sheet need not be kept
	}
	refs := map[*host]string{}
	columns := map[string]*sheet.Column{}
	for _, p := range c.passwordColumns {
		ref := csvSecret(p.file.name, p.title)
		column, read := columns[ref]
		if !read && len(p.file.data) <= sheet.MaxSize {
			column, _ = sheet.ReadColumn(p.file.data, p.title) // without it, the passwords become variables
			columns[ref] = column
		}
		for _, h := range p.hosts {
			if v := h.values[bmcPassword]; v != nil && column != nil {
				if cell, err := column.Cell(h.name, h.text(serialKey)); err == nil && cell == v.text {
					refs[h] = ref
					delete(h.values, bmcPassword)
					c.note(h, v.place, "keep the sheet, at that path from the inventory's folder",
						"bmc.password is now %s", ref)
				}
			}
		}
	}
	return refs
}

func csvSecret(file, title string) string {
	return fmt.Sprintf("{csv: %s, column: %s}", quote(file), quote(title))
}
