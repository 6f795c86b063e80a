package fleet

import "time"

// Severity is how bad a sensor's reading or a BMC's event is.
type Severity string

// The severities. A sensor with no reading, as on a machine that is off, is unknown.
const (
	SeverityUnknown  Severity = "unknown"
	SeverityOK       Severity = "ok"
	SeverityWarning  Severity = "warning"
	SeverityCritical Severity = "critical"
)

// Product is what a machine is, by its BMC. What the BMC doesn't say is empty.
type Product struct {
	Vendor string
	Model  string
	Serial string
}

// Sensor is one reading of a BMC.
type Sensor struct {
	Name string
	// Value is nil for a sensor that has states and no number, or no reading.
	Value *float64
	Unit  string // C, V, A, W, RPM, %, …
	// Detail says in words what state it is in, or which threshold it has crossed.
	Detail   string
	Severity Severity
}

// BMCEvent is one entry of a BMC's event log.
type BMCEvent struct {
	ID       string
	Time     time.Time // by the BMC's clock; zero if that wasn't set
	Source   string    // the sensor or part, if the BMC names one
	Message  string
	Severity Severity
	// Cleared says that the entry reports the end of a condition.
	Cleared bool
	// Condition tells apart the conditions of one source, so that an end is matched with its beginning.
	// The end of "a" is also the end of "a/b".
	Condition string
}
