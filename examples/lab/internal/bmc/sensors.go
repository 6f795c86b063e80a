package bmc

import (
	"encoding/binary"
	"slices"

	"github.com/bougou/go-ipmi/pkg/protocol"
	"github.com/bougou/go-ipmi/pkg/types"
)

const (
	codeCancelled  types.CompletionCode = 0xC5
	codeTooMuch    types.CompletionCode = 0xCA
	codeNotPresent types.CompletionCode = 0xCB

	kindTemperature, kindVoltage, kindFan, kindSupply, kindOther, kindMemory = 0x01, 0x02, 0x04, 0x08, 0x0B, 0x0C
	readingThreshold, readingSpecific                                        = 0x01, 0x6F
	lowerCritical, upperWarning, upperCritical                               = 1, 3, 4

	lastRecord = 0xFFFF
)

var le = binary.LittleEndian

// sensor is one of the machine's sensors. Its number is its place in sensors, from 1.
type sensor struct {
	name       string
	kind, unit byte // a sensor with no unit has states
	// A raw value times scale times ten to the power is in the unit.
	scale byte
	power int8
	// on, off and faulty are raw values, or states. Zero is no reading.
	on, off, faulty byte
	limits          [6]byte // zero is none
	fault           string
	offset          byte // of the event that the fault logs
}

var sensors = []sensor{
	{name: "Inlet Temp", kind: kindTemperature, unit: 1, scale: 1, on: 23, off: 21,
		limits: [6]byte{upperWarning: 38, upperCritical: 42}},
	{
		name: "CPU Temp", kind: kindTemperature, unit: 1, scale: 1, on: 48,
		limits: [6]byte{upperWarning: 80, upperCritical: 90},
		fault:  faultOverheat, faulty: 97, offset: 9,
	},
	{name: "Fan 1", kind: kindFan, unit: 18, scale: 60, on: 90, limits: [6]byte{lowerCritical: 10}},
	{name: "Fan 2", kind: kindFan, unit: 18, scale: 60, on: 92, limits: [6]byte{lowerCritical: 10}},
	{name: "12V", kind: kindVoltage, unit: 4, scale: 6, power: -2, on: 201,
		limits: [6]byte{lowerCritical: 180, upperCritical: 220}},
	{name: "Power", kind: kindOther, unit: 6, scale: 4, on: 46, off: 3},
	{name: "PSU 1", kind: kindSupply, on: 1, off: 1},
	{name: "PSU 2", kind: kindSupply, on: 1, off: 1, fault: faultSupply, faulty: 3, offset: 1},
	{name: "DIMM A1", kind: kindMemory, fault: faultMemory, offset: 1}, // it only logs events
}

const stuckSensor = "Fan 1"

func (s sensor) reading() byte {
	if s.unit == 0 {
		return readingSpecific
	}
	return readingThreshold
}

func (s sensor) limitMask() (mask byte) {
	for bit, limit := range s.limits {
		if limit != 0 {
			mask |= 1 << bit
		}
	}
	return mask
}

// record is the sensor's data record: full, compact or event-only.
func (s sensor) record(number byte) []byte {
	r := make([]byte, 47)
	copy(r, []byte{number, 0, 0x51, 1, 0, protocol.BMCAddr, 0, number, 7, 1, 0x7F, 0x44, s.kind, s.reading()})
	switch {
	case s.on == 0:
		r = r[:16]
		r[3], r[10], r[11], r[12], r[13] = 3, s.kind, s.reading(), 0, 0
	case s.unit == 0:
		r = r[:31]
		r[3], r[11], r[18], r[20] = 2, 0x40, 0x0F, 0xC0
	default:
		r[15], r[17] = s.limitMask()&7<<4, s.limitMask()>>3<<4
		r[18], r[21], r[24], r[29], r[34] = s.limitMask(), s.unit, s.scale, byte(s.power)<<4, 0xFF
		copy(r[36:], s.limits[:])
		slices.Reverse(r[36:42])
	}
	r = append(append(r, 0xC0|byte(len(s.name))), s.name...)
	r[4] = byte(len(r) - 5)
	return r
}

func repositoryInfo([]byte) ([]byte, types.CompletionCode) {
	const canReserve = 0x02
	return []byte{0x51, byte(len(sensors)), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, canReserve}, types.CodeOK
}

func (b *BMC) reserve([]byte) ([]byte, types.CompletionCode) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.health.reservation = b.health.reservation%0xFFFF + 1
	return le.AppendUint16(nil, b.health.reservation), types.CodeOK
}

func (b *BMC) readRecord(request []byte) ([]byte, types.CompletionCode) {
	if len(request) < 6 {
		return nil, types.CodeRequestDataTruncated
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	number, offset, size := max(1, int(le.Uint16(request[2:]))), int(request[4]), int(request[5])
	b.health.reads++
	if b.faults[faultShortReads] && b.health.reads%13 == 0 {
		b.health.reservation++
	}
	switch {
	case number > len(sensors):
		return nil, codeNotPresent
	case b.faults[faultShortReads] && size > 16:
		return nil, codeTooMuch
	case offset > 0 && le.Uint16(request) != b.health.reservation:
		return nil, codeCancelled
	}
	record := sensors[number-1].record(byte(number))
	return append(next(number, len(sensors)),
		record[min(offset, len(record)):min(offset+size, len(record))]...), types.CodeOK
}

// next is the ID that follows one of count records.
func next(id, count int) []byte {
	if id == count {
		return le.AppendUint16(nil, lastRecord)
	}
	return le.AppendUint16(nil, uint16(id+1))
}

func findSensor(request []byte) (sensor, bool) {
	if len(request) == 0 || request[0] == 0 || int(request[0]) > len(sensors) {
		return sensor{}, false
	}
	s := sensors[request[0]-1]
	return s, s.on != 0
}

func (b *BMC) readSensor(request []byte) ([]byte, types.CompletionCode) {
	const scanning, unavailable = 0xC0, 0x20
	b.power.Lock()
	defer b.power.Unlock()
	s, ok := findSensor(request)
	raw := s.off
	switch {
	case b.closed:
		return nil, codeWrongState
	case !ok:
		return nil, codeNotPresent
	case s.name == stuckSensor && b.has(faultStuckSensor):
		return nil, codeTimeout
	case b.has(s.fault):
		raw = s.faulty
	case b.config.Machine.Powered():
		raw = s.on
	}
	switch {
	case raw == 0:
		return []byte{0, scanning | unavailable, 0}, types.CodeOK
	case s.unit == 0:
		return []byte{0, scanning, raw, 0x80}, types.CodeOK
	}
	crossed := byte(0xC0)
	for bit, limit := range s.limits {
		if limit != 0 && (bit < upperWarning && raw <= limit || bit >= upperWarning && raw >= limit) {
			crossed |= 1 << bit
		}
	}
	return []byte{raw, scanning, crossed}, types.CodeOK
}

func readThresholds(request []byte) ([]byte, types.CompletionCode) {
	s, ok := findSensor(request)
	if !ok {
		return nil, codeNotPresent
	}
	return append([]byte{s.limitMask()}, s.limits[:]...), types.CodeOK
}
