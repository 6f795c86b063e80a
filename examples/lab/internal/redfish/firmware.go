package redfish

import (
	"net/http"
	"strings"
)

const (
	updatePath = rootPath + "/UpdateService"

	biosVersion, bmcVersion = "1.13.2", "1.00"
)

// addFirmware needs mu.
func (s *Server) addFirmware(t tree) {
	at, members := updatePath+"/FirmwareInventory", []object{}
	add := func(id, name, version, state string) {
		members = append(members, t.add(at+"/"+id, object{
			"@odata.type": "#SoftwareInventory.v1_2_0.SoftwareInventory", "Name": name, "Version": version,
			"Status": object{"State": state},
		}))
	}
	if s.faults[faultStandbyFirmware] {
		add("Previous-1-21.0__NIC.1", "Lab NIC", "21.0", "Enabled")
		add("Current-1-22.5__NIC.1", "Lab NIC", "22.5", "Enabled")
		add("BMC-Primary-Pending", "Lab BMC", "1.10", "Disabled")
		add("BMC-Backup", "Lab BMC", "0.90", "StandbySpare")
		add("Golden_BIOS", "BIOS Golden", "1.0.0", "Enabled")
		add("Staging_BIOS", "BIOS Staging", "1.14.0", "Enabled")
	}
	add("BIOS", "BIOS", biosVersion, "Enabled")
	add("BMC", "BMC", bmcVersion, "Enabled")
	add("Installed-1-22.5__NIC.1", "Lab NIC", "22.5", "Enabled")
	t.add(updatePath, object{
		"@odata.type": "#UpdateService.v1_5_0.UpdateService", "Name": "Updates",
		"FirmwareInventory": t.add(at, object{"Name": "Firmware", "Members": members}),
	})
}

func isCatalogue(path string) bool {
	return strings.HasPrefix(path, updatePath) || strings.HasPrefix(path, registriesPath)
}

// catalogue answers for the firmware inventory and the registries, which all of a BMC's systems share.
func (s *Server) catalogue(r *http.Request, path string) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := tree{}
	s.addFirmware(t)
	s.addRegistry(t)
	switch {
	case t[path] == nil:
		return refuse(http.StatusNotFound, "ResourceNotFound")
	case r.Method != http.MethodGet:
		return refuse(http.StatusMethodNotAllowed, "OperationNotAllowed")
	}
	return answer{status: http.StatusOK, document: view(t, path, r.URL.Query())}
}
