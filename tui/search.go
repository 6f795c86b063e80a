package tui

import (
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/tui/internal/overview"
	"github.com/rackhand/rackhand/tui/internal/page"
)

// leastForHardware is the shortest word that is looked for in serials, MACs, BMC addresses and models. Nearly any
// shorter one, such as a rack's name, is in some MAC.
const leastForHardware = 4

// A searchWord is a word of the filter, in lower case.
type searchWord struct {
	text string
	// mac is the word as the inventory would write it, if it can be a MAC or a part of one.
	mac string
}

// macForms are aa-bb-cc, a switch's aabb.ccdd, and a label's aabbcc.
var macForms = lazy.Regexp(`^([0-9a-f]{2}(-[0-9a-f]{2})+|[0-9a-f]{4}(\.[0-9a-f]{4})+|([0-9a-f]{2}){3,6})$`)

func newSearchWord(word string) searchWord {
	w := searchWord{text: strings.ToLower(word)}
	if strings.Contains(w.text, ":") {
		w.mac = w.text
	} else if macForms().MatchString(w.text) {
		var pairs []string
		for pair := range slices.Chunk([]byte(strings.NewReplacer("-", "", ".", "").Replace(w.text)), 2) {
			pairs = append(pairs, string(pair))
		}
		w.mac = strings.Join(pairs, ":")
	}
	return w
}

// in is strings.Contains in any case. It makes no lower-case copy, since it runs many times for every node.
func (w searchWord) in(text string) bool {
	for i := 0; i+len(w.text) <= len(text); i++ {
		mayBegin := text[i]|0x20 == w.text[0]|0x20 || text[i] >= 0x80
		if mayBegin && strings.EqualFold(text[i:i+len(w.text)], w.text) {
			return true
		}
	}
	return false
}

func (w searchWord) inTable(s nodeRow) bool {
	alert := s.Hardware.Alert()
	return w.in(s.Name) || w.in(string(overview.Shown(s.Node))) || w.in(s.def.Rack) || w.in(s.def.Address) ||
		w.in(s.Reason) || alert != "" && (w.in(alert) || w.in("alert"))
}

// inHardware returns the text that has the word, and what that is. Both are empty if none has.
func (w searchWord) inHardware(s nodeRow) (kind, text string) {
	if len(w.text) < leastForHardware {
		return "", ""
	}
	for _, serial := range [...]string{
		s.Seen.Identity.Serial, overview.ProductSerial(s.Node), s.Seen.Host.Identity.Serial, s.Record.Identity.Serial,
		s.def.Hardware.Serial,
	} {
		if w.in(serial) {
			return "serial", serial
		}
	}
	for _, mac := range s.def.MAC {
		if w.mac != "" && strings.Contains(mac, w.mac) {
			return "MAC", mac
		}
	}
	for _, address := range [...]string{page.BMCHost(s.def), s.Seen.BMCAddress} {
		if w.in(address) {
			return "BMC", address
		}
	}
	if h := s.Hardware; h != nil && (w.in(h.Product.Model) || w.in(h.Product.Vendor)) {
		return "model", strings.TrimSpace(h.Product.Vendor + " " + h.Product.Model)
	}
	return "", ""
}

// found says why the filter shows a node, where its row wouldn't.
func found(filter string, s nodeRow, columns page.Columns) string {
	for word := range strings.FieldsSeq(filter) {
		w := newSearchWord(word)
		if kind, text := w.inHardware(s); text != "" && !w.inTable(s) && !columns.Has(kind) {
			return kind + " " + text
		}
	}
	return ""
}
