package redfish

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Machine is a server that a BMC is built into. Its methods may call a System's, except Unplug.
type Machine interface {
	Powered() bool
	PowerOn()
	PowerOff()
	SoftOff()
}

// Hardware describes one system.
type Hardware struct {
	ID, UUID, Serial, MAC string
	CPUs                  int
	Memory                int64 // bytes
	Drives                []Drive
	Machine               Machine
}

// Drive is one of a system's disks.
type Drive struct {
	Serial, Model string
	Size          int64
	Rotational    bool
}

// System is a machine as its BMC shows it. The server's mu guards its fields.
type System struct {
	Hardware
	server *Server

	stats    Stats
	boot     override
	lit      bool
	ailing   map[string]bool // by fault
	version  int             // in its ETag
	refusals int             // of boot overrides, in a row
	log      []entry
	bios     bios
	drives   drives
}

type override struct {
	Target  string `json:"BootSourceOverrideTarget"`
	Enabled string `json:"BootSourceOverrideEnabled"`
	Mode    string `json:"BootSourceOverrideMode"`
}

var bootDevices = map[string]string{
	"Pxe": "pxe", "Hdd": "disk", "BiosSetup": "bios", "Cd": "cd", "UsbCd": "cd", "UefiHttp": "http",
}

// Plug gives the BMC a system.
func (s *Server) Plug(h Hardware) *System {
	y := &System{Hardware: h, server: s, ailing: map[string]bool{}, boot: override{"None", "Disabled", "UEFI"}}
	y.log = []entry{
		{time.Unix(0, 0), 1, "Event Logging Disabled", "The log was cleared.", "OK", "Assert"},
		{time.Now(), 2, "Power Unit", "Mains power was connected.", "OK", "Assert"},
		{time.Now(), 3, "System Event", "The BMC's clock was set.", "OK", "Assert"},
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.systems[h.ID] = y
	return y
}

// Unplug takes the system away; its machine is not called again. A BMC with none left starts afresh.
func (y *System) Unplug() {
	s := y.server
	s.turn.Lock()
	defer s.turn.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.systems, y.ID)
	if len(s.systems) == 0 {
		s.stats = Stats{}
		clear(s.faults)
		clear(s.sessions)
	}
}

// Path returns where the BMC shows the system.
func (y *System) Path() string { return systemsPath + "/" + y.ID }

// Stats returns the counts so far.
func (y *System) Stats() Stats {
	s := y.server
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := y.stats
	stats.Logins, stats.FailedLogins, stats.OpenSessions = s.stats.Logins, s.stats.FailedLogins, len(s.sessions)
	return stats
}

// Identifying reports whether the identify light is lit.
func (y *System) Identifying() bool {
	y.server.mu.Lock()
	defer y.server.mu.Unlock()
	return y.lit
}

// TakeBoot returns the boot override, which is "", "pxe", "cd", "disk" or "bios", and clears one that was for once.
func (y *System) TakeBoot() (device string, uefi bool) {
	y.server.mu.Lock()
	defer y.server.mu.Unlock()
	boot := y.boot
	switch boot.Enabled {
	case "Disabled":
		return "", false
	case "Once":
		y.boot.Enabled, y.version = "Disabled", y.version+1
	}
	return y.bootDevice(boot.Target), boot.Mode == "UEFI"
}

func (y *System) answer(r *http.Request, path string, body []byte) answer {
	if r.Method == http.MethodPost && path == y.Path()+resetPath {
		return y.reset(body)
	}
	if a, done := y.upkeep(r, path, body); done {
		return a
	}
	if a, done := y.answerMedia(r, path, body); done {
		return a
	}
	on := y.Machine.Powered()
	y.server.mu.Lock()
	defer y.server.mu.Unlock()
	documents := y.documents(on)
	switch {
	case documents[path] == nil:
		return refuse(http.StatusNotFound, "ResourceNotFound")
	case r.Method == http.MethodGet:
		header := map[string]string{"ETag": y.etag()}
		if y.server.faults[faultMediaPatch] && strings.HasPrefix(path, y.mediaPath()+"/") {
			header["Allow"] = "GET, PATCH"
		}
		return answer{status: http.StatusOK, document: view(documents, path, r.URL.Query()), header: header}
	case r.Method == http.MethodPatch:
		return y.patch(path, r.Header.Get("If-Match"), body)
	}
	return refuse(http.StatusMethodNotAllowed, "OperationNotAllowed")
}

func (y *System) etag() string { return fmt.Sprintf(`W/"%d"`, y.version) }

func resetTypes(few bool) []string {
	if few {
		return []string{"ForceOn", "ForceOff", "ForceRestart", "PushPowerButton"}
	}
	return []string{"On", "ForceOff", "GracefulShutdown", "ForceRestart", "PowerCycle"}
}

func (y *System) reset(body []byte) answer {
	s := y.server
	var given struct{ ResetType string }
	if json.Unmarshal(body, &given) != nil || !slices.Contains(resetTypes(s.has(faultResetTypes)), given.ResetType) {
		return refuse(http.StatusBadRequest, "ActionParameterValueNotInList")
	}
	count := func(counter *int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		*counter++
		y.version++
	}
	conflict := refuse(http.StatusConflict, "ResourceInUse")
	switch kind, on := given.ResetType, y.Machine.Powered(); {
	case !on && (kind == "On" || kind == "ForceOn" || kind == "PushPowerButton"):
		count(&y.stats.PowerOns)
		y.Machine.PowerOn()
	case !on || kind == "On" || kind == "ForceOn":
		return conflict
	case kind == "ForceOff":
		count(&y.stats.PowerOffs)
		y.Machine.PowerOff()
	case kind == "ForceRestart" || kind == "PowerCycle":
		count(&y.stats.Cycles)
		y.Machine.PowerOff()
		y.Machine.PowerOn()
	case !s.has(faultIgnoreSoftOff):
		count(&y.stats.PowerOffs)
		y.Machine.SoftOff()
	}
	switch {
	case s.has(faultLostReply):
		return hangUp
	case s.has(faultConflict):
		return conflict
	}
	return answer{status: http.StatusNoContent}
}

// patch needs the server's mu.
func (y *System) patch(path, etag string, body []byte) answer {
	faults, wanted := y.server.faults, y.etag()
	switch {
	case faults[faultNoETag]:
		wanted = ""
	case faults[faultStrongETag]:
		wanted = strings.TrimPrefix(wanted, "W/")
	}
	var given struct {
		Boot                    *override
		LocationIndicatorActive *bool
		IndicatorLED            string
	}
	bootPath := y.Path()
	if faults[faultBootSettings] {
		bootPath += settingsPath
	}
	switch {
	case etag == "" && path == y.Path()+biosSettingsPath: // sushy sends none there
		return y.patchBIOS(body)
	case etag == "" && wanted != "":
		return refuse(http.StatusPreconditionRequired, "PreconditionRequired")
	case etag != wanted:
		return refuse(http.StatusPreconditionFailed, "PreconditionFailed")
	case path == y.Path()+biosSettingsPath:
		return y.patchBIOS(body)
	case json.Unmarshal(body, &given) != nil:
		return refuse(http.StatusBadRequest, "MalformedJSON")
	case given.Boot != nil && path == bootPath:
		return y.setBoot(*given.Boot)
	case given.LocationIndicatorActive != nil && path == y.Path() && !faults[faultOld]:
		y.lit = *given.LocationIndicatorActive
	case (given.IndicatorLED == "Blinking" || given.IndicatorLED == "Off") &&
		path == y.chassisPath() && faults[faultOld]:
		y.lit = given.IndicatorLED != "Off"
	default:
		return refuse(http.StatusBadRequest, "PropertyNotWritable")
	}
	y.version++
	return answer{status: http.StatusNoContent}
}

func (y *System) setBoot(given override) answer {
	switch faults := y.server.faults; {
	case bootDevices[given.Target] == "" && given.Target != "None":
		return refuse(http.StatusBadRequest, "PropertyValueNotInList")
	case faults[faultFixedMode] && given.Mode != "":
		return refuse(http.StatusBadRequest, "PropertyNotWritable")
	case faults[faultPOST] && y.refusals < 2:
		y.refusals++
		return refuse(http.StatusBadRequest, "UnableToModifyDuringSystemPOST")
	case faults[faultBootResend] && (given.Enabled == "" || given.Mode == ""):
		y.boot.Enabled = "Disabled"
	default:
		y.boot = override{given.Target, cmp.Or(given.Enabled, y.boot.Enabled), cmp.Or(given.Mode, y.boot.Mode)}
	}
	y.refusals, y.version = 0, y.version+1
	return answer{status: http.StatusNoContent}
}
