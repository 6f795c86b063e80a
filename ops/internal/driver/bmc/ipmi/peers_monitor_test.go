//go:build peers

package ipmi

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
)

// oracle returns the lines that ipmitool prints, cut into columns.
func oracle(t *testing.T, sim *ipmisim.BMC, separator string, args ...string) (rows [][]string) {
	t.Helper()
	cmd := exec.Command("ipmitool", append([]string{
		"-I", "lanplus", "-C", "3", "-H", sim.Address, "-p", strconv.Itoa(sim.Port), "-U", sim.User, "-P", sim.Password,
	}, args...)...)
	cmd.Env = []string{"TZ=UTC", "LC_ALL=C"}
	out, err := cmd.Output()
	require.NoError(t, err, "install it with: apt-get install ipmitool")
	t.Logf("%s", out)
	for line := range strings.Lines(strings.TrimSpace(string(out))) {
		row := strings.Split(line, separator)
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		rows = append(rows, row)
	}
	return rows
}

func (s spec) emulation() string {
	return fmt.Sprintf("sensor_add 0x20 %d %d %d %d\nsensor_set_event_support 0x20 %[1]d %[2]d enable scanning per-state %[5]s %[5]s %[5]s %[5]s\nmain_sdr_add 0x20 % #[6]x\n",
		s.lun, s.number, s.kind, s.reading, strings.Repeat("1", 15), s.record())
}

func TestPeerSensorsAgreeWithIpmitool(t *testing.T) {
	type analog struct {
		spec
		raw byte
	}
	analogs := []analog{
		{spec{unit: 1, m: 1}, 42}, {spec{unit: 1, m: 1}, 205}, {spec{unit: 1, m: 1}, 225}, {spec{unit: 1, m: 1}, 245},
		{spec{unit: 18, m: 300}, 25}, {spec{unit: 18, m: 300}, 15}, {spec{unit: 18, m: 300}, 5},
		{spec{unit: 4, m: 63, b: 117, scale: -3, bScale: 1}, 172}, {spec{unit: 4, m: -70, b: -300, scale: -2, bScale: -1}, 100},
		{spec{unit: 5, m: 2, format: formatTwosComplement}, 190}, {spec{unit: 6, m: 2, scale: 1, format: formatOnesComplement}, 190},
		{spec{unit: 1, m: 1, lun: 1}, 77},
	}
	for curve := byte(1); int(curve) < len(curves); curve++ {
		analogs = append(analogs, analog{spec{unit: 4, m: 5, scale: -2, curve: curve}, 50})
	}
	var emulation string
	for i, a := range analogs {
		a.name, a.number, a.kind, a.reading = fmt.Sprint("Analog ", i), byte(i+1), 1, readingThreshold
		emulation += a.emulation() +
			fmt.Sprintf("sensor_set_threshold 0x20 %d %d settable 111111 240 220 200 10 20 30\nsensor_set_value 0x20 %[1]d %[2]d %d 0\n",
				a.lun, a.number, a.raw)
	}
	discretes := []struct {
		kind, reading byte
		bits          []int
		theirs, ours  string
		severity      fleet.Severity
	}{
		{8, readingSpecific, []int{0}, "Presence detected", "present", fleet.SeverityOK},
		{8, readingSpecific, []int{0, 1, 3}, "Presence detected, Failure detected, Power Supply AC lost", "present, failed, input lost", fleet.SeverityCritical},
		{8, 0x0B, []int{1}, "Redundancy Lost", "redundancy lost", fleet.SeverityCritical},
		{7, readingSpecific, []int{7, 10}, "Presence detected, Throttled", "present, throttled", fleet.SeverityWarning},
		{0x0D, readingSpecific, []int{2}, "Predictive Failure", "failure predicted", fleet.SeverityWarning},
	}
	for i, d := range discretes {
		emulation += spec{
			name: fmt.Sprint("Discrete ", i), number: byte(100 + i), kind: d.kind, reading: d.reading, compact: true,
		}.emulation()
		for _, bit := range d.bits {
			emulation += fmt.Sprintf("sensor_set_bit 0x20 0 %d %d 1 0\n", 100+i, bit)
		}
	}
	sim := ipmisim.Start(t, ipmisim.Config{Emulation: emulation})
	sensors, err := simController(t, sim).Sensors(t.Context())
	require.NoError(t, err)
	require.Len(t, sensors, len(analogs)+len(discretes))

	severities := map[string]fleet.Severity{
		"ok": fleet.SeverityOK, "nc": fleet.SeverityWarning, "cr": fleet.SeverityCritical, "nr": fleet.SeverityCritical,
	}
	unitNames := map[string]string{"degrees C": "C", "RPM": "RPM", "Volts": "V", "Amps": "A", "Watts": "W"}
	for i, row := range oracle(t, sim, "|", "sensor", "list")[:len(analogs)] {
		s := sensors[i]
		want, err := strconv.ParseFloat(row[1], 64)
		require.NoError(t, err)
		require.NotNil(t, s.Value, s.Name)
		assert.InDelta(t, want, *s.Value, 0.001+math.Abs(want)/1e5, s.Name)
		assert.Equal(t, []string{row[0], unitNames[row[2]], string(severities[row[3]])},
			[]string{s.Name, s.Unit, string(s.Severity)})
	}
	assert.Equal(t, "above the critical limit of 220 C", sensors[2].Detail)
	assert.Equal(t, "below the warning limit of 9000 RPM", sensors[4].Detail)
	for i, row := range oracle(t, sim, "|", "sdr", "elist", "compact") {
		d := discretes[i]
		assert.Equal(t, d.theirs, row[4])
		assert.Equal(t, fleet.Sensor{Name: row[0], Detail: d.ours, Severity: d.severity}, sensors[len(analogs)+i])
	}
}

func TestPeerEventsAndProductAgreeWithIpmitool(t *testing.T) {
	events := []struct {
		data         string // sensor type and number, event type, and three bytes
		theirs, ours string
		severity     fleet.Severity
	}{
		{"1 1 0x01 0x59 95 90", "Upper Critical going high", "above the critical limit of 90 C, at 95 C", fleet.SeverityCritical},
		{"1 1 0x81 0x59 70 90", "Upper Critical going high", "ended: above the critical limit of 90 C, at 70 C", fleet.SeverityOK},
		{"1 1 0x01 0x00 255 255", "Lower Non-critical going low", "below the warning limit", fleet.SeverityWarning},
		{"8 2 0x6f 3 255 255", "Power Supply AC lost", "input lost", fleet.SeverityCritical},
		{"12 3 0x6f 1 255 255", "Uncorrectable ECC", "uncorrectable error", fleet.SeverityCritical},
		{"12 3 0x6f 0 255 255", "Correctable ECC", "correctable error", fleet.SeverityWarning},
		{"19 4 0x6f 5 255 255", "PCI SERR", "PCI system error", fleet.SeverityCritical},
		{"35 5 0x6f 1 255 255", "Hard reset", "reset the machine", fleet.SeverityWarning},
	}
	emulation := "sel_enable 0x20 100 0x0a\n" +
		spec{name: "CPU Temp", number: 1, kind: 1, reading: 1, unit: 1, m: 1}.emulation() +
		spec{name: "PSU 1", number: 2, kind: 8, reading: readingSpecific, compact: true}.emulation()
	sim := ipmisim.Start(t, ipmisim.Config{Emulation: emulation})
	c := simController(t, sim)
	got, err := c.Events(t.Context(), 0)
	require.NoError(t, err)
	require.Empty(t, got)

	oracle(t, sim, "|", strings.Fields("raw 0x0a 0x49 0 0 0 0x60")...) // set the clock
	for _, e := range events {
		oracle(t, sim, "|", strings.Fields("raw 0x0a 0x44 0 0 2 0 0 0 0 0x20 0 4 "+e.data)...)
	}
	got, err = c.Events(t.Context(), 0)
	require.NoError(t, err)
	rows := oracle(t, sim, "|", "sel", "elist")
	require.Len(t, rows, len(events))
	require.Len(t, got, len(events))
	for i, row := range rows {
		e := got[i]
		assert.Equal(t, row[0], e.ID)
		assert.Contains(t, row[2], e.Time.Format(time.TimeOnly))
		assert.Equal(t, "2021-01-14", e.Time.Format(time.DateOnly))
		assert.Contains(t, row[3], e.Source[len(e.Source)-4:])
		assert.Equal(t, events[i].theirs, row[4])
		assert.Equal(t, row[5] == "Deasserted", e.Cleared)
		assert.Equal(t, state{events[i].ours, events[i].severity}, state{e.Message, e.Severity})
	}
	newest, err := simController(t, sim).Events(t.Context(), 3)
	require.NoError(t, err)
	assert.Equal(t, got[len(got)-3:], newest)
	oracle(t, sim, "|", "sel", "clear")
	got, err = c.Events(t.Context(), 0)
	require.NoError(t, err)
	assert.Empty(t, got)

	product, err := c.Product(t.Context())
	require.NoError(t, err)
	assert.Equal(t, [][]string{
		{"Product Manufacturer", product.Vendor}, {"Product Name", product.Model}, {"Product Serial", product.Serial},
	},
		oracle(t, sim, ":", "fru", "print", "0"))
}

func TestPeerAssertedSensorsAreRatedAsFreeIPMIDoes(t *testing.T) {
	defaults, err := os.ReadFile("/etc/freeipmi/freeipmi_interpret_sensor.conf")
	require.NoError(t, err, "apt-get install freeipmi-common")
	types := map[string]byte{ // from the IPMI specification's table of sensor types
		"Temperature": 0x01, "Voltage": 0x02, "Fan": 0x04, "Processor": 0x07, "Power_Supply": 0x08, "Power_Unit": 0x09,
		"Memory": 0x0C, "Drive_Slot": 0x0D, "POST_Memory_Resize": 0x0E, "System_Firmware_Progress": 0x0F,
		"System_Event": 0x12, "Button_Switch": 0x14, "Module_Board": 0x15, "Boot_Error": 0x1E,
		"OS_Critical_Stop": 0x20, "Platform_Alert": 0x24,
	}
	rows := regexp.MustCompile(`IPMI_(\w+)_State_Asserted\s+(\w+)`).FindAllStringSubmatch(string(defaults), -1)
	require.Len(t, rows, len(types))
	for _, row := range rows {
		want := strings.ToLower(strings.Replace(row[2], "Nominal", "ok", 1))
		assert.EqualValues(t, want, stateOf(types[row[1]], readingAsserted, 1).severity, row[1])
	}
}
