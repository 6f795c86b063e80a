package bmc

import (
	"time"

	"github.com/bougou/go-ipmi/pkg/protocol"
	"github.com/bougou/go-ipmi/pkg/types"
)

// logSize is how many events fit. As on most BMCs, a full log takes no more.
const logSize = 512

// health is the state of the BMC's sensor records and event log. The BMC's mu guards it.
type health struct {
	reservation uint16
	reads       int
	log         [][]byte
	// logReservations numbers the log's reservations. The last one holds until the log changes.
	logReservations uint16
	logReserved     bool
}

// logFault logs the beginning or the end of a sensor's fault.
func (h *health) logFault(fault string, on bool) {
	for i, s := range sensors {
		if s.fault != fault {
			continue
		}
		reading, data := s.reading(), []byte{s.offset, 0xFF, 0xFF}
		if s.unit != 0 {
			const hasReadingAndLimit = 0x50
			data = []byte{s.offset | hasReadingAndLimit, s.faulty, s.limits[s.offset/2]}
		}
		if !on {
			reading, data[1] = reading|0x80, s.on
		}
		h.add(s.kind, byte(i+1), reading, data)
	}
}

func (h *health) add(kind, number, reading byte, data []byte) {
	if len(h.log) < logSize {
		entry := append(le.AppendUint16(nil, uint16(len(h.log)+1)), 0x02)
		entry = append(le.AppendUint32(entry, uint32(time.Now().Unix())), protocol.BMCAddr,
			0, 0x04, kind, number, reading)
		h.log, h.logReserved = append(h.log, append(entry, data...)), false
	}
}

// newHealth has the entry that a cleared log begins with.
func newHealth() (h health) {
	const kindLog, cleared = 0x10, 2
	h.add(kindLog, 0x72, readingSpecific, []byte{cleared, 0xFF, 0xFF})
	return h
}

func (b *BMC) logInfo([]byte) ([]byte, types.CompletionCode) {
	b.mu.Lock()
	defer b.mu.Unlock()
	log := b.health.log
	info := le.AppendUint16(le.AppendUint16([]byte{0x51}, uint16(len(log))), uint16(16*(logSize-len(log))))
	return append(append(append(info, log[len(log)-1][3:7]...), log[0][3:7]...), 0), types.CodeOK
}

func (b *BMC) readLog(request []byte) ([]byte, types.CompletionCode) {
	if len(request) < 6 {
		return nil, types.CodeRequestDataTruncated
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	log, id := b.health.log, max(1, int(le.Uint16(request[2:])))
	if id == lastRecord {
		id = len(log)
	}
	if id > len(log) {
		return nil, codeNotPresent
	}
	return append(next(id, len(log)), log[id-1]...), types.CodeOK
}

func (b *BMC) reserveLog([]byte) ([]byte, types.CompletionCode) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.health.logReservations++
	b.health.logReserved = true
	return le.AppendUint16(nil, b.health.logReservations), types.CodeOK
}

func (b *BMC) clearLog(request []byte) ([]byte, types.CompletionCode) {
	const erase, finished, cancelled = 0xAA, 1, 0xC5
	if len(request) < 6 || string(request[2:5]) != "CLR" {
		return nil, types.CodeRequestDataTruncated
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	h := &b.health
	if b.faults[faultLateEvent] {
		b.faults[faultLateEvent] = false
		h.logFault(faultMemory, true)
	}
	switch {
	case request[5] != erase:
	case !h.logReserved || le.Uint16(request) != h.logReservations:
		return nil, cancelled
	case !b.faults[faultIgnoreClear]:
		h.log, h.logReserved = newHealth().log, false
	}
	return []byte{finished}, types.CodeOK
}
