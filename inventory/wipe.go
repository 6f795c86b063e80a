package inventory

import "gopkg.in/yaml.v3"

const wipeSecure = "secure"

var wipeDisks = choice("os", "all")

var wipeKeys = table[Step]{what: "wipe", keys: []key[Step]{
	field("disks", wipeDisks, func(s *Step) *string { return &s.Wipe }).required(),
	field("method", choice(wipeSecure), func(s *Step) *string { return &s.WipeMethod }).required(),
}}

// readWipe takes a map, or just the disks.
func readWipe(d *decoder, n *yaml.Node, into *Step) {
	if n.Kind == yaml.MappingNode {
		wipeKeys.read(d, n, into)
	} else {
		wipeDisks(d, n, &into.Wipe)
	}
}

// wipeContent is only the disks for an ordinary wipe, whose keys are in stores already.
func wipeContent(s *Step) string {
	if s.WipeMethod == "" {
		return s.Wipe
	}
	return s.Wipe + "\x00" + s.WipeMethod
}

func wipeTitle(s *Step) string {
	if s.WipeMethod == wipeSecure {
		return "securely erase"
	}
	return "wipe"
}
