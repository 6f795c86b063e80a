package ipmi

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
	"unique"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

var (
	repositoryInfo    = command{netFn: netStorage, code: 0x20, purpose: "describe its list of sensors"}
	reserveRepository = command{netFn: netStorage, code: 0x22, purpose: "reserve its list of sensors"}
	readRepository    = command{netFn: netStorage, code: 0x23, purpose: "list its sensors"}
)

const (
	// repositoryLife bounds the harm of a BMC that changes its records and not their time stamps.
	repositoryLife  = time.Hour
	maxRecords      = 4096
	maxReservations = 10
	wholeRecord     = 0xFF
)

// repository is a copy of a BMC's sensor data records. Machines of one model share the records' memory.
type repository struct {
	stamp   string
	read    time.Time
	sensors []unique.Handle[sensor]
}

// sensorList returns the BMC's sensors, and reads their records only if those have changed.
func (c *controller) sensorList(ctx context.Context) ([]unique.Handle[sensor], error) {
	info, err := c.request(ctx, repositoryInfo)
	switch {
	case errors.Is(err, codeUnknownCommand):
		return nil, nil
	case err != nil:
		return nil, err
	case len(info) < 13:
		return nil, c.malformedReply("a list of sensors")
	case le.Uint16(info[1:]) == 0:
		return nil, nil
	}
	kept := &c.monitor.repository
	if kept.stamp == string(info) && time.Since(kept.read) < repositoryLife {
		return kept.sensors, nil
	}
	r := recordReader{controller: c, piece: wholeRecord}
	var sensors []unique.Handle[sensor]
	seen := map[uint16]bool{}
	for id := uint16(firstRecord); id != lastRecord; {
		if seen[id] || len(seen) == maxRecords {
			return nil, c.malformedReply("a list of sensors")
		}
		seen[id] = true
		var record []byte
		if record, id, err = r.read(ctx, id); err != nil {
			return nil, err
		}
		for _, s := range parseRecord(record) {
			sensors = append(sensors, unique.Make(s))
		}
	}
	*kept = repository{string(info), time.Now(), sensors}
	return sensors, nil
}

// recordReader reads records whole where the BMC allows it, and else in pieces. Pieces need a
// reservation, which the BMC cancels when the records change or another tool takes one.
type recordReader struct {
	*controller
	piece       int
	reservation []byte
}

func (r *recordReader) read(ctx context.Context, id uint16) (record []byte, next uint16, err error) {
	for lost := 0; lost < maxReservations; {
		if err := r.reserve(ctx); err != nil {
			return nil, 0, err
		}
		record, next, err = r.try(ctx, id)
		switch {
		case errors.Is(err, codeCancelled):
			// Two readers that retried at the same moment would cancel each other's reservations for ever.
			pause(ctx, rand.IntN(lost+1))
			r.reservation, lost = nil, lost+1
		case r.piece == wholeRecord && (refused(err) || err == nil && !complete(record)):
			r.piece = 32
		case r.piece > 8 && tooLarge(err):
			r.piece /= 2
		case err == nil && !complete(record):
			return nil, 0, r.malformedReply("a list of sensors")
		default:
			return record, next, err
		}
	}
	return nil, 0, fault.Errorf(fault.Transient,
		"BMC %s keeps cancelling the reading of its sensors. Another tool may be reading them", r.name)
}

func (r *recordReader) reserve(ctx context.Context) error {
	if r.reservation != nil {
		return nil
	}
	reply, err := r.request(ctx, reserveRepository)
	if err != nil && !refused(err) {
		return err
	}
	r.reservation = append(reply, 0, 0)[:2] // a BMC with no reservations takes zero
	return nil
}

// try returns as much of a record as the BMC gives.
func (r *recordReader) try(ctx context.Context, id uint16) (record []byte, next uint16, err error) {
	for !complete(record) && len(record) <= 0xFF {
		size := r.piece
		switch {
		case size == wholeRecord:
		case len(record) < recordHeader:
			size = recordHeader - len(record)
		default:
			size = min(size, recordSize(record)-len(record))
		}
		reply, err := r.request(ctx, readRepository, r.reservation[0], r.reservation[1],
			byte(id), byte(id>>8), byte(len(record)), byte(size))
		if err != nil || len(reply) <= 2 {
			return nil, 0, err
		}
		record, next = append(record, reply[2:min(len(reply), 2+size)]...), le.Uint16(reply)
		if r.piece == wholeRecord {
			break
		}
	}
	return record, next, nil
}

// complete reports whether all that is wanted of a record is there,
// which for other kinds than a sensor's is the header.
func complete(record []byte) bool {
	return len(record) >= recordHeader && (layouts[record[3]] == layout{} || len(record) >= recordSize(record))
}
