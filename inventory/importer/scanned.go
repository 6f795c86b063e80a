package importer

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/inventory"
)

// BMC is one that a scan has found. All that follows Redfish may be empty.
type BMC struct {
	IP      string `json:"ip"`
	Address string `json:"address"` // a full URL
	IPMI    bool   `json:"ipmi"`
	Redfish bool   `json:"redfish"`

	Vendor  string `json:"vendor"`
	Product string `json:"product"`
	UUID    string `json:"uuid"`
	Serial  string `json:"serial"`
	// MAC is the one that the BMC gives as its own, and NeighbourMAC the one that it answered from.
	MAC          string `json:"mac"`
	NeighbourMAC string `json:"neighbour_mac"`
	// LikelySerial can find a row, but is never written as the serial.
	LikelySerial string `json:"-"`
	FactoryUser  string `json:"-"`

	// FromScan sets these. Line is that of its row in the sheet, or zero.
	Node string `json:"node"`
	Line int    `json:"line"`
}

var (
	serialKey        = key{"hardware", "serial"}
	slotKey          = key{"", "slot"}
	previousPassword = key{"bmc", "previous_password"}
)

// FromScan makes an inventory of at least one BMC. With a sheet, each gets what its row has.
// The user is for the BMCs to which the sheet gives none, and may be empty. The error is always inventory.Problems.
func FromScan(bmcs []BMC, s *Sheet, user string) (*Result, error) {
	c, whole := newConverter(), place{file: "scan"}
	var found []*BMC
	for i := range bmcs {
		found = append(found, &bmcs[i])
	}
	var p pairing
	if s != nil {
		p = pair(c, found, s.servers(c))
	}
	for _, b := range found {
		var h *host
		if row := p.rowOf[b]; row != nil {
			h, b.Line = s.newHost(c, row), row.line
			h.set(serialKey, &value{place: row.place, text: cmp.Or(b.Serial, row.serial)})
		} else {
			h = c.newHost(whole, nil)
			h.set(serialKey, &value{place: whole, text: b.Serial})
		}
		if why := p.why[b]; why != "" {
			label := describe(b.Serial, cmp.Or(b.MAC, b.NeighbourMAC))
			c.note(nil, place{file: s.file}, "nothing of the sheet was given to it", "BMC %s%s %s", b.IP, label, why)
			h.warnings = append(h.warnings, "Not matched: this BMC"+label+" "+why+".")
		}
		h.values[bmcAddress] = &value{place: whole, text: b.Address}
		h.values[bmcPassword] = &value{place: whole, text: "{env: BMC_PASSWORD}"}
		h.chooseUser(user, b)
	}
	noteTwins(c, found)
	c.dropJoinedLogins()
	c.dropLongUsers()
	c.dropShared()
	for i, h := range c.hosts {
		h.name = cmp.Or(h.name, nameOf(found[i], h.text(serialKey), p.rowOf[found[i]]))
	}
	c.nameHosts()
	if c.failure != nil {
		return nil, c.failure
	}
	for i, h := range c.hosts {
		bmcs[i].Node = h.name
		if bmcs[i].Line != 0 && s.passwords != nil {
			s.referToPassword(h)
		}
	}
	text := render(c.hosts, false)
	if _, err := inventory.Parse("inventory.yaml", []byte(text)); err != nil {
		problems, _ := errors.AsType[inventory.Problems](err) // its own message may quote a value
		c.fail(whole, problems[0].Fix, "the result would not be a valid inventory")
		return nil, c.failure
	}
	return &Result{YAML: text, Nodes: len(c.hosts), Notes: c.allNotes()}, nil
}

// nameOf prefers what the node's row holds, since that outlasts a change of the BMC's address.
// With no serial, it is by the MAC's digits that a secret finds the row.
func nameOf(b *BMC, serial string, row *server) string {
	switch {
	case serial != "":
		return sanitizeName("node-" + strings.ToLower(serial))
	case row != nil && row.mac != "":
		return strings.ReplaceAll(row.mac, ":", "")
	}
	return "node-" + strings.NewReplacer(".", "-", ":", "-").Replace(b.IP)
}

func (h *host) chooseUser(typed string, b *BMC) {
	whole := place{file: "scan"}
	switch {
	case h.values[bmcUser] != nil:
	case typed != "":
		h.set(bmcUser, &value{place: whole, text: typed})
	case b.FactoryUser != "":
		h.set(bmcUser, &value{place: whole, text: b.FactoryUser})
		h.c.note(h, whole, "for another, scan with --user NAME",
			"bmc.user is %s, the vendor's factory account", b.FactoryUser)
	default:
		h.c.note(h, whole, "set it, or scan with --user NAME", "bmc.user is not known")
	}
}

// noteTwins points out one BMC at two addresses, as with its own port and one that it shares with the host.
func noteTwins(c *converter, bmcs []*BMC) {
	first := map[string]*BMC{}
	for i, b := range bmcs {
		if other := first[b.UUID]; other != nil && b.UUID != "" {
			c.note(c.hosts[i], place{file: "scan"}, "if it is one BMC, keep one node",
				"it has the same UUID as BMC %s", other.IP)
		} else {
			first[b.UUID] = b
		}
	}
}

// referToPassword writes where the password is, if the node will find it there.
func (s *Sheet) referToPassword(h *host) {
	if _, err := s.passwords.Cell(h.name, h.text(serialKey)); err != nil {
		why, fix, _ := strings.Cut(err.Error(), "; ")
		h.c.note(h, h.place, fix, "bmc.previous_password was left out: %s", why)
		return
	}
	if slices.Contains(passwordWords, s.names[s.password]) {
		h.c.note(nil, place{s.file, s.table.Line}, "if it is another, rename it",
			"the password column was taken as the BMC's")
	}
	h.values[previousPassword] = &value{place: h.place, text: csvSecret(s.file, s.table.Titles[s.password])}
}
