package importer

import (
	"slices"
	"strings"
)

type place struct {
	file string
	line int
}

type kind int

const (
	scalar kind = iota
	sequence
	mapping
)

// A value is a piece of an input, as written. A nil one is absent, and its methods work.
type value struct {
	place
	kind  kind
	text  string
	keys  []string // of a mapping, one for each item
	items []*value
	// opaque says why the text is not the value itself, such as "is encrypted".
	opaque string
	// literal says that Ansible would not take the text for a template.
	literal bool
	// number says that a workbook has it as a number, not as text.
	number bool
	// read says that a reader has looked at it. All the rest is reported as not carried over.
	read bool
}

func (v *value) str() string {
	if v == nil {
		return ""
	}
	return strings.TrimSpace(v.text)
}

func (v *value) empty() bool { return v == nil || v.text == "" && len(v.items) == 0 }

// with is other text from the same place.
func (v *value) with(text string) *value { return &value{place: v.place, text: text} }

func (v *value) peek(path ...string) *value {
	for _, key := range path {
		if v == nil {
			return nil
		}
		i := slices.Index(v.keys, key)
		if i < 0 {
			return nil
		}
		v = v.items[i]
	}
	return v
}

// get is peek for what will be carried over.
func (v *value) get(path ...string) *value {
	if v.peek(path...) == nil {
		return nil
	}
	for _, key := range path {
		v.read = true
		v = v.peek(key)
	}
	v.read = true
	return v
}

// first is get for the first of the paths that has a value. The others stay unread, and so are reported.
func (v *value) first(paths ...string) *value {
	for _, path := range paths {
		if keys := strings.Split(path, "."); !v.peek(keys...).empty() {
			return v.get(keys...)
		}
	}
	return nil
}

// list takes a single value for a list of one.
func (v *value) list() []*value {
	switch {
	case v.empty():
		return nil
	case v.kind == sequence:
		return v.items
	}
	return []*value{v}
}

// split takes a list, or text with any of the separators in it.
func (v *value) split(separators string) []*value {
	var parts []*value
	for _, item := range v.list() {
		item.read = true
		if item.kind != scalar || item.opaque != "" {
			parts = append(parts, item)
			continue
		}
		for part := range strings.FieldsFuncSeq(item.text, func(r rune) bool {
			return strings.ContainsRune(separators, r)
		}) {
			if len(parts) == maxListItems {
				return []*value{{place: v.place, text: part, opaque: "has too many items"}}
			}
			parts = append(parts, item.with(part))
		}
	}
	return parts
}

const maxListItems = 256

func (v *value) pairs(yield func(string, *value) bool) {
	if v == nil {
		return
	}
	for i, key := range v.keys {
		if !yield(key, v.items[i]) {
			return
		}
	}
}

// truth gives "true" or "false" for the spellings of either, and other text as it is.
func (v *value) truth() string {
	switch strings.ToLower(v.str()) {
	case "true", "yes", "on", "1":
		return "true"
	case "false", "no", "off", "0":
		return "false"
	}
	return v.str()
}

// anyChild reports whether an item of v has one of the keys.
func anyChild(v *value, keys ...string) bool {
	return v != nil && slices.ContainsFunc(v.items, func(item *value) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return item.peek(key) != nil })
	})
}
