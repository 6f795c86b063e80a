//go:build recordings

package redfish

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// attributesAt gives each value as text, and leaves out those that are null.
func (m recorded) attributesAt(t *testing.T, at value) map[string]string {
	var doc struct{ Attributes map[string]any }
	if raw := m.raw[pathKey(at.at("@odata.id").text)]; raw != nil {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&doc))
	}
	texts := map[string]string{}
	for name, v := range doc.Attributes {
		if described, ok := v.(map[string]any); ok {
			v = described["current_value"]
		}
		if v != nil {
			texts[name] = fleet.Clean(fmt.Sprint(v))
		}
	}
	return texts
}

// registryPath finds the BIOS's registry by what it holds, and not by links as the driver does.
func (m recorded) registryPath() string {
	for _, path := range slices.Sorted(maps.Keys(m.raw)) {
		if strings.Contains(path, "bios") && bytes.Contains(m.raw[path], []byte(`"RegistryEntries"`)) {
			return path
		}
	}
	return ""
}

func TestRecordedBIOSSettings(t *testing.T) {
	secret := regexp.MustCompile(`(?i)(secret|password|passwordsalt)(_\w{4})?$`)
	eachRecording(t, func(t *testing.T, m recorded) {
		c, want := m.bmc.(bmc.BIOSManager), m.attributesAt(t, m.system.at("Bios"))
		var got fleet.BIOS
		var err error
		reads, _ := m.during("", func() {
			for range 2 {
				got, err = c.BIOS(t.Context())
			}
		})
		if len(want) == 0 {
			requireFault(t, err, fault.Permanent, "has no BIOS settings")
			return
		}
		require.NoError(t, err)
		shown := m.follow(m.system.at("Bios")).at("Attributes")
		maps.DeleteFunc(want, func(name, text string) bool {
			return secret.MatchString(name) && shown.at(name).number == nil && !strings.HasSuffix(text, "abled")
		})
		for _, entry := range m.doc(m.registryPath()).at("RegistryEntries", "Attributes").items {
			if entry.at("Type").text == "Password" {
				delete(want, entry.at("AttributeName").text)
			}
		}
		assert.Equal(t, want, got.Attributes)

		pending := m.attributesAt(t, m.follow(m.system.at("Bios")).at("@Redfish.Settings", "SettingsObject"))
		maps.DeleteFunc(pending, func(name, text string) bool { return want[name] == text || secret.MatchString(name) })
		assert.Equal(t, pending, got.Pending)
		if _, known := judged[m.name]; known {
			assert.Empty(t, got.Busy)
		}
		if path := m.registryPath(); path != "" {
			assert.Len(t, slices.DeleteFunc(reads, func(read string) bool { return read != path }), 1, "reads of the registry")
		}
	})
}

// changesToTry picks one change for each JSON type: by the registry if there is one, and else by the present value.
func (m recorded) changesToTry(now map[string]string) map[string]string {
	shown, entries := m.follow(m.system.at("Bios")).at("Attributes"), map[string]json.RawMessage{}
	var registry struct {
		RegistryEntries struct{ Attributes []json.RawMessage }
	}
	_ = json.Unmarshal(m.raw[m.registryPath()], &registry) // there may be none
	for _, raw := range registry.RegistryEntries.Attributes {
		var entry struct{ AttributeName string }
		_ = json.Unmarshal(raw, &entry) // it was read as JSON
		entries[entry.AttributeName] = raw
	}
	changes, taken := map[string]string{}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		var entry struct {
			ReadOnly, Immutable, WriteOnly bool
			UpperBound                     json.Number
			Value                          []struct{ ValueName string }
		}
		_ = json.Unmarshal(entries[name], &entry) // there may be none
		kind, to := "text", map[string]string{"Enabled": "Disabled", "Disabled": "Enabled"}[now[name]]
		switch v := shown.at(name); {
		case v.number != nil:
			kind, to = "number", cmp.Or(entry.UpperBound.String(), "1")
		case v.text == "":
			kind, to = "switch", map[string]string{"true": "false", "false": "true"}[now[name]]
		}
		if len(entry.Value) > 0 {
			to = entry.Value[0].ValueName
		}
		if !taken[kind] && to != "" && to != now[name] && !entry.ReadOnly && !entry.Immutable && !entry.WriteOnly {
			changes[name], taken[kind] = to, true
		}
	}
	return changes
}

func TestRecordedBIOSWrites(t *testing.T) {
	eachRecording(t, func(t *testing.T, m recorded) {
		c, bios := m.bmc.(bmc.BIOSManager), m.follow(m.system.at("Bios"))
		now, err := c.BIOS(t.Context())
		if err != nil {
			return // TestRecordedBIOSSettings judges that
		}
		first := slices.Min(slices.Collect(maps.Keys(now.Attributes)))
		_, err = c.CheckBIOS(t.Context(), map[string]string{first + "x": "1"})
		requireFault(t, err, fault.Permanent, "unknown to this machine", "did you mean")
		if bios.at("Attributes", first).fields != nil {
			requireFault(t, c.StageBIOS(t.Context(), map[string]string{first: "x"}), fault.Permanent, "can't be set over Redfish")
			return
		}

		if now.Attributes["RestoreDefaults"] == "No" {
			requireFault(t, c.StageBIOS(t.Context(), map[string]string{"RestoreDefaults": "Yes"}), fault.Permanent, "read back")
		}

		changes := m.changesToTry(now.Attributes)
		require.NotEmpty(t, changes)
		_, writes := m.during("", func() { require.NoError(t, c.StageBIOS(t.Context(), changes)) })
		require.Len(t, writes, 1)
		sent, settings := writes[0], bios.at("@Redfish.Settings")
		assert.Equal(t, http.MethodPatch, sent.method)
		assert.Equal(t,
			pathKey(cmp.Or(settings.at("SettingsObject", "@odata.id").text, m.system.at("Bios", "@odata.id").text)), sent.path)
		if slices.Contains(settings.at("SupportedApplyTimes").texts(), "OnReset") {
			assert.Equal(t, "OnReset", sent.body.at("@Redfish.SettingsApplyTime", "ApplyTime").text)
		} else {
			assert.Len(t, sent.body.fields, 1)
		}
		assert.Len(t, sent.body.at("Attributes").fields, len(changes))
		for name, text := range changes {
			was, is := bios.at("Attributes", name), sent.body.at("Attributes", name)
			assert.Equal(t, was.number != nil, is.number != nil, name)
			assert.Equal(t, map[bool]string{true: text}[was.text != ""], is.text, name)
		}
	})
}

func TestRecordedFirmware(t *testing.T) {
	standby := regexp.MustCompile(`(?i)previous|backup|golden|staging|pending|redundant|recovery|node1\.`)
	eachRecording(t, func(t *testing.T, m recorded) {
		found, err := m.bmc.(bmc.FirmwareLister).Firmware(t.Context())
		require.NoError(t, err)
		byName, versions := map[string][]string{}, []string{}
		for _, f := range found {
			byName[f.Name], versions = append(byName[f.Name], f.Version), append(versions, f.Version)
		}
		own := map[string]string{"BIOS": m.system.at("BiosVersion").text}
		if managers := m.system.at("Links", "ManagedBy").items; len(managers) > 0 {
			own["BMC"] = m.follow(managers[0]).at("FirmwareVersion").text
		}
		var running []string
		for _, image := range m.members(m.follow(m.doc(rootPath).at("UpdateService")).at("FirmwareInventory")) {
			name, version := image.at("Name").text, strings.TrimSpace(image.at("Version").text)
			switch {
			case standby.MatchString(image.at("Id").text + name), !strings.ContainsAny(version, "0123456789"):
			case name == "BIOS" || name == "BMC":
				own[name] = cmp.Or(own[name], version)
			default:
				running = append(running, version)
			}
		}
		for name, version := range own {
			if version != "" {
				assert.Equal(t, []string{version}, byName[name], name)
				running = append(running, version)
			}
		}
		assert.Subset(t, versions, running)
		versions = slices.DeleteFunc(versions, func(v string) bool { return !strings.ContainsAny(v, "0123456789") })
		assert.Subset(t, running, versions)
	})
}

func TestRecordedParts(t *testing.T) {
	eachRecording(t, func(t *testing.T, m recorded) {
		f, err := m.bmc.(bmc.PartLister).Parts(t.Context())
		require.NoError(t, err)
		amount := func(v value) float64 { return *cmp.Or(v.number, new(0.0)) }
		var sockets, threads int
		for _, p := range m.members(m.system.at("Processors")) {
			if p.at("ProcessorType").text == "CPU" && p.at("Status", "State").text != "Absent" {
				sockets, threads = sockets+1, threads+int(amount(p.at("TotalThreads")))
			}
		}
		assert.Equal(t, []int{sockets, threads}, []int{f.CPUSockets, f.CPUs})
		assert.EqualValues(t, amount(m.system.at("MemorySummary", "TotalSystemMemoryGiB")), f.Memory>>30)
		if model := m.system.at("Model").text; model != "" {
			assert.Equal(t, []string{m.system.at("Manufacturer").text, strings.TrimSpace(model)}, []string{f.Vendor, f.Model})
		}

		var want, got []string
		add := func(d value) {
			if size := amount(d.at("CapacityBytes")); size > 0 && !strings.Contains(d.at("Model").text, "Virtual") {
				want = append(want, fmt.Sprint(strings.TrimSpace(d.at("SerialNumber").text), " ", int64(size)))
			}
		}
		for _, card := range m.members(m.system.at("Storage")) {
			for _, l := range card.at("Drives").items {
				add(m.follow(l))
			}
		}
		if want == nil {
			for _, card := range m.members(m.system.at("SimpleStorage")) {
				for _, d := range card.at("Devices").items {
					add(d)
				}
			}
		}
		for _, d := range f.Drives {
			got = append(got, fmt.Sprint(d.Serial, " ", d.Size))
		}
		assert.ElementsMatch(t, want, got)

		surveyed, err := m.bmc.(bmc.Surveyor).Survey(t.Context()) // TestRecordedDiscovery judges its MACs
		require.NoError(t, err)
		assert.Len(t, f.NICs, len(surveyed.MACs))
		for _, card := range f.NICs {
			assert.Contains(t, surveyed.MACs, card.MAC)
		}
	})
}
