package ipmi

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
)

// shelf is a fake's sensor records and event log.
type shelf struct {
	records [][]byte
	ids     []uint16 // of the log's entries
	loop    bool     // each chain leads back to its start
}

func (s shelf) hooks() hooks {
	next := func(id uint16, last bool) []byte {
		if last && s.loop {
			id = firstRecord
		} else if last {
			id = lastRecord
		}
		return le.AppendUint16(nil, id)
	}
	return hooks{answer: func(command string) (completion, []byte, bool) {
		m, _ := hex.DecodeString(strings.ReplaceAll(command, " ", ""))
		switch command[:5] {
		case "0a 20":
			return codeOK, append([]byte{0x51, byte(len(s.records))}, make([]byte, 12)...), true
		case "0a 23":
			return codeOK, append(next(uint16(m[4])+1, int(m[4]) == len(s.records)-1), s.records[m[4]]...), true
		case "04 2d":
			return codeOK, []byte{m[2], 0xC0, 0}, true
		case "0a 40":
			return codeOK, append(le.AppendUint16([]byte{0x51}, uint16(len(s.ids))), make([]byte, 11)...), true
		case "0a 43":
			i := slices.Index(s.ids, le.Uint16(m[4:]))
			switch id := le.Uint16(m[4:]); {
			case id == firstRecord:
				i = 0
			case id == lastRecord:
				i = len(s.ids) - 1
			case i < 0:
				return codeNotPresent, nil, true
			}
			return codeOK, slices.Concat(next(s.ids[(i+1)%len(s.ids)], i == len(s.ids)-1),
				le.AppendUint16(nil, s.ids[i]), make([]byte, 14)), true
		}
		return 0, nil, false
	}}
}

func thermometers(count int) (records [][]byte) {
	for i := range byte(count) {
		records = append(records, spec{name: fmt.Sprint("T", i), number: i, kind: 1, reading: 1, m: 1}.record())
	}
	return records
}

func (f *fake) distinct(prefix string) int {
	return len(slices.DeleteFunc(slices.Compact(f.log()), func(c string) bool { return !strings.HasPrefix(c, prefix) }))
}

func TestRecordsAreReadAgainOnlyWhenTheyChange(t *testing.T) {
	f, c := connect(t, patient, hooks{})
	for _, step := range []struct{ sensors, reads int }{{3, 3}, {3, 3}, {4, 7}} {
		f.set(shelf{records: thermometers(step.sensors)}.hooks())
		sensors, err := c.Sensors(t.Context())
		require.NoError(t, err)
		assert.Len(t, sensors, step.sensors)
		assert.Equal(t, step.reads, f.distinct("0a 23"))
	}
}

func TestTheNewestEventsHoweverTheyAreNumbered(t *testing.T) {
	var even []uint16
	for i := range uint16(3000) {
		even = append(even, 20*i+4)
	}
	for name, ids := range map[string][]uint16{
		"evenly": even, "with gaps": {1, 2, 3, 10, 12, 13}, "closer later": {1, 3, 4, 5, 6, 7, 8, 9},
		"wrapped": {7, 8, 9, 1, 2}, "backwards": {9, 8, 7, 6, 5},
	} {
		f, c := connect(t, patient, shelf{ids: ids}.hooks())
		for range 2 {
			events, err := c.Events(t.Context(), 3)
			require.NoError(t, err, name)
			require.Len(t, events, 3, name)
			for i, e := range events {
				assert.Equal(t, fmt.Sprintf("%x", ids[len(ids)-3+i]), e.ID, name)
			}
		}
		assert.LessOrEqual(t, f.distinct("0a 43"), 13, name)
	}
}

func TestChainsThatLoopAreRefused(t *testing.T) {
	_, c := connect(t, patient, shelf{thermometers(2), []uint16{1, 2}, true}.hooks())
	_, err := c.Sensors(t.Context())
	require.ErrorContains(t, err, "a list of sensors that can't be read")
	_, err = c.Events(t.Context(), 0)
	require.ErrorContains(t, err, "an event log that can't be read")
}

func TestABMCWithNoSensorsOrLog(t *testing.T) {
	_, c := connect(t, patient, answer("0a", codeUnknownCommand, -1))
	sensors, err := c.Sensors(t.Context())
	require.NoError(t, err)
	events, err := c.Events(t.Context(), 0)
	require.NoError(t, err)
	product, err := c.Product(t.Context())
	require.NoError(t, err)
	assert.Empty(t, sensors)
	assert.Empty(t, events)
	assert.Zero(t, product)
}

func TestProductFallsBackToTheBoard(t *testing.T) {
	data := packFRU(t, "", "C1", "B1")
	product, err := fruProduct(readerOf(data))
	require.NoError(t, err)
	assert.Equal(t, fleet.Product{Vendor: "A maker with quite a long name", Model: "Server", Serial: "C1"}, product)
	data[4], data[7] = 0, data[7]+data[4]
	product, err = fruProduct(readerOf(data))
	require.NoError(t, err)
	assert.Equal(t, fleet.Product{Vendor: "Maker", Model: "Board", Serial: "C1"}, product)
}

func TestASilentSensorDoesNotHoldUpThePower(t *testing.T) {
	t.Parallel()
	var stuck, fixed atomic.Bool
	h := shelf{records: thermometers(2)}.hooks()
	shelved := h.answer
	h.answer = func(command string) (completion, []byte, bool) {
		stuck.Store(command == "04 2d 01" && !fixed.Load())
		return shelved(command)
	}
	h.reply = func(r []byte) [][]byte {
		return slices.DeleteFunc([][]byte{r}, func([]byte) bool { return stuck.Load() })
	}
	f, c := connect(t, time.Hour, h)
	done := make(chan []fleet.Sensor)
	go func() {
		sensors, err := c.Sensors(t.Context())
		assert.NoError(t, err)
		done <- sensors
	}()
	require.Eventually(t, stuck.Load, patient, time.Millisecond)
	requirePower(t, c, fleet.PowerOff)
	fixed.Store(true)
	assert.Equal(t, "T1: 1", (<-done)[1].String())
	assert.Equal(t, 1, f.logins())
}
