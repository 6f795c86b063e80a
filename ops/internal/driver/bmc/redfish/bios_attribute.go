package redfish

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/ops/fleet"
)

// valueKind is the JSON type of an attribute. A BMC refuses a value of another.
type valueKind int

const (
	noValue valueKind = iota
	textValue
	numberValue
	switchValue
	// describedValue is an object that holds the value, as Cray has. Redfish has no way to write one.
	describedValue
)

// attribute is the value of one BIOS setting.
type attribute struct {
	kind valueKind
	text string
}

func (a *attribute) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case 'n', '[':
	case 't', 'f':
		*a = attribute{switchValue, string(data)}
	case '"':
		var text string
		err := json.Unmarshal(data, &text)
		*a = attribute{textValue, fleet.Clean(text)}
		return err
	case '{':
		var described struct {
			Value attribute `json:"current_value"`
		}
		err := json.Unmarshal(data, &described)
		if described.Value.kind != noValue {
			*a = attribute{describedValue, described.Value.text}
		}
		return err
	default:
		// A whole number stays as it is, since a float would round one of 64 bits.
		*a = attribute{numberValue, string(data)}
		if f, err := strconv.ParseFloat(a.text, 64); err == nil && bytes.ContainsAny(data, ".eE") {
			a.text = strconv.FormatFloat(f, 'f', -1, 64)
		}
	}
	return nil
}

func (a attribute) MarshalJSON() ([]byte, error) {
	if a.kind == numberValue || a.kind == switchValue {
		return []byte(a.text), nil
	}
	return json.Marshal(a.text)
}

// kindOf is the type that the attribute has now, or else the one that the registry gives it.
func (b *biosState) kindOf(name string) valueKind {
	if kind := b.current.Attributes[name].kind; kind != noValue {
		return kind
	}
	switch b.registry[name].Type {
	case "Integer":
		return numberValue
	case "Boolean":
		return switchValue
	}
	return textValue
}

var (
	secretName = lazy.Regexp(`(?i)passw|pwd|passphrase|secret|psk|privatekey|presharedkey`)
	// aboutSecret matches a setting that only says how a password is used. Supermicro adds the hex suffix.
	aboutSecret = lazy.Regexp(`(?i)(status|state|check|policy|prompt)(_[0-9a-f]{4})?$`)
)

// isPassword goes by the name too: registries call iSCSI secrets and hashes of passwords plain strings.
func (b *biosState) isPassword(name string, a attribute) bool {
	entry := b.registry[name]
	switch {
	case entry.Type == "Password", entry.Type == "String" && entry.WriteOnly:
		return true
	case entry.Type != "" && entry.Type != "String", a.kind == numberValue, a.kind == switchValue:
		return false
	case strings.EqualFold(a.text, "Enabled"), strings.EqualFold(a.text, "Disabled"):
		return false
	}
	return secretName().MatchString(name) && !aboutSecret().MatchString(name)
}
