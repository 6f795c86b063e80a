package ipmi

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

// spec is a sensor data record in the making.
type spec struct {
	name                string
	number, lun         byte
	kind, reading       byte
	unit, format, curve byte
	m, b, scale, bScale int
	compact             bool
	sharing             [2]byte
}

func (s spec) record() []byte {
	r := make([]byte, 47)
	copy(r, []byte{
		s.number, 0, 0x51, recordFull, 0, 0x20, s.lun, s.number, 7, 1, 0x7F, 0x68, s.kind,
		s.reading, 0, 0x70, 0, 0x70, 0x3F, 0x3F,
	})
	copy(r[20:], []byte{
		s.format << 6, s.unit, 0, s.curve, byte(s.m), byte(s.m >> 8 << 6), byte(s.b),
		byte(s.b >> 8 << 6), 0, byte(s.scale<<4 | s.bScale&0x0F),
	})
	if s.compact {
		r = append(r[:18], 0xFF, 0x7F, 0xC0, 0, 0, s.sharing[0], s.sharing[1], 0, 0, 0, 0, 0, 0)
		r[3] = recordCompact
	}
	r = append(append(r, 0xC0|byte(len(s.name))), s.name...)
	r[4] = byte(len(r) - recordHeader)
	return r
}

func (s spec) sensor() sensor { return parseRecord(s.record())[0] }

// replies answers a sensor's requests, by their codes.
func replies(by map[byte][]byte) func(command, ...byte) []byte {
	return func(cmd command, _ ...byte) []byte { return by[cmd.code] }
}

func TestSharedRecordsNameEachSensor(t *testing.T) {
	for sharing, want := range map[[2]byte][]string{
		{0x03, 1}: {"DIMM 1", "DIMM 2", "DIMM 3"}, {0x12, 25}: {"DIMM Z", "DIMM AA"}, {0x01, 4}: {"DIMM"},
	} {
		sensors := parseRecord(spec{name: "DIMM ", number: 9, compact: true, sharing: sharing}.record())
		require.Len(t, sensors, len(want))
		for i, s := range sensors {
			assert.Equal(t, want[i], s.name)
			assert.EqualValues(t, 9+i, s.number)
		}
	}
}

func TestNamesAreFitToDraw(t *testing.T) {
	assert.Equal(t, "Fan", spec{name: "\x1b[2JFan \x00junk"}.sensor().name)
	assert.Equal(t, "Fan 0x07", spec{kind: 4, number: 7}.sensor().name)
}

func TestAReadingThatIsNoNumberHasNoValue(t *testing.T) {
	assert.Nil(t, spec{reading: 1, m: 1, curve: 7}.sensor().convert(0), "1/0")
	assert.Nil(t, spec{reading: 1, m: 1, curve: 0x40}.sensor().convert(1), "an unknown curve")
	s := spec{name: "T", reading: 1, m: 1, curve: curveTable}.sensor()
	assert.Nil(t, s.read(replies(map[byte][]byte{readSensor.code: {10, 0xC0, 0}})).Value, "the record's factors don't hold")
	assert.Equal(t, "T: 3.5", s.read(replies(map[byte][]byte{
		readSensor.code: {10, 0xC0, 0}, readFactors.code: {0, 35, 0, 0, 0, 0, 0xE0},
	})).String())
	for _, reply := range [][]byte{nil, {1}, {1, 0xE0, 0x10}, {1, 0x80, 0x10}} {
		assert.Equal(t, s.unread("no reading"), s.read(replies(map[byte][]byte{readSensor.code: reply})))
	}
}

func TestEventsInWords(t *testing.T) {
	s := spec{name: "Temp", number: 1, kind: 1, reading: 1, unit: 1, m: 1}.sensor()
	event := func(kind, reading byte, data ...byte) fleet.BMCEvent {
		e := entry{1, 0, entrySystem, 0, 0, 0, 0x60, 0x20, 0, 4, kind, 1, reading}
		copy(e[13:], data)
		return e.decode(map[sensorKey]sensor{s.sensorKey: s})
	}
	alerts := func(events ...fleet.BMCEvent) []string {
		return new(fleet.Hardware).Next(fleet.Hardware{At: time.Unix(0x60000000, 0), Events: events}).Alerts
	}
	hot, lost := event(1, 1, 0x59, 95, 90), event(8, 0x0B, 1)
	assert.Equal(t, []string{
		"Power supply 0x01: redundancy lost (logged)", "Temp: above the critical limit of 90 C, at 95 C (logged)",
	}, alerts(hot, lost))
	assert.Empty(t, alerts(hot, event(1, 0x81, 0x59, 70, 90)))
	assert.Empty(t, alerts(hot, event(1, 1, 0x08)), "the way back, as an event of its own")
	assert.Len(t, alerts(hot, event(1, 0x81, 0x07)), 1, "the end of the warning is another matter")
	assert.Len(t, alerts(hot, event(1, 0x81, 0x08)), 1, "the end of being below the limit")
	assert.Empty(t, alerts(lost, event(8, 0x0B, 0)))
	assert.Empty(t, alerts(lost, event(8, 0x8B, 1)))
	assert.Len(t, alerts(lost, event(8, 0x8B, 0)), 1, "no longer fully redundant")
	insufficient := event(8, 0x0B, 5)
	assert.Len(t, alerts(lost, insufficient, event(8, 0x8B, 5)), 1, "the end of one condition leaves the other")
	assert.Empty(t, alerts(lost, insufficient, event(8, 0x0B, 0)))
	assert.Equal(t, []string{"Processor 0x01: asserted (logged)"}, alerts(event(7, 3, 1)))
	assert.Empty(t, alerts(event(7, 3, 1), event(7, 3, 0)))
	assert.Empty(t, alerts(event(0x0C, 3, 1), event(0x0C, 0x83, 1)))

	assert.Equal(t, "event of type 0x71 with data 010203", event(0xC0, 0x71, 1, 2, 3).Message)
	assert.Zero(t, entry{1, 0, entrySystem, 9}.decode(nil).Time, "nine seconds after the BMC's start")
	assert.Equal(t, fleet.BMCEvent{
		ID: "1f", Message: "vendor's record e000000060000000000000000000", Severity: fleet.SeverityUnknown,
	},
		entry{0x1F, 0, 0xE0, 0, 0, 0, 0x60}.decode(nil))
}

func FuzzSensor(f *testing.F) {
	f.Add(spec{name: "Temp", kind: 1, reading: 1, unit: 1, m: 1}.record(),
		[]byte{95, 0xC0, 0x18, 1, 2, 3, 4}, []byte{1, 0, 2, 0, 0, 0, 0x60, 0x20, 0, 4, 1, 0, 1, 0x59, 95, 90})
	f.Add(spec{name: "PSU", kind: 8, reading: 0x6F, compact: true, sharing: [2]byte{0x13, 1}}.record(),
		[]byte{0, 0xC0, 3}, []byte{1, 0, 0xC0})
	f.Fuzz(func(t *testing.T, record, reply, logged []byte) {
		var texts []string
		sensors := map[sensorKey]sensor{}
		for _, s := range parseRecord(record) {
			sensors[s.sensorKey] = s
			reading := s.read(func(command, ...byte) []byte { return append([]byte(nil), reply...) })
			require.NotEmpty(t, reading.Name)
			require.NotRegexp(t, "NaN|Inf", reading.Reading())
			texts = append(texts, reading.String(), string(reading.Severity))
		}
		var e entry
		copy(e[:], logged)
		event := e.decode(sensors)
		for _, text := range append(texts, event.Source+event.Message, string(event.Severity)) {
			require.NotEmpty(t, text)
			require.Equal(t, fleet.Clean(text), text)
		}
	})
}
