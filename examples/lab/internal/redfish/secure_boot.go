package redfish

const (
	// faultSecureBoot is the firmware's, which describes it.
	faultSecureBoot = "secure-boot"
	faultNoHTTPBoot = "redfish-no-http-boot"
)

// addNetboot says how the machine can boot from the network. It needs the server's mu.
func (y *System) addNetboot(t tree, system object) {
	on := y.server.faults[faultSecureBoot]
	system["SecureBoot"] = t.add(y.Path()+"/SecureBoot", object{
		"SecureBootEnable": on, "SecureBootMode": "UserMode",
		"SecureBootCurrentBoot": map[bool]string{true: "Enabled", false: "Disabled"}[on],
	})
	if y.server.faults[faultNoHTTPBoot] {
		system["Boot"] = struct {
			override
			Allowed []string `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
		}{y.boot, []string{"None", "Pxe", "Cd", "Hdd", "BiosSetup"}}
	}
}
