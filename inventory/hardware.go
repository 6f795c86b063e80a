package inventory

import (
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Hardware is what a node's machine should be.
type Hardware struct {
	Serial string `json:"serial,omitempty"`
	// BIOS has values by the BMC's names for the attributes. Firmware has versions by component.
	BIOS     map[string]string `json:"bios,omitempty"`
	Firmware map[string]string `json:"firmware,omitempty"`
}

var hardwareKeys = table[Hardware]{what: "hardware", keys: []key[Hardware]{
	field("serial", checked(checkFilled), func(h *Hardware) *string { return &h.Serial }),
	field("bios", namedLines("BIOS attribute"), func(h *Hardware) *map[string]string { return &h.BIOS }),
	field("firmware", namedLines("firmware component"), func(h *Hardware) *map[string]string { return &h.Firmware }),
}}

// namedLines reads a map of single lines, whose names are a vendor's and may hold anything printable.
func namedLines(kind string) reader[map[string]string] {
	return func(d *decoder, n *yaml.Node, into *map[string]string) {
		*into = overlay(d, n, *into, kind, func(name, value string) *valueError {
			if f := checkFilled(name); f != nil {
				return f
			}
			return checkLine(value)
		})
	}
}

const maxSlot = 999

func parseSlot(text string) (string, *valueError) {
	if n, err := strconv.Atoi(text); err != nil || n < 1 || n > maxSlot {
		return "", valueErrorf("use a whole number, such as 12", "is not a position from 1 to %d", maxSlot)
	}
	return text, nil
}

func (b *claimBook) claimSerial(e *entry, n *Node) {
	if serial := n.Hardware.Serial; serial != "" {
		b.claimUnique(e, n, claim{kind: "serial", value: strings.ToLower(serial)}, e.line, serial,
			"give each node its own hardware.serial")
	}
}
