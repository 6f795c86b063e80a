package importer

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/rackhand/rackhand/internal/lazy"
)

// A netBoxReader counts the devices of all saved pages, to tell whether a page is missing.
type netBoxReader struct {
	*converter
	seen  map[string]bool // by URL or ID
	total int
	paged *value // a page that has another before or after it
}

func isNetBoxDevice(v *value) bool {
	return v.peek("device_type") != nil && cmp.Or(v.peek("role"), v.peek("device_role"), v.peek("site")) != nil
}

func isNetBoxPage(doc *value) bool {
	return doc.peek("results") != nil && cmp.Or(doc.peek("count"), doc.peek("next")) != nil
}

// readNetBoxPage takes a reply of /api/dcim/devices/. It never follows the link to the next.
func (c *netBoxReader) readNetBoxPage(doc *value) {
	if !doc.peek("next").empty() || !doc.peek("previous").empty() {
		total, _ := strconv.Atoi(doc.peek("count").str())
		c.total, c.paged = max(c.total, total), doc
	}
	c.readNetBoxDevices(doc.peek("results").list())
}

func (c *netBoxReader) readNetBoxDevices(devices []*value) {
	for _, d := range devices {
		if !isNetBoxDevice(d) {
			c.fail(d.place, "save the reply of /api/dcim/devices/, without brief",
				"this is not one of NetBox's devices")
		}
		if c.failure != nil {
			return
		}
		// Pages overlap if a device was added between two requests.
		id := cmp.Or(d.peek("url").str(), d.peek("id").str(), strconv.Itoa(-len(c.seen)))
		name := cmp.Or(d.peek("name").str(), d.peek("display").str(), "device-"+d.peek("id").str())
		if c.seen[id] {
			c.leaveHost(d.place, name, "is there a second time")
			continue
		}
		c.seen[id] = true
		if r := c.renamed(d.place, netBoxRecord(d)); r.reaches() {
			c.readRow(d.place, r)
		} else {
			c.leaveHost(d.place, name, "has no address, MAC or BMC")
		}
	}
}

// netBoxOwn are the fields that say nothing about the device.
var netBoxOwn = []string{"url", "display_url", "display", "display_name", "created", "last_updated"}

// netBoxRecord makes of a device what its row in NetBox's CSV would be.
func netBoxRecord(d *value) record {
	r := record{}
	for name, v := range d.pairs {
		switch {
		case slices.Contains(netBoxOwn, name), name == "custom_fields", isNetBoxCount(name):
		case name == "tags":
			tags := &value{place: v.place, kind: sequence}
			for _, tag := range v.list() {
				tags.items = append(tags.items, netBoxText(tag))
			}
			r.add(name, tags)
		default:
			r.add(name, netBoxText(v))
		}
	}
	for name, v := range d.peek("custom_fields").pairs {
		r.add(name, netBoxText(v))
	}
	// These repeat another field: primary_ip is one of the two families', and device_role the old name of role.
	for _, same := range [][2]string{{"primaryip4", "primaryip"}, {"primaryip6", "primaryip"}, {"role", "devicerole"}} {
		if first, second := r[same[0]], r[same[1]]; first.value != nil && first.str() == second.str() {
			delete(r, same[1])
		}
	}
	return r
}

var netBoxCount = lazy.Regexp(`_count$`)

func isNetBoxCount(name string) bool { return netBoxCount().MatchString(name) }

// netBoxText gives the text that stands for a nested object, such as an address, a rack or a status.
func netBoxText(v *value) *value {
	for _, name := range []string{"address", "mac_address", "name", "model", "value", "slug"} {
		if text := v.peek(name); !text.empty() {
			return text
		}
	}
	return v
}

func (c *netBoxReader) noteMissingPages() {
	if c.paged != nil && (len(c.seen) < c.total || c.total == 0) {
		of := ""
		if c.total > 0 {
			of = " of " + strconv.Itoa(c.total)
		}
		c.note(nil, c.paged.place, "save each page that next names too, and import them all at once",
			"NetBox's reply has more pages: these hold %d%s devices", len(c.seen), of)
	}
}
