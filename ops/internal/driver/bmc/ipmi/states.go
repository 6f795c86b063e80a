package ipmi

import (
	"fmt"

	"github.com/rackhand/rackhand/ops/fleet"
)

const readingVendor = 0x70 // and above

// state is one condition of a sensor. IPMI gives these no severity, so that is our judgement:
// critical is what has failed or has stopped the machine, and warning is what may come to that.
type state struct {
	words    string
	severity fleet.Severity
}

func fine(words string) state     { return state{words, fleet.SeverityOK} }
func warning(words string) state  { return state{words, fleet.SeverityWarning} }
func critical(words string) state { return state{words, fleet.SeverityCritical} }

// genericStates are by the type of reading, and then by offset. A sensor is in only one of them at a time.
var genericStates = map[byte][]state{
	0x02: {fine("idle"), fine("active"), fine("busy")},
	0x03: {fine("not asserted"), fine("asserted")},
	0x04: {fine("no failure predicted"), warning("failure predicted")},
	0x05: {fine("within its limit"), critical("limit exceeded")},
	0x06: {fine("keeping up"), warning("lagging")},
	0x07: {
		fine("back to normal"), warning("degraded"), critical("critical"), critical("non-recoverable"),
		warning("better, but still degraded"),
		critical("better, but still critical"), critical("non-recoverable"), warning("to be watched"),
		fine("for information"),
	},
	0x08: {fine("absent"), fine("present")},
	0x09: {fine("disabled"), fine("enabled")},
	0x0A: {
		fine("running"), fine("in test"), fine("powered off"), fine("online"), warning("offline"), fine("off duty"),
		warning("degraded"), fine("saving power"), critical("installed wrongly"),
	},
	0x0B: {
		fine("fully redundant"), critical("redundancy lost"), warning("redundancy reduced"),
		warning("no longer redundant"),
		warning("sufficient again, but not redundant"), critical("insufficient"),
		warning("redundancy reduced"), warning("partly redundant again"),
	},
	0x0C: {fine("power state D0"), fine("power state D1"), fine("power state D2"), fine("power state D3")},
}

// readingAsserted is a sensor that is either asserted or not. What that means depends on its type.
const readingAsserted = 0x03

// whenAsserted rates that by the type of sensor, as FreeIPMI does. For other types it is no fault.
var whenAsserted = map[byte]fleet.Severity{
	0x01: fleet.SeverityWarning, 0x02: fleet.SeverityWarning, 0x04: fleet.SeverityWarning,
	0x08: fleet.SeverityWarning, 0x09: fleet.SeverityWarning, 0x0E: fleet.SeverityWarning,
	0x0F: fleet.SeverityWarning, 0x12: fleet.SeverityWarning,

	0x07: fleet.SeverityCritical, 0x0C: fleet.SeverityCritical, 0x15: fleet.SeverityCritical,
	0x1E: fleet.SeverityCritical, 0x20: fleet.SeverityCritical, 0x24: fleet.SeverityCritical,
}

// kinds are the types of sensor, each with its own states by offset.
var kinds = map[byte]struct {
	name   string
	states []state
}{
	0x01: {name: "Temperature"},
	0x02: {name: "Voltage"},
	0x03: {name: "Current"},
	0x04: {name: "Fan"},
	0x05: {"Intrusion", []state{
		warning("chassis opened"), warning("drive bay opened"), warning("card area opened"),
		warning("processor area opened"),
		warning("network cable unplugged"), warning("undocked without leave"), warning("fan area opened"),
	}},
	0x06: {name: "Security"},
	0x07: {"Processor", []state{
		critical("internal error (IERR)"), critical("thermal trip"), critical("self-test failed"),
		critical("hung in POST"),
		critical("failed to start"), critical("configuration error"), critical("uncorrectable error"), fine("present"),
		warning("disabled"), fine("terminator present"), warning("throttled"), critical("uncorrectable machine check"),
		warning("correctable machine check"),
	}},
	0x08: {"Power supply", []state{
		fine("present"), critical("failed"), warning("failure predicted"), critical("input lost"),
		critical("input lost or out of range"), warning("input out of range"),
		critical("configuration error"), fine("on standby"),
	}},
	0x09: {"Power unit", []state{
		fine("powered off"), fine("power cycled"), warning("shut down by the 240 VA limit"),
		warning("shut down by an interlock"),
		critical("input lost"), critical("power control failed"), critical("failed"), warning("failure predicted"),
	}},
	0x0A: {name: "Cooling"},
	0x0C: {"Memory", []state{
		warning("correctable error"), critical("uncorrectable error"), critical("parity error"),
		critical("scrub failed"),
		warning("disabled"), warning("too many correctable errors to log"), fine("present"),
		critical("configuration error"),
		fine("spare"), warning("throttled"), critical("overheated"),
	}},
	0x0D: {"Drive", []state{
		fine("present"), critical("failed"), warning("failure predicted"), fine("hot spare"), fine("being checked"),
		critical("in a critical array"), critical("in a failed array"), warning("rebuilding"),
		critical("rebuild aborted"),
	}},
	0x0F: {"Firmware", []state{critical("POST error"), critical("hung"), fine("progress")}},
	0x10: {"Event log", []state{
		warning("logging of memory errors stopped"), warning("logging of one event type stopped"), fine("cleared"),
		warning("all logging stopped"), warning("full"), warning("nearly full"),
		warning("logging of machine checks stopped"),
	}},
	0x11: {name: "Watchdog"},
	0x12: {"System", []state{
		fine("reconfigured"), fine("booted"), critical("hardware failure of unknown cause"),
		fine("entry added to another log"),
		fine("event filter acted"), fine("clock set"),
	}},
	0x13: {"Interrupt", []state{
		warning("NMI from the front panel"), critical("bus time-out"), critical("I/O channel check"),
		warning("NMI from software"),
		critical("PCI parity error"), critical("PCI system error"), critical("fail-safe time-out"),
		warning("correctable bus error"),
		critical("uncorrectable bus error"), critical("fatal NMI"), critical("fatal bus error"),
		warning("bus degraded"),
	}},
	0x14: {"Button", []state{
		fine("power pressed"), fine("sleep pressed"), fine("reset pressed"), warning("latch open"),
		warning("service asked for"),
	}},
	0x15: {name: "Board"},
	0x17: {name: "Card"},
	0x18: {name: "Chassis"},
	0x19: {"Chipset", []state{critical("power control failed"), critical("thermal trip")}},
	0x1B: {"Cable", []state{fine("connected"), critical("connected wrongly")}},
	0x1D: {"Boot", []state{
		fine("started by power-on"), fine("started by hard reset"), fine("started by warm reset"),
		fine("network boot asked for"),
		fine("started into diagnostics"), fine("hard reset by the OS"), fine("warm reset by the OS"), fine("restarted"),
	}},
	0x1E: {"Boot error", []state{
		warning("nothing to boot from"), warning("diskette not bootable"), warning("no PXE server found"),
		warning("invalid boot sector"), warning("nobody chose what to boot"),
	}},
	0x1F: {"OS boot", []state{
		fine("booted from diskette"), fine("booted from disk"), fine("booted from the network"),
		fine("booted into diagnostics"),
		fine("booted from CD"), fine("booted from ROM"), fine("booted"), fine("install started"),
		fine("install finished"),
		warning("install aborted"), warning("install failed"),
	}},
	0x20: {"OS stop", []state{
		critical("crashed while loading"), critical("crashed"), fine("stopped"), fine("shut down"),
		fine("shut down by an event filter"), warning("agent not answering"),
	}},
	0x21: {"Slot", []state{
		critical("fault"), fine("identifying"), fine("occupied"), fine("ready for a device"), fine("ready for removal"),
		fine("powered off"), fine("removal asked for"), fine("interlock on"), warning("disabled"),
		fine("holds a spare"),
	}},
	0x22: {"ACPI state", []state{
		fine("working"), fine("asleep (S1)"), fine("asleep (S2)"), fine("suspended to memory"),
		fine("suspended to disk"),
		fine("off"), fine("off"), fine("without power"), fine("asleep"), fine("asleep"),
		fine("forced off"), fine("on"), fine("off"),
	}},
	0x23: {"Watchdog", []state{
		warning("expired"), warning("reset the machine"), warning("powered the machine off"),
		warning("cycled the power"),
		8: warning("interrupted the machine"),
	}},
	0x25: {"Presence", []state{fine("present"), fine("absent"), fine("disabled")}},
	0x27: {"Network", []state{warning("heartbeat lost"), fine("heartbeat")}},
	0x28: {"Management", []state{
		warning("sensors degraded"), warning("controller degraded"), warning("controller offline"),
		warning("controller unavailable"),
		warning("sensor failed"), warning("FRU data failed"),
	}},
	0x29: {"Battery", []state{warning("low"), critical("failed"), fine("present")}},
	0x2A: {"Session", []state{
		fine("opened"), fine("closed"), warning("wrong user or password"), warning("account locked"),
	}},
	0x2B: {"Version", []state{
		fine("hardware changed"), fine("firmware changed"), warning("incompatible hardware"),
		warning("incompatible firmware"),
		warning("unsupported hardware"), warning("unsupported firmware"), fine("hardware updated"),
		fine("firmware updated"),
	}},
}

func kindName(kind byte) string {
	if name := kinds[kind].name; name != "" {
		return name
	}
	return "Sensor"
}

func statesOf(kind, reading byte) []state {
	if severity, rated := whenAsserted[kind]; rated && reading == readingAsserted {
		return []state{fine("not asserted"), {"asserted", severity}}
	}
	if reading == readingSpecific {
		return kinds[kind].states
	}
	return genericStates[reading]
}

func stateOf(kind, reading, offset byte) state {
	states := statesOf(kind, reading)
	if int(offset) < len(states) && states[offset].words != "" {
		return states[offset]
	}
	return state{fmt.Sprintf("state %d", offset), fleet.SeverityUnknown}
}
