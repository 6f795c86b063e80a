package inventory

import (
	"reflect"
	"slices"

	"gopkg.in/yaml.v3"
)

var (
	halfKeys = table[DiskHints]{what: "a disk of mirror", keys: hintKeys}
	diskKeys = table[DiskHints]{what: "disk", keys: append(slices.Clip(hintKeys),
		field("mirror", readMirror, func(h *DiskHints) **[2]DiskHints { return &h.Mirror }))}
)

func readDisk(d *decoder, n *yaml.Node, into *DiskHints) {
	diskKeys.read(d, n, into)
	if into.Mirror != nil && into.Serial+into.WWN+into.Path != "" {
		d.report(n.Line, "keep one of them; null takes back what a group or the defaults gave",
			"disk has a mirror, and also a serial, wwn or path, which names one disk")
	}
}

func readMirror(d *decoder, n *yaml.Node, into **[2]DiskHints) {
	const example = "write mirror: [{serial: A}, {serial: B}]"
	if !d.asking && !d.expect(n, yaml.SequenceNode, example) {
		return
	}
	var halves []DiskHints
	list(halfKeys.read)(d, n, &halves)
	switch {
	case d.asking:
	case len(halves) != 2:
		d.report(n.Line, example, "mirror must have two disks, not %d", len(halves))
	case slices.ContainsFunc(n.Content, func(half *yaml.Node) bool { return half.Kind != yaml.MappingNode }):
		// The list has reported that.
	case reflect.DeepEqual(halves[0], halves[1]) || slices.Contains(halves, DiskHints{}):
		d.report(n.Line, example, "each disk of mirror needs a hint that tells it from the other")
	default:
		*into = (*[2]DiskHints)(halves)
	}
}
