//go:build recordings

package redfish

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
)

// judged is what takes judgement about a recording, read from its JSON. Any other recording gets only the checks
// that follow from the JSON by rule.
var judged = map[string]struct {
	alerts  []string // a part of each
	log     string   // the end of the path of the hardware's log
	chassis string   // where the machine's sensors are, if not everywhere
	gap     string
	disks   int
}{
	"cray-ex425": {chassis: "/chassis/node0/", gap: "no drive"},
	"dell-r750-idrac9-7.10": {
		alerts: []string{"System health: The chassis is open while the power is off."}, log: "/sel", disks: 2,
	},
	"gigabyte-h262":           {log: "/managers/self/logservices/sel", disks: 1},
	"hpe-dl360-ilo5-3.11":     {log: "/iml", disks: 2},
	"hpe-dl360-ilo7":          {log: "/iml", gap: "RAID card HPE MR216i-o Gen11 has no volume"},
	"hpe-dl380a-ilo6":         {log: "/iml", gap: "behind RAID volumes"},
	"hpe-dl385-ilo5-2.72":     {alerts: []string{"Drive Box 2:Bay 5: failure predicted; serial S6C1NA0TA04209"}, log: "/iml", gap: "behind RAID volumes"},
	"intel-s2600bp":           {log: "/sel", gap: "no MAC"},
	"lenovo-sr670v2-xcc-2.83": {log: "/platformlog", disks: 4},
	"nvidia-dgx-h100":         {log: "/managers/bmc/logservices/sel", gap: "no drive"},
	"nvidia-gb200": {
		alerts: []string{"LeakDetector 1 ColdPlate", "Chassis HGX_CPU_0: The resource property CPU_0 Firmware", "Chassis HGX_CPU_1"},
		log:    "/system_0/logservices/sel", gap: "no MAC",
	},
	"openbmc-stock":  {log: "/system/logservices/eventlog", gap: "no MAC"},
	"supermicro-x10": {log: "/systems/1/logservices/log1", gap: "no drive"},
	"supermicro-x13": {log: "/systems/1/logservices/log1", disks: 8},
}

// A recorded machine is the first system of a recording.
type recorded struct {
	*recording
	name   string
	system value
	node   *inventory.Node
	bmc    bmc.Controller
}

func eachRecording(t *testing.T, check func(*testing.T, recorded)) {
	for _, file := range recordings(t) {
		name := strings.TrimSuffix(filepath.Base(file), ".json.gz")
		t.Run(name, func(t *testing.T) {
			r := serveRecording(t, file)
			first := r.doc(systemsPath).at("Members").items[0]
			node := &inventory.Node{
				BMC: &inventory.BMC{Address: r.address + first.at("@odata.id").text}, Firmware: inventory.UEFI,
				Timeouts: inventory.Timeouts{BMC: patience, Power: patience},
			}
			check(t, recorded{r, name, r.follow(first), node, testNetwork(t).Controller(node)})
		})
	}
}

func (m recorded) isDell() bool { return strings.HasPrefix(m.system.at("Manufacturer").text, "Dell") }

func TestRecordedPowerAndIdentity(t *testing.T) {
	eachRecording(t, func(t *testing.T, m recorded) {
		power, err := m.bmc.Power(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, strings.ToLower(m.system.at("PowerState").text), power)

		serial := strings.TrimSpace(m.system.at(map[bool]string{true: "SKU", false: "SerialNumber"}[m.isDell()]).text)
		id, err := m.bmc.Identity(t.Context())
		require.NoError(t, err)
		assert.Equal(t, fleet.Identity{UUID: m.system.at("UUID").text, Serial: serial}, id)
		product, err := m.bmc.Product(t.Context())
		require.NoError(t, err)
		assert.Equal(t, strings.TrimSpace(m.system.at("Model").text), product.Model)
	})
}

// gauges finds the machine's sensors by their paths, and not by following links as the driver does.
func (m recorded) gauges() (all []value) {
	for path := range m.raw {
		if !strings.Contains(path, cmp.Or(judged[m.name].chassis, "/chassis/")) {
			continue
		}
		switch doc := m.doc(path); {
		case strings.HasSuffix(filepath.Dir(path), "/sensors"):
			all = append(all, doc)
		case strings.HasSuffix(path, "/thermal"), strings.HasSuffix(path, "/power"):
			for _, list := range []string{"Temperatures", "Fans", "Voltages"} {
				all = append(all, doc.at(list).items...)
			}
		}
	}
	return all
}

func TestRecordedSensorsAndHealth(t *testing.T) {
	eachRecording(t, func(t *testing.T, m recorded) {
		sensors, err := m.bmc.Sensors(t.Context())
		require.NoError(t, err)
		names := map[string]bool{}
		for _, s := range sensors {
			assert.False(t, names[s.Name], "two are called %s", s.Name)
			names[s.Name] = true
		}
		for _, g := range m.gauges() {
			name, state := strings.TrimSpace(g.at("Name").text), cmp.Or(g.at("Status", "State").text, "Enabled")
			if name == "" || state != "Enabled" {
				continue
			}
			number := cmp.Or(g.at("Reading").number, g.at("ReadingCelsius").number, g.at("ReadingVolts").number)
			shown := func(s fleet.Sensor) bool {
				rated := g.at("Status", "Health").text != "OK" || s.Severity == fleet.SeverityOK
				return (s.Name == name || strings.HasPrefix(s.Name, name+" (")) && rated && (number == nil || s.Value != nil)
			}
			assert.True(t, slices.ContainsFunc(sensors, shown), "%s is not shown as recorded", name)
			if g.at("Thresholds").fields != nil && number != nil {
				assert.True(t, slices.ContainsFunc(sensors, func(s fleet.Sensor) bool { return shown(s) && *s.Value == *number }), name)
			}
		}

		alerts := new(fleet.Hardware).Next(fleet.Hardware{Sensors: sensors}).Alerts
		if m.system.at("Status", "Health").text == "Critical" {
			assert.NotEmpty(t, alerts)
		}
		if want, known := judged[m.name]; known {
			assert.Len(t, alerts, len(want.alerts))
			for _, part := range want.alerts {
				assert.Contains(t, strings.Join(alerts, "\n"), part)
			}
		}
	})
}

func TestRecordedEvents(t *testing.T) {
	eachRecording(t, func(t *testing.T, m recorded) {
		var events []fleet.BMCEvent
		read := func(limit int) []string {
			reads, _ := m.during("", func() {
				var err error
				events, err = m.bmc.Events(t.Context(), limit)
				require.NoError(t, err)
			})
			return reads
		}
		reads := read(0)
		want, known := judged[m.name]
		if known && want.log == "" {
			assert.Empty(t, events)
			return
		}
		i := slices.IndexFunc(reads, func(path string) bool { return strings.HasSuffix(path, want.log+"/entries") })
		require.GreaterOrEqual(t, i, 0, "the log was not read")
		entries := m.doc(reads[i]).at("Members").items
		require.Len(t, events, len(entries))
		for _, entry := range entries {
			e := events[slices.IndexFunc(events, func(e fleet.BMCEvent) bool { return e.ID == entry.at("Id").text })]
			assert.Equal(t, strings.Fields(entry.at("Message").text), strings.Fields(e.Message))
			assert.EqualValues(t, cmp.Or(strings.ToLower(entry.at("Severity").text), "unknown"), e.Severity)
			at, err := time.Parse(time.RFC3339, cmp.Or(entry.at("EventTimestamp").text, entry.at("Created").text))
			if err == nil && at.Year() >= firstYear {
				assert.True(t, at.Equal(e.Time), e.ID)
			}
		}
		all := events
		assert.Equal(t, reads[i:i+1], slices.Compact(read(3)), "a poll asks only for the log itself")
		assert.Len(t, events, min(3, len(all)))
		for i, e := range events {
			assert.Equal(t, all[len(all)-len(events)+i].ID, e.ID)
		}
	})
}

func TestRecordedDiscovery(t *testing.T) {
	eachRecording(t, func(t *testing.T, m recorded) {
		found, err := m.bmc.(bmc.Surveyor).Survey(t.Context())
		require.NoError(t, err)
		var macs, serials []string
		for _, card := range m.members(m.system.at("EthernetInterfaces")) {
			mac := strings.ToLower(card.at("MACAddress").text)
			if strings.Count(mac, ":") == 5 && mac != "00:00:00:00:00:00" && card.at("Links", "HostInterface").fields == nil {
				macs = append(macs, mac)
			}
		}
		slices.Sort(macs)
		assert.ElementsMatch(t, slices.Compact(macs), found.MACs)
		for _, card := range m.members(m.system.at("Storage")) {
			for _, l := range card.at("Drives").items {
				if drive := m.follow(l); drive.at("Status", "State").text == "Enabled" {
					serials = append(serials, strings.TrimSpace(drive.at("SerialNumber").text))
				}
			}
		}
		for _, disk := range found.Disks {
			assert.Contains(t, serials, disk.Serial)
		}
		if want, known := judged[m.name]; known {
			assert.Contains(t, found.Gap, want.gap)
			assert.Len(t, found.Disks, want.disks, found.Gap)
		}
	})
}

func TestRecordedResets(t *testing.T) {
	eachRecording(t, func(t *testing.T, m recorded) {
		reset := m.system.at("Actions", "#ComputerSystem.Reset")
		allowed := reset.at("ResetType@Redfish.AllowableValues").texts()
		for _, p := range m.doc(reset.at("@Redfish.ActionInfo").text).at("Parameters").items {
			allowed = append(allowed, p.at("AllowableValues").texts()...)
		}
		for _, c := range []struct {
			action bmc.Action
			from   string
			want   []string
		}{
			{bmc.On, "Off", []string{"On"}},
			{bmc.Off, "On", []string{"ForceOff"}},
			{bmc.Soft, "On", []string{"GracefulShutdown", "Off"}},
			{bmc.Cycle, "On", []string{"PowerCycle", "ForceRestart", "ForceOff On"}},
		} {
			_, writes := m.during(c.from, func() { assert.NoError(t, m.bmc.SetPower(t.Context(), c.action)) })
			var kinds []string
			for _, w := range writes {
				kinds = append(kinds, w.body.at("ResetType").text)
				assert.Equal(t, "POST "+pathKey(reset.at("target").text), w.method+" "+w.path)
			}
			assert.Contains(t, c.want, strings.Join(kinds, " "))
			if len(allowed) > 0 {
				assert.Subset(t, allowed, kinds)
			}
		}
	})
}

func TestRecordedBootOverridesAndLights(t *testing.T) {
	eachRecording(t, func(t *testing.T, m recorded) {
		boot := m.system.at("Boot")
		allowed := boot.at("BootSourceOverrideTarget@Redfish.AllowableValues").texts()
		for device, target := range map[bmc.Device]string{bmc.PXE: "Pxe", bmc.Disk: "Hdd", bmc.Setup: "BiosSetup"} {
			_, writes := m.during("", func() { require.NoError(t, m.bmc.SetBoot(t.Context(), device)) })
			require.Len(t, writes, 1)
			sent, mode := writes[0].body.at("Boot"), "UEFI"
			if boot.at("BootSourceOverrideMode").text == "" || m.isDell() {
				mode = ""
			}
			if mode == "" && slices.Contains(allowed, "Uefi"+target) {
				target = "Uefi" + target
			}
			assert.Equal(t, []string{"PATCH", target, "Once", mode}, []string{
				writes[0].method, sent.at("BootSourceOverrideTarget").text,
				sent.at("BootSourceOverrideEnabled").text, sent.at("BootSourceOverrideMode").text,
			})
			assert.Contains(t, m.doc(writes[0].path).fields, "Boot")
		}

		var err error
		_, writes := m.during("", func() { err = m.bmc.Identify(t.Context(), true) })
		if err != nil {
			assert.ErrorContains(t, err, "no identify light")
			assert.Empty(t, m.system.at("IndicatorLED").text)
			return
		}
		require.Len(t, writes, 1)
		for name := range writes[0].body.fields {
			assert.Contains(t, m.doc(writes[0].path).fields, name)
		}
	})
}
