package redfish

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const (
	biosPath         = "/Bios"
	biosSettingsPath = biosPath + "/Settings"
	registriesPath   = rootPath + "/Registries"
	registryName     = "BiosAttributeRegistryLab.v1_0_0"
	hexSuffix        = "_00A1"

	faultBIOSApplyTime   = "redfish-bios-apply-time"
	faultBIOSDropped     = "redfish-bios-dropped"
	faultBIOSJobPending  = "redfish-bios-job-pending"
	faultBIOSJobs        = "redfish-bios-jobs"
	faultBIOSNoReboot    = "redfish-bios-no-reboot"
	faultBIOSNoRegistry  = "redfish-bios-no-registry"
	faultBIOSNone        = "redfish-bios-none"
	faultBIOSPendingAll  = "redfish-bios-pending-all"
	faultBIOSPendingNone = "redfish-bios-pending-none"
	faultBIOSSuffixes    = "redfish-bios-suffixes"
	faultStandbyFirmware = "redfish-standby-firmware"
)

// A setting describes one BIOS attribute. Its values are kept as text.
type setting struct {
	kind, first string
	readOnly    bool
	// needs is an attribute that must be Enabled for this one to be there.
	needs string
}

var settings = map[string]setting{
	"LogicalProc":         {kind: "Enumeration", first: "Enabled"},
	"ProcVirtualization":  {kind: "Enumeration", first: "Disabled"},
	"SriovGlobalEnable":   {kind: "Enumeration", first: "Disabled", needs: "ProcVirtualization"},
	"AcPwrRcvryUserDelay": {kind: "Integer", first: "60"},
	"QuietBoot":           {kind: "Boolean", first: "true"},
	"AssetTag":            {kind: "String"},
	"SystemModelName":     {kind: "String", first: "Lab node", readOnly: true},
	// Both are shown to any reader, as careless BMCs do.
	"SetupPassword":   {kind: "Password", first: "lab-setup-password"},
	"IscsiChapSecret": {kind: "String", first: "lab-chap-secret"},
}

const leastDelay, mostDelay, longestText = 60, 600, 63

func (s setting) json(text string) json.RawMessage {
	if s.kind == "Integer" || s.kind == "Boolean" {
		return json.RawMessage(text)
	}
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

func (s setting) allows(text string) bool {
	switch s.kind {
	case "Enumeration":
		return text == "Enabled" || text == "Disabled"
	case "Boolean":
		return text == "true" || text == "false"
	case "Integer":
		n, err := strconv.Atoi(text)
		return err == nil && strconv.Itoa(n) == text && n >= leastDelay && n <= mostDelay
	}
	return len(text) <= longestText
}

// bios is a system's settings. The server's mu guards it.
type bios struct {
	changed, pending map[string]string
	// scheduled is set once the next boot is to apply what is pending.
	scheduled bool
	jobs      int // those that have ended
}

func (b *bios) value(name string) (text string, present bool) {
	s, present := settings[name]
	if s.needs != "" {
		needed, _ := b.value(s.needs)
		present = needed == "Enabled"
	}
	if text, ok := b.changed[name]; ok && present {
		return text, true
	}
	return s.first, present
}

func (b *bios) stage(changes map[string]string, schedule bool) {
	if b.pending == nil {
		b.changed, b.pending = map[string]string{}, map[string]string{}
	}
	maps.Copy(b.pending, changes)
	b.scheduled = b.scheduled || schedule
}

// BIOS returns the present value of an attribute, or "" if it isn't there.
func (y *System) BIOS(name string) string {
	y.server.mu.Lock()
	defer y.server.mu.Unlock()
	if text, present := y.bios.value(name); present {
		return text
	}
	return ""
}

// StageBIOS has the next boot set an attribute.
func (y *System) StageBIOS(name, text string) error {
	y.server.mu.Lock()
	defer y.server.mu.Unlock()
	if _, present := y.bios.value(name); !present || settings[name].readOnly || !settings[name].allows(text) {
		return fmt.Errorf("the BIOS of %s can't have %s set to %q", y.ID, name, text)
	}
	y.bios.stage(map[string]string{name: text}, true)
	y.version++
	return nil
}

// SelfTest applies the pending settings, as the machine's firmware does when it starts.
func (y *System) SelfTest() {
	y.server.mu.Lock()
	defer y.server.mu.Unlock()
	if !y.bios.scheduled {
		return
	}
	if !y.server.faults[faultBIOSDropped] {
		maps.Copy(y.bios.changed, y.bios.pending)
	}
	clear(y.bios.pending)
	y.bios.scheduled, y.bios.jobs, y.version = false, y.bios.jobs+1, y.version+1
}

// suffix ends every attribute's name. It needs mu.
func (s *Server) suffix() string {
	if s.faults[faultBIOSSuffixes] {
		return hexSuffix
	}
	return ""
}

func (y *System) hasJob() bool {
	return y.server.faults[faultBIOSJobPending] || y.server.faults[faultBIOSJobs] && y.bios.scheduled
}

// addBIOS adds the documents of the settings. It needs the server's mu.
func (y *System) addBIOS(t tree, system object) {
	faults, suffix := y.server.faults, y.server.suffix()
	system["BiosVersion"] = biosVersion
	if faults[faultBIOSNone] {
		return
	}
	now, next := object{}, object{}
	for name, s := range settings {
		if text, present := y.bios.value(name); present {
			now[name+suffix] = s.json(text)
		}
	}
	if faults[faultBIOSPendingAll] {
		next = maps.Clone(now)
	}
	for name, text := range y.bios.pending {
		next[name+suffix] = settings[name].json(text)
	}
	document := func(name string, attributes object) object {
		return object{
			"@odata.type": "#Bios.v1_1_0.Bios", "Name": name, "AttributeRegistry": registryName,
			"Attributes": attributes,
		}
	}
	current, pending := document("BIOS settings", now), document("Pending BIOS settings", next)
	if faults[faultBIOSPendingNone] {
		delete(pending, "Attributes")
	}
	if faults[faultBIOSJobs] || faults[faultBIOSJobPending] {
		pending["Oem"] = object{"Dell": object{"Jobs": y.addJobs(t)}}
	}
	where := object{
		"@odata.type": "#Settings.v1_3_0.Settings", "SettingsObject": t.add(y.Path()+biosSettingsPath, pending),
	}
	if faults[faultBIOSApplyTime] {
		where["SupportedApplyTimes"] = []string{"OnReset", "AtMaintenanceWindowStart"}
	}
	current["@Redfish.Settings"] = where
	system["Bios"] = t.add(y.Path()+biosPath, current)
}

func (y *System) addJobs(t tree) object {
	at, members := managersPath+"/"+y.ID+"/Oem/Dell/Jobs", []object{}
	add := func(kind, state string) {
		members = append(members,
			t.add(fmt.Sprintf("%s/JID_%03d", at, len(members)+1), object{"JobType": kind, "JobState": state}))
	}
	add("RAIDConfiguration", "Scheduled")
	for range y.bios.jobs {
		add("BIOSConfiguration", "Completed")
	}
	if y.hasJob() {
		add("BIOSConfiguration", "Scheduled")
	}
	return t.add(at, object{"Members": members})
}

// patchBIOS takes a whole batch or none of it. It needs the server's mu.
func (y *System) patchBIOS(body []byte) answer {
	faults := y.server.faults
	var given struct {
		Attributes map[string]json.RawMessage
		When       *struct{ ApplyTime string } `json:"@Redfish.SettingsApplyTime"`
	}
	switch {
	case json.Unmarshal(body, &given) != nil || given.Attributes == nil:
		return refuse(http.StatusBadRequest, "MalformedJSON")
	case given.When != nil && !faults[faultBIOSApplyTime]:
		return refuse(http.StatusBadRequest, "PropertyUnknown")
	case y.hasJob():
		return refuse(http.StatusBadRequest, "PendingConfigurationAlreadyCommitted")
	}
	changes := map[string]string{}
	for shown, raw := range given.Attributes {
		name, suffixed := strings.CutSuffix(shown, y.server.suffix())
		s, text := settings[name], string(raw)
		quoted := json.Unmarshal(raw, &text) == nil
		switch _, present := y.bios.value(name); {
		case !present || !suffixed:
			return refuse(http.StatusBadRequest, "PropertyUnknown")
		case s.readOnly:
			return refuse(http.StatusBadRequest, "PropertyNotWritable")
		case quoted == (s.kind == "Integer" || s.kind == "Boolean"):
			return refuse(http.StatusBadRequest, "PropertyValueTypeError")
		case !s.allows(text):
			return refuse(http.StatusBadRequest, "PropertyValueNotInList")
		}
		changes[name] = text
	}
	y.bios.stage(changes, !faults[faultBIOSApplyTime] || given.When != nil && given.When.ApplyTime == "OnReset")
	y.version++
	if faults[faultBIOSNoReboot] {
		return answer{status: http.StatusOK, message: "Success"} // iLO says so under "error"
	}
	return answer{status: http.StatusNoContent}
}

// addRegistry needs mu.
func (s *Server) addRegistry(t tree) {
	if s.faults[faultBIOSNoRegistry] {
		t.add(registriesPath, object{"Name": "Registries", "Members": []object{}})
		return
	}
	var entries []object
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		a := settings[name]
		entry := object{
			"AttributeName": name + s.suffix(), "DisplayName": name, "Type": a.kind, "ReadOnly": a.readOnly,
			"ResetRequired": !s.faults[faultBIOSNoReboot],
		}
		switch a.kind {
		case "Enumeration":
			entry["Value"] = []object{{"ValueName": "Enabled"}, {"ValueName": "Disabled"}}
		case "Integer":
			entry["LowerBound"], entry["UpperBound"] = leastDelay, mostDelay
		case "String":
			entry["MinLength"], entry["MaxLength"] = 0, longestText
		}
		entries = append(entries, entry)
	}
	at := registriesPath + "/" + registryName
	t.add(at+"/en", object{
		"@odata.type": "#AttributeRegistry.v1_3_0.AttributeRegistry", "Name": "BIOS attributes", "Language": "en",
		"OwningEntity": "rackhand", "RegistryVersion": "1.0.0", "RegistryEntries": object{"Attributes": entries},
	})
	t[at+"/en"]["Id"] = registryName
	t.add(registriesPath, object{"Name": "Registries", "Members": []object{t.add(at, object{
		"@odata.type": "#MessageRegistryFile.v1_1_0.MessageRegistryFile", "Name": "BIOS attributes",
		"Registry": "BiosAttributeRegistryLab.1.0", "Languages": []string{"en"},
		"Location": []object{{"Language": "en", "Uri": at + "/en"}},
	})}})
}
