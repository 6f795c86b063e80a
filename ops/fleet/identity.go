package fleet

import (
	"encoding/binary"
	"slices"
	"strings"
)

// junkSerials are what vendors leave in the field when nobody fills it in.
var junkSerials = []string{
	"0123456789", "1234567890", "123456789", "chassis serial number", "default string", "empty", "n/a", "na",
	"none", "not applicable", "not available", "not specified", "system serial number",
	"to be filled by o.e.m.", "unknown",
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
		agree = id.UUID == other.UUID || uuidKey(id.UUID) == uuidKey(other.UUID)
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
	digits := strings.ReplaceAll(uuid, "-", "")
	if len(digits) != 32 {
		return digits
	}
	// A snapshot asks this of every node, so the forms are never built as strings.
	var form [16]uint16
	for i := range form {
		form[i] = uint16(digits[2*i])<<8 | uint16(digits[2*i+1])
	}
	least := form
	keepLeast := func() {
		if slices.Compare(form[:], least[:]) < 0 {
			least = form
		}
	}
	// The two changes, made in turn, pass through all eight forms that they can make.
	for range 4 {
		slices.Reverse(form[:4])
		slices.Reverse(form[4:6])
		slices.Reverse(form[6:8])
		keepLeast()
		slices.Reverse(form[:])
		keepLeast()
	}
	var key [32]byte
	for i, pair := range least {
		binary.BigEndian.PutUint16(key[2*i:], pair)
	}
	return string(key[:])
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

// keys are the identity's values, in a form by which equal ones can be looked up.
func (id Identity) keys() []string {
	keys := make([]string, 0, 3)
	if id.UUID != "" {
		keys = append(keys, uuidKey(id.UUID))
	}
	if id.Serial != "" {
		keys = append(keys, "serial "+strings.ToLower(id.Serial))
	}
	return keys
}
