package metrics

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/internal/test/declared"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

const checkout = "../../../.."

var now = time.Unix(1_800_000_000, 0)

func readingOf(t *testing.T, snap fleet.Snapshot) Reading {
	inv, err := inventory.Parse("dc1.yaml",
		[]byte("nodes: [{name: w1, address: 192.0.2.1, ssh: {password: hunter22}}]"))
	require.NoError(t, err)
	return Reading{Inventory: inv, Snapshot: fleet.NewSnapshot(snap)}
}

// samples returns the lines that have a value, less the prefix. Prometheus's parser must take them, with none twice.
func samples(t *testing.T, snap fleet.Snapshot) (lines []string) {
	var text strings.Builder
	require.NoError(t, Write(&text, readingOf(t, snap), now))
	require.True(t, utf8.ValidString(text.String()))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	_, err := parser.TextToMetricFamilies(strings.NewReader(text.String()))
	require.NoError(t, err)
	seen := map[string]bool{}
	for line := range strings.Lines(text.String()) {
		if line, ok := strings.CutPrefix(strings.TrimSpace(line), prefix); ok {
			series := line[:strings.LastIndexByte(line, ' ')]
			require.False(t, seen[series], "%s comes twice", series)
			seen[series], lines = true, append(lines, line)
		}
	}
	return lines
}

func starting(lines []string, start string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.HasPrefix(line, start) })
}

func withSensors(sensors ...fleet.Sensor) fleet.Snapshot {
	hardware := new(fleet.Hardware).Next(fleet.Hardware{At: now, Sensors: sensors})
	return fleet.Snapshot{Nodes: []*fleet.Node{{Name: "w1", Hardware: hardware}}}
}

func TestWhatIsUnknownIsAbsent(t *testing.T) {
	silent := &fleet.Problem{Reason: "no answer"}
	lines := samples(t, fleet.Snapshot{
		Nodes: []*fleet.Node{{
			Name: "w1", Want: fleet.Want{BIOS: map[string]string{"a": "b"}},
			Seen:     fleet.Seen{BMC: fleet.Probe{Problem: silent}, Settings: &fleet.Settings{BIOSProblem: silent}},
			Hardware: new(fleet.Hardware).Next(fleet.Hardware{At: now, Problem: silent}),
		}},
		Clusters: []*fleet.Cluster{
			{Name: "uncreated"},
			{Name: "silent", Given: true, ClusterView: fleet.ClusterView{Problem: silent, Members: []fleet.Member{{}}}},
		},
		Pools: []*fleet.Pool{{Name: "unasked"}, {Name: "silent", Problem: silent}},
	})
	assert.Equal(t, []string{
		"metrics_timestamp_seconds 1.8e+09", `inventory_valid{inventory="dc1"} 1`, "store_up 1", "store_created 0",
		`node_info{node="w1",address="192.0.2.1",rack="",group="",cluster="",vendor="",model="",serial=""} 1`,
		`node_bmc_up{node="w1"} 0`, `node_outdated{node="w1"} 0`, `node_hardware_up{node="w1"} 0`,
		`node_settings_up{node="w1"} 0`, `cluster_up{cluster="silent"} 0`, `pool_up{pool="silent"} 0`,
	}, lines)

	lines = samples(t, fleet.Snapshot{Problem: silent, Nodes: []*fleet.Node{{Name: "w1", Seen: fleet.Seen{At: now}}}})
	assert.Contains(t, lines, "store_up 0")
	assert.Empty(t, starting(lines, "node_state"), "with no record, it would read as new")
	assert.Empty(t, starting(lines, "store_created"))
	assert.Contains(t, samples(t, fleet.Snapshot{StoreID: "1"}), "store_created 1")
}

func TestAReadingThatFailsLeavesTheOldOneWithItsAge(t *testing.T) {
	h := new(fleet.Hardware).Next(fleet.Hardware{
		At: now.Add(-90 * time.Second), Sensors: []fleet.Sensor{{Name: "Inlet", Value: new(21.0), Unit: "C"}},
	})
	h = h.Next(fleet.Hardware{At: now, Problem: &fleet.Problem{Reason: "busy"}})
	seen := fleet.Seen{At: now.Add(-1500 * time.Millisecond), Settings: &fleet.Settings{At: now.Add(-time.Minute)}}
	assert.Subset(t, samples(t, fleet.Snapshot{Nodes: []*fleet.Node{{Name: "w1", Hardware: h, Seen: seen}}}), []string{
		`sensor_temperature_celsius{node="w1",sensor="Inlet"} 21`, `node_hardware_up{node="w1"} 0`,
		`node_reading_age_seconds{node="w1",reading="sensors"} 90`,
		`node_reading_age_seconds{node="w1",reading="state"} 1.5`,
		`node_reading_age_seconds{node="w1",reading="settings"} 60`, `node_settings_up{node="w1"} 1`,
	})
}

func TestSensorsAreInBaseUnits(t *testing.T) {
	sensors := []fleet.Sensor{
		{Name: "off", Unit: "C", Severity: fleet.SeverityUnknown},
		{Name: "junk", Unit: "C", Value: new(math.NaN()), Severity: fleet.SeverityWarning},
		{Name: "psu", Severity: fleet.SeverityCritical},
	}
	for _, unit := range []string{"F", "RPM", "V", "A", "W", "%", "CFM"} {
		sensors = append(sensors, fleet.Sensor{Name: "s" + unit, Unit: unit, Value: new(50.0)})
	}
	assert.Equal(t, []string{
		`sensor_state{node="w1",sensor="junk"} 1`, `sensor_state{node="w1",sensor="psu"} 2`,
		`sensor_temperature_celsius{node="w1",sensor="sF"} 10`, `sensor_speed_rpm{node="w1",sensor="sRPM"} 50`,
		`sensor_voltage_volts{node="w1",sensor="sV"} 50`, `sensor_current_amperes{node="w1",sensor="sA"} 50`,
		`sensor_power_watts{node="w1",sensor="sW"} 50`, `sensor_ratio{node="w1",sensor="s%"} 0.5`,
		`sensor_value{node="w1",sensor="sCFM",unit="CFM"} 50`,
	}, starting(samples(t, withSensors(sensors...)), "sensor_"))
}

func TestEachSensorGetsAHarmlessNameOfItsOwn(t *testing.T) {
	long := "x" + strings.Repeat("é", 99)
	var sensors []fleet.Sensor
	var want []string
	for _, name := range [][2]string{
		{"Temp", "Temp"}, {"Temp", "Temp #3"}, {"Temp #2", "Temp #2"}, {"Temp", "Temp #4"}, {"", "unnamed"},
		{"a\xff", "a?"}, {"a\xfe", "a? #2"}, {"\"} 1\nup{a=\"\\\x1b[2J", `\"} 1 up{a=\"\\`},
		{"hunter22", "[secret]"}, {long + "éa", long}, {long + "éb", long + " #2"},
	} {
		sensors = append(sensors, fleet.Sensor{Name: name[0], Severity: fleet.SeverityOK})
		want = append(want, `sensor_state{node="w1",sensor="`+name[1]+`"} 0`)
	}
	assert.Equal(t, want, starting(samples(t, withSensors(sensors...)), "sensor_"))
}

func TestAMetricOfSeveralBatchesIsWhole(t *testing.T) {
	sensors := slices.Repeat([]fleet.Sensor{{Name: "Temp", Severity: fleet.SeverityOK}}, 2*batchSize+1)
	assert.Len(t, starting(samples(t, withSensors(sensors...)), "sensor_state"), len(sensors))
}

func TestDriftAndCertificates(t *testing.T) {
	ca := func(at int64) fleet.Expiry {
		return fleet.Expiry{Kind: fleet.CACertificate, Where: "ca.pem", NotAfter: time.Unix(at, 0)}
	}
	n := &fleet.Node{
		Name: "w1",
		Want: fleet.Want{BIOS: map[string]string{"a": "1", "b": "1"}, Firmware: map[string]string{"BMC": "2"}},
		Seen: fleet.Seen{Settings: &fleet.Settings{Firmware: []fleet.Firmware{{Name: "BMC", Version: "2"}}}},
	}
	c := &fleet.Cluster{Name: "main", Certificates: []fleet.Expiry{ca(100), ca(200)}}
	c.CertificatesAt = now.Add(-time.Hour)
	assert.Subset(t, samples(t, fleet.Snapshot{Nodes: []*fleet.Node{n}, Clusters: []*fleet.Cluster{c}}), []string{
		`node_drift{node="w1",kind="bios"} 2`, `node_drift{node="w1",kind="firmware"} 0`,
		`cluster_certificate_expiry_timestamp_seconds{cluster="main",kind="ca",where="ca.pem",member=""} 100`,
		`cluster_reading_age_seconds{cluster="main",reading="certificates"} 3600`,
	})
}

func TestTablesOfStatesAndMetricsAreComplete(t *testing.T) {
	assert.ElementsMatch(t, declared.Constants[fleet.State](t, checkout), states)

	var names []string
	all := slices.Concat(ownFamilies(), fleetFamilies(), nodeFamilies(), sensorFamilies(), serviceFamilies())
	for _, f := range all {
		names = append(names, f.name)
	}
	manual, err := os.ReadFile(checkout + "/docs/monitoring.md")
	require.NoError(t, err)
	for _, name := range names {
		assert.True(t, strings.Contains(string(manual), "`"+name+"`"), "the manual lacks %s", name)
	}
	rules, err := os.ReadFile(checkout + "/examples/monitoring/alerts.yml")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(prefix+`(\w+)`).FindAllStringSubmatch(string(rules), -1) {
		assert.Contains(t, names, match[1], "a rule uses it")
	}
}

func TestAFileIsReplacedWholeAndOnlyIfItHoldsMetrics(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "a.prom"), filepath.Join(dir, "link")
	replace := func(path string, snap fleet.Snapshot) {
		f, err := CheckFile(path)
		require.NoError(t, err)
		require.NoError(t, f.Replace(readingOf(t, snap)))
	}
	mode := func() os.FileMode {
		info, err := os.Stat(path)
		require.NoError(t, err)
		return info.Mode()
	}
	replace(path, fleet.Snapshot{})
	assert.EqualValues(t, 0o644, mode(), "the collector runs as another user")
	reader, err := os.Open(path)
	require.NoError(t, err)
	defer reader.Close()
	require.NoError(t, os.Chmod(path, 0o640))
	require.NoError(t, os.Symlink(path, link))

	replace(link, withSensors())
	assert.EqualValues(t, 0o640, mode())
	old, err := reader.Stat()
	require.NoError(t, err)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Greater(t, int64(len(text)), old.Size(), "a reader keeps the old file")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 2)

	require.NoError(t, os.WriteFile(path, []byte("nodes: []\n"), 0o600))
	for bad, want := range map[string]string{
		path: "doesn't hold rackhand's metrics", dir: "not a regular file",
		filepath.Join(dir, "no/a.prom"): "no such file",
	} {
		_, err := CheckFile(bad)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPortAloneMeansLoopback(t *testing.T) {
	for _, address := range []string{"0", ":0"} {
		l, err := Listen(address)
		require.NoError(t, err)
		assert.Regexp(t, `^127\.0\.0\.1:`, l.Addr())
		require.NoError(t, l.Close())
	}
	for _, address := range []string{"", "localhost", "65536", "127.0.0.1:", "http://127.0.0.1:80"} {
		_, err := Listen(address)
		assert.ErrorContains(t, err, fmt.Sprintf("%q is not a port", address))
	}
}
