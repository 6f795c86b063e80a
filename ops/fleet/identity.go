package fleet

import (
	"slices"
	"strings"
)

// junkSerials are what vendors leave in the field when nobody fills it in.
var junkSerials = []string{
	"0123456789", "1234567890", "123456789", "chassis serial number", "default string", "empty", "n/a", "na",
	"none", "not applicable", "not available", "not specified", "system serial number", "to be filled by o.e.m.", "unknown",
}

// junkUUIDs are firmware defaults that whole product lines share.
var junkUUIDs = []string{"03000200-0400-0500-0006-000700080009", "00020003-0004-0005-0006-000700080009"}

// Usable drops the values that can't tell one machine from another.
func (id Identity) Usable() Identity {
	id.UUID = strings.ToLower(strings.TrimSpace(Clean(id.UUID)))
	if len(id.UUID) != 36 || repeats(strings.ReplaceAll(id.UUID, "-", "")) || slices.Contains(junkUUIDs, id.UUID) {
		id.UUID = ""
	}
	id.Serial = strings.TrimSpace(Clean(id.Serial))
	if repeats(id.Serial) || slices.Contains(junkSerials, strings.ToLower(id.Serial)) {
		id.Serial = ""
	}
	return id
}

func repeats(s string) bool { return s == "" || strings.Trim(s, s[:1]) == "" }

// Compare reports whether two identities have a value in common, and whether they have one that differs.
// With nothing to compare, both are false.
func (id Identity) Compare(other Identity) (agree, differ bool) {
	if id.UUID != "" && other.UUID != "" {
		agree = uuidKey(id.UUID) == uuidKey(other.UUID)
		differ = !agree
	}
	if id.Serial != "" && other.Serial != "" {
		same := strings.EqualFold(id.Serial, other.Serial)
		agree, differ = agree || same, differ || !same
	}
	return agree, differ
}

// uuidKey is the same for the three byte orders in which BMCs and firmware give one UUID:
// RFC 4122's, SMBIOS's with three fields reversed, and IPMI's with all of it reversed.
func uuidKey(uuid string) string {
	hex := strings.ReplaceAll(uuid, "-", "")
	if len(hex) != 32 {
		return hex
	}
	forms := []string{hex, swapFields(hex), reverseBytes(hex), swapFields(reverseBytes(hex))}
	forms = append(forms, reverseBytes(forms[1]), swapFields(reverseBytes(forms[1])), reverseBytes(forms[3]))
	forms = append(forms, swapFields(forms[6]))
	return slices.Min(forms)
}

func swapFields(hex string) string {
	return reverseBytes(hex[:8]) + reverseBytes(hex[8:12]) + reverseBytes(hex[12:16]) + hex[16:]
}

func reverseBytes(hex string) string {
	var b strings.Builder
	for i := len(hex); i > 0; i -= 2 {
		b.WriteString(hex[i-2 : i])
	}
	return b.String()
}

// String names the machine for a person.
func (id Identity) String() string {
	switch {
	case id.Serial != "" && id.UUID != "":
		return "serial " + id.Serial + " (" + id.UUID + ")"
	case id.Serial != "":
		return "serial " + id.Serial
	case id.UUID != "":
		return "UUID " + id.UUID
	}
	return "unverified"
}
