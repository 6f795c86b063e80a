package redfish

import (
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
)

const (
	id           = "@odata.id"
	resetPath    = "/Actions/ComputerSystem.Reset"
	settingsPath = "/Pending"
	// pageSize is small, so that every client has to turn pages.
	pageSize = 2
)

// object is a JSON object.
type object map[string]any

func link(path string) object { return object{id: path} }

func (s *Server) root() object {
	root := object{
		"Id": "RootService", "Name": "Root service",
		id: rootPath, "RedfishVersion": "1.15.0", "Systems": link(systemsPath),
		"Chassis": link(chassisPath), "Managers": link(managersPath), "AccountService": link(accountServicePath),
		"Links": object{"Sessions": link(sessionsPath)},
	}
	root["Registries"], root["UpdateService"] = link(registriesPath), link(updatePath)
	if !s.has(faultOld) {
		root["ProtocolFeaturesSupported"] = object{"ExpandQuery": object{"NoLinks": true}}
	}
	s.identify(root)
	return root
}

// list is the collection of systems, chassis or managers. Each system has one of each, with its own ID.
func (s *Server) list(at string, systems map[string]*System) object {
	members := []object{}
	if at == systemsPath && s.has(faultTwoSystems) {
		members = append(members, link(systemsPath+"/Accelerator"))
	}
	for _, name := range slices.Sorted(maps.Keys(systems)) {
		members = append(members, link(at+"/"+name))
	}
	return object{id: at, "Name": path.Base(at), "Members": members, "Members@odata.count": len(members)}
}

// tree holds documents by path.
type tree map[string]object

// add returns a link to the document.
func (t tree) add(at string, document object) object {
	document[id], document["Id"] = at, path.Base(at)
	t[at] = document
	return link(at)
}

// collect adds a collection, whose members are numbered from 1.
func (t tree) collect(at string, documents ...object) object {
	members := []object{}
	for i, document := range documents {
		members = append(members, t.add(fmt.Sprintf("%s/%d", at, i+1), document))
	}
	return t.add(at, object{"Members": members})
}

// view is a document as a query asks for it.
func view(t tree, at string, query url.Values) object {
	document := t[at]
	members, ok := document["Members"].([]object)
	if !ok {
		return document
	}
	skip, _ := strconv.Atoi(query.Get("$skip")) // none means 0
	skip = min(max(skip, 0), len(members))
	page := members[skip:min(skip+pageSize, len(members))]
	document["Members"], document["Members@odata.count"] = page, len(members)
	if skip+pageSize < len(members) {
		query.Set("$skip", strconv.Itoa(skip+pageSize))
		document["Members@odata.nextLink"] = at + "?" + query.Encode()
	}
	if query.Has("$expand") {
		for i, member := range page {
			page[i] = t[fmt.Sprint(member[id])]
		}
	}
	return document
}

func (y *System) chassisPath() string { return chassisPath + "/" + y.ID }

// documents returns all that the BMC shows of the system. It needs the server's mu.
func (y *System) documents(on bool) tree {
	t, at, faults := tree{}, y.Path(), y.server.faults
	reset := object{"target": at + resetPath, "ResetType@Redfish.AllowableValues": resetTypes(false)}
	if faults[faultResetTypes] {
		info := t.add(at+"/ResetActionInfo", object{
			"Parameters": []object{{"Name": "ResetType", "AllowableValues": resetTypes(true)}},
		})
		reset = object{"target": at + resetPath, "@Redfish.ActionInfo": info[id]}
	}
	box, manager, managerPath := y.chassis(t, on), object{"ManagerType": "BMC"}, managersPath+"/"+y.ID
	system := object{
		"@odata.type": "#ComputerSystem.v1_13_0.ComputerSystem", "Name": y.ID,
		"Manufacturer": "rackhand", "Model": "Lab node", "SerialNumber": y.Serial, "UUID": y.UUID,
		"PowerState": map[bool]string{true: "On", false: "Off"}[on], "Boot": y.boot,
		"Actions": object{"#ComputerSystem.Reset": reset},
		"Links": object{
			"Chassis": []object{t.add(y.chassisPath(), box)}, "ManagedBy": []object{t.add(managerPath, manager)},
		},
		"Storage": y.storage(t),
		"EthernetInterfaces": t.collect(at+"/EthernetInterfaces",
			object{
				"MACAddress": "02:00:00:00:00:01", "LinkStatus": "LinkUp",
				"Links": object{"HostInterface": link(managerPath + "/HostInterfaces/1")},
			},
			object{"MACAddress": y.MAC, "LinkStatus": "LinkUp"}),
	}
	if faults[faultBootSettings] {
		system["@Redfish.Settings"] = object{"SettingsObject": t.add(at+settingsPath, object{"Boot": y.boot})}
	}
	if faults[faultOld] {
		box["IndicatorLED"] = map[bool]string{true: "Blinking", false: "Off"}[y.lit]
		manager["LogServices"] = y.logs(t, managerPath)
	} else {
		system["LocationIndicatorActive"], system["LogServices"] = y.lit, y.logs(t, at)
	}
	manager["FirmwareVersion"] = bmcVersion
	system["ProcessorSummary"] = object{"Count": 1, "LogicalProcessorCount": y.CPUs, "Model": "Simulated CPU"}
	system["MemorySummary"] = object{"TotalSystemMemoryGiB": y.Memory >> 30}
	manager["Actions"] = object{"#Manager.Reset": object{
		"target": managerPath + managerResetPath, "ResetType@Redfish.AllowableValues": []string{"GracefulRestart"},
	}}
	y.addBIOS(t, system)
	y.addNetboot(t, system)
	y.addMedia(t, system, manager)
	t.add(at, system)
	return t
}

func (y *System) storage(t tree) object {
	at := y.Path() + "/Storage"
	var drives, volumes []object
	for i, d := range y.Drives {
		drives = append(drives, t.add(fmt.Sprintf("%s/1/Drives/%d", at, i), object{
			"Name": fmt.Sprint("Bay ", i), "SerialNumber": d.Serial, "Model": d.Model, "CapacityBytes": d.Size,
			"MediaType": map[bool]string{true: "HDD", false: "SSD"}[d.Rotational],
		}))
	}
	drives = append(drives,
		t.add(at+"/1/Drives/spare", object{"Name": "Empty bay", "Status": object{"State": "Absent"}}))
	if y.server.faults[faultRAID] {
		volumes = append(volumes, object{"RAIDType": "RAID1"})
	}
	return t.collect(at, object{"Drives": drives, "Volumes": t.collect(at+"/1/Volumes", volumes...)})
}
