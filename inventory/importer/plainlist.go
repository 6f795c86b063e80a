package importer

import "slices"

// A plain list is YAML or JSON of no particular tool, with a flat map for each server, as a table would have a row.

// isPlainList takes a list of such maps, or a map of them by name.
func (c *converter) isPlainList(v *value) bool {
	return v != nil && !slices.ContainsFunc(v.items, func(item *value) bool { return item.kind != mapping }) &&
		slices.ContainsFunc(v.items, func(item *value) bool {
			for name, field := range item.pairs {
				if field.kind == scalar && c.useOfTitle(name) == reaches {
					return true
				}
			}
			return false
		})
}

// readPlainLists reads a document that is such a list, or has exactly one at its top, and reports whether it did.
func (c *converter) readPlainLists(doc *value) bool {
	if doc.peek("version") != nil && doc.peek("nodes") != nil { // an inventory of ours, which has much more to say
		return false
	}
	if c.isPlainList(doc) {
		c.readPlainList(doc)
		return true
	}
	i := slices.IndexFunc(doc.items, c.isPlainList)
	if doc.kind != mapping || i < 0 || slices.ContainsFunc(doc.items[i+1:], c.isPlainList) {
		return false
	}
	c.readPlainList(doc.items[i])
	for name, v := range doc.pairs {
		if v != doc.items[i] && !v.empty() {
			c.leave(v.file, showKey(name))
		}
	}
	return true
}

func (c *converter) readPlainList(list *value) {
	for i, item := range list.items {
		if c.failure != nil {
			return
		}
		r := record{}
		for name, v := range item.pairs {
			r.addAs(columnName(name), showKey(name), v)
		}
		r = c.renamed(item.place, r)
		if list.kind == mapping && !r.has(nameColumns) {
			r["name"] = field{"name", item.with(list.keys[i])}
		}
		if r.reaches() {
			c.readRow(item.place, r)
		} else {
			c.note(nil, item.place, "", "the entry on line %d has no address, MAC or BMC, and was left out", item.line)
		}
	}
}
