package ipmi

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
)

const (
	recordHeader                               = 5
	recordFull, recordCompact, recordEventOnly = 1, 2, 3

	readingThreshold, readingSpecific = 0x01, 0x6F

	formatUnsigned, formatOnesComplement, formatTwosComplement, formatNone = 0, 1, 2, 3
	// From curveTable on, the factors change with the reading, and the BMC is asked for them.
	curveTable = 0x70
)

// layout says where a kind of record keeps its fields.
type layout struct{ kind, sharing, name int }

var layouts = map[byte]layout{recordFull: {12, 0, 47}, recordCompact: {12, 23, 31}, recordEventOnly: {10, 12, 16}}

// sensorKey is how a request or an event names a sensor.
type sensorKey struct{ owner, lun, number byte }

// sensor is what a sensor data record says.
type sensor struct {
	sensorKey
	name, unit    string
	kind, reading byte   // what it watches, and how its states are to be read
	states        uint16 // those that it can report
	eventOnly     bool
	format, curve byte
	factors       [6]byte
}

func recordSize(record []byte) int { return recordHeader + int(record[4]) }

// parseRecord returns the sensors that a record describes: none for other kinds of record,
// and several for one that is shared.
func parseRecord(record []byte) []sensor {
	if len(record) < recordHeader {
		return nil
	}
	record = record[:min(len(record), recordSize(record))]
	at, ok := layouts[record[3]]
	if !ok || len(record) <= at.name {
		return nil
	}
	s := sensor{
		sensorKey: sensorKey{record[5], record[6] & 3, record[7]}, kind: record[at.kind],
		reading:   record[at.kind+1] & 0x7F,
		eventOnly: record[3] == recordEventOnly, format: formatNone,
	}
	text := record[at.name+1:]
	name, _, _ := strings.Cut(decodeField(record[at.name]>>6, text[:min(len(text), int(record[at.name]&0x1F))]), "\x00")
	if !s.eventOnly {
		s.states = le.Uint16(record[18:]) & 0x7FFF
	}
	// Discrete sensors often leave the format at zero, and have a number only if they name a unit.
	if record[3] == recordFull && (s.reading == readingThreshold || record[20]&1 != 0 || record[21] != 0) {
		s.format, s.curve, s.factors = record[20]>>6, record[23]&0x7F, [6]byte(record[24:])
		s.unit = unitName(record[20], record[21], record[22])
	}
	if at.sharing == 0 || record[at.sharing]&0x0F < 2 {
		return []sensor{s.named(name)}
	}
	sensors := make([]sensor, record[at.sharing]&0x0F)
	for i := range sensors {
		sensors[i] = s.named(name + instance(record[at.sharing]&0x30 != 0, int(record[at.sharing+1]&0x7F)+i))
		s.number++
	}
	return sensors
}

func (s sensor) named(name string) sensor {
	s.name = strings.TrimSpace(fleet.Clean(name))
	if s.name == "" {
		s.name = unnamed(s.kind, s.number)
	}
	return s
}

func unnamed(kind, number byte) string { return fmt.Sprintf("%s 0x%02X", kindName(kind), number) }

// instance is the suffix of a sensor that shares a record: 0, 1, 2, or A to Z and then AA.
func instance(letters bool, n int) string {
	switch {
	case !letters:
		return strconv.Itoa(n)
	case n >= 26:
		return instance(true, n/26-1) + instance(true, n%26)
	}
	return string(rune('A' + n))
}

var curves = []func(float64) float64{
	func(x float64) float64 { return x }, math.Log, math.Log10, math.Log2, math.Exp,
	func(x float64) float64 { return math.Pow(10, x) }, math.Exp2, func(x float64) float64 { return 1 / x },
	func(x float64) float64 { return x * x }, func(x float64) float64 { return x * x * x }, math.Sqrt, math.Cbrt,
}

// convert turns a raw reading into the sensor's unit. It returns nil where that is no number.
func (s sensor) convert(raw byte) *float64 {
	x := int(raw)
	switch s.format {
	case formatNone:
		return nil
	case formatOnesComplement:
		x = int(int8(raw)) + int(raw>>7)
	case formatTwosComplement:
		x = int(int8(raw))
	}
	f := s.factors
	tenBits := func(low, high byte) int { return int(int8(high)>>6)<<8 | int(low) }
	scale, offsetScale := int(int8(f[5])>>4), int(int8(f[5]<<4)>>4)
	y := (float64(tenBits(f[0], f[1])*x) + float64(tenBits(f[2], f[3]))*math.Pow10(offsetScale)) * math.Pow10(scale)
	switch {
	case int(s.curve) < len(curves):
		y = curves[s.curve](y)
	case s.curve < curveTable:
		return nil
	}
	if math.IsNaN(y) || math.IsInf(y, 0) {
		return nil
	}
	// Six digits are more than eight bits can mean, and keep 3.3 from showing as 3.3000000000000003.
	y, _ = strconv.ParseFloat(strconv.FormatFloat(y+0, 'g', 6, 64), 64)
	return &y
}

// units are in the order of their codes. Those that follow are not met in servers.
var units = strings.Split(",C,F,K,V,A,W,J,coulomb,VA,nit,lm,lx,cd,kPa,PSI,N,CFM,RPM,Hz,us,ms,s,min,h,day,week", ",")

func unitName(flags, base, modifier byte) string {
	name := func(code byte) string {
		if int(code) < len(units) {
			return units[code]
		}
		return fmt.Sprintf("(unit %d)", code)
	}
	if flags&1 != 0 {
		return "%"
	}
	unit := name(base)
	switch flags >> 1 & 3 {
	case 1:
		unit += "/" + name(modifier)
	case 2:
		unit += "*" + name(modifier)
	}
	return unit + [8]string{"", "/us", "/ms", "/s", "/min", "/h", "/day"}[flags>>3&7]
}
