package redfish

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// check reports all that is wrong with the changes, and which of them must wait for the others.
func (b *biosState) check(changes map[string]string) (later []string, _ error) {
	var wrong []string
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		waits, err := b.checkOne(name, changes)
		if err != nil {
			wrong = append(wrong, fmt.Sprintf("BIOS attribute %s %s", brief(name), err))
		}
		if waits {
			later = append(later, name)
		}
	}
	if len(wrong) > 0 {
		return nil, fault.Errorf(fault.Permanent, "%s", strings.Join(wrong, "; "))
	}
	return later, nil
}

// checkOne's error follows the attribute's name.
func (b *biosState) checkOne(name string, changes map[string]string) (later bool, _ error) {
	now, present := b.current.Attributes[name]
	entry, described := b.registry[name]
	mayUnlock := slices.ContainsFunc(entry.lockedBy, func(other string) bool {
		want, changed := changes[other]
		return changed && other != name && want != b.current.Attributes[other].text
	})
	switch {
	case !present && !described:
		return false, fmt.Errorf("is unknown to this machine%s", b.suggestName(name))
	case b.isPassword(name, now):
		return false, errors.New("holds a password, which rackhand doesn't set")
	case now.kind != noValue && now.text == changes[name]:
		return false, nil
	case entry.WriteOnly, present && now.kind == noValue && !described:
		// HPE has orders among its settings, such as RestoreDefaults. Each apply would give one again.
		return false, errors.New("doesn't keep a value that can be read back")
	case now.kind == describedValue:
		return false, errors.New("can't be set over Redfish on this machine")
	case entry.Immutable, entry.ReadOnly && !mayUnlock && !b.system.has(readOnlyIsForNow):
		return false, errors.New("is read-only")
	}
	later = now.kind == noValue || entry.ReadOnly && mayUnlock
	return later, entry.allows(attribute{b.kindOf(name), changes[name]})
}

// decimal is the one spelling in which a number reads back.
var decimal = lazy.Regexp(`^(0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d*[1-9])$`)

func (e registryEntry) allows(a attribute) error {
	var choices []string
	for _, v := range e.Value {
		choices = append(choices, v.ValueName.text)
	}
	if a.kind == switchValue {
		choices = []string{"true", "false"}
	}
	n, _ := strconv.ParseFloat(a.text, 64) // it is used only if the text is decimal
	length := float64(utf8.RuneCountInString(a.text))
	switch {
	case len(choices) > 0 && !slices.Contains(choices, a.text):
		return fmt.Errorf("can't be %q: it takes %s%s", a.text, some(choices), didYouMean(a.text, choices))
	case a.kind == numberValue && !decimal().MatchString(a.text):
		return fmt.Errorf("can't be %q: it takes a number in decimal, with no leading zero", a.text)
	case e.Type == "Integer" && strings.Contains(a.text, "."):
		return fmt.Errorf("can't be %s: it takes a whole number", a.text)
	case a.kind == numberValue && outside(n, e.LowerBound, e.UpperBound):
		return fmt.Errorf("can't be %s: it takes %s", a.text, span(e.LowerBound, e.UpperBound))
	case e.Type == "String" && outside(length, e.MinLength, e.MaxLength):
		return fmt.Errorf("can't be %q: it takes %s characters", a.text, span(e.MinLength, e.MaxLength))
	}
	return nil
}

// outside takes an upper bound of 0 for none, which is what registries mean by it.
func outside(n float64, low, high number) bool {
	return low.value != nil && n < *low.value || high.value != nil && *high.value != 0 && n > *high.value
}

func span(low, high number) string {
	switch {
	case low.value == nil:
		return fmt.Sprintf("at most %.0f", *high.value)
	case high.value == nil || *high.value == 0:
		return fmt.Sprintf("at least %.0f", *low.value)
	}
	return fmt.Sprintf("%.0f to %.0f", *low.value, *high.value)
}

func (b *biosState) suggestName(name string) string {
	names := slices.Concat(slices.Sorted(maps.Keys(b.current.Attributes)), slices.Sorted(maps.Keys(b.registry)))
	if hint := didYouMean(name, names); hint != "" {
		return hint
	}
	return " (`rackhand bios` lists those that it has)"
}

// didYouMean offers the known word that shares the most pairs of letters with word. Unlike a count of typing
// mistakes, that also finds a name to which the vendor has added a prefix or a suffix.
func didYouMean(word string, known []string) string {
	pairs := func(text string) map[string]bool {
		text, all := " "+strings.ToLower(text)+" ", map[string]bool{}
		for i := range len(text) - 1 {
			all[text[i:i+2]] = true
		}
		return all
	}
	ours, best, bestShare := pairs(word), "", 0.5
	for _, candidate := range known {
		theirs, shared := pairs(candidate), 0
		for pair := range theirs {
			if ours[pair] {
				shared++
			}
		}
		if share := float64(2*shared) / float64(len(ours)+len(theirs)); share > bestShare {
			best, bestShare = candidate, share
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}
