package ipmi

import (
	"context"
	"fmt"
	"strings"

	"github.com/bougou/go-ipmi/pkg/protocol"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

var (
	readFactors    = command{netFn: netSensor, code: 0x23, purpose: "give a sensor's scale"}
	readThresholds = command{netFn: netSensor, code: 0x27, purpose: "give a sensor's limits"}
	readSensor     = command{netFn: netSensor, code: 0x2D, purpose: "read a sensor"}
)

const (
	flagScanning, flagUnavailable = 0x40, 0x20
	// maxSilentSensors limits how many sensors may time out in one reading of a BMC that otherwise answers.
	maxSilentSensors = 4
)

// thresholds are in the order of their bits.
var thresholds = [6]state{
	warning("below the warning limit"), critical("below the critical limit"),
	critical("below the non-recoverable limit"),
	warning("above the warning limit"), critical("above the critical limit"),
	critical("above the non-recoverable limit"),
}

// Sensors reads every sensor, in the order of the BMC's records.
func (c *controller) Sensors(ctx context.Context) ([]fleet.Sensor, error) {
	return runReading(ctx, c, func() ([]fleet.Sensor, error) {
		list, err := c.sensorList(ctx)
		readings, silent := make([]fleet.Sensor, 0, len(list)), 0
		for _, handle := range list {
			s := handle.Value()
			if s.eventOnly || s.owner&1 != 0 { // an odd owner is software, which only logs events
				continue
			}
			reading, err := c.readSensor(ctx, s)
			if err != nil {
				// One sensor on a stuck bus must not hide the others.
				silent++
				if fault.KindOf(err) != fault.Transient || silent > maxSilentSensors {
					return nil, err
				}
				if _, powerErr := c.request(ctx, chassisStatus); powerErr != nil {
					return nil, err
				}
				reading = s.unread("no answer")
			}
			readings = append(readings, reading)
		}
		return readings, err
	})
}

func (s sensor) unread(why string) fleet.Sensor {
	return fleet.Sensor{Name: s.name, Unit: s.unit, Detail: why, Severity: fleet.SeverityUnknown}
}

func (c *controller) readSensor(ctx context.Context, s sensor) (fleet.Sensor, error) {
	if s.owner != protocol.BMCAddr {
		return s.unread("not read: it belongs to another controller"), nil
	}
	// ask returns nothing where the BMC refuses, and after any failure, which it leaves in err.
	var err error
	ask := func(cmd command, data ...byte) (reply []byte) {
		cmd.lun = s.lun
		if err == nil {
			reply, err = c.request(ctx, cmd, append([]byte{s.number}, data...)...)
			if refused(err) {
				err = nil
			}
		}
		return reply
	}
	reading := s.read(ask)
	return reading, err
}

// read asks for a sensor's reading, and for whatever it takes to put that into words.
func (s sensor) read(ask func(command, ...byte) []byte) fleet.Sensor {
	reply := ask(readSensor)
	if len(reply) < 3 || reply[1]&(flagScanning|flagUnavailable) != flagScanning {
		return s.unread("no reading")
	}
	convert := func(raw byte) *float64 {
		if s.curve >= curveTable {
			factors := ask(readFactors, raw)
			if len(factors) < 7 {
				return nil
			}
			s.factors = [6]byte(factors[1:])
		}
		return s.convert(raw)
	}
	reading := fleet.Sensor{Name: s.name, Value: convert(reply[0]), Unit: s.unit, Severity: fleet.SeverityOK}
	if s.reading != readingThreshold {
		reading.Detail, reading.Severity = s.describe(le.Uint16(append(reply[2:], 0)))
		return reading
	}
	// The BMC compares, since its limits may have been changed from those in the record.
	for _, bit := range []int{5, 2, 4, 1, 3, 0} {
		if reply[2]>>bit&1 == 0 {
			continue
		}
		reading.Detail, reading.Severity = thresholds[bit].words, thresholds[bit].severity
		if limits := ask(readThresholds); len(limits) >= 7 && limits[0]>>bit&1 != 0 {
			if limit := convert(limits[1+bit]); limit != nil {
				reading.Detail += " of " + fleet.Quantity(*limit, s.unit)
			}
		}
		break
	}
	return reading
}

// describe puts a discrete sensor's states into words, and returns the worst severity among them.
func (s sensor) describe(states uint16) (string, fleet.Severity) {
	states &= 0x7FFF
	if s.states != 0 {
		states &= s.states
	}
	if s.reading >= readingVendor && states != 0 {
		return fmt.Sprintf("vendor's state 0x%04X", states), fleet.SeverityUnknown
	}
	var words []string
	severity := fleet.SeverityOK
	for offset := range byte(15) {
		if states>>offset&1 != 0 {
			state := stateOf(s.kind, s.reading, offset)
			words, severity = append(words, state.words), fleet.Worse(severity, state.severity)
		}
	}
	return strings.Join(words, ", "), severity
}
