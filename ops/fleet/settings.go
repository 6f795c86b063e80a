package fleet

// BIOS is a machine's BIOS settings. Values are text: a number in decimal, and true or false for a switch.
// Attributes that hold passwords are left out.
type BIOS struct {
	Attributes map[string]string
	// Pending are the values that the next boot will set, where they differ from the present ones.
	Pending map[string]string
	// Busy names the job for which the BMC takes no further change, if there is one.
	Busy string
}

// Firmware is the version that one component runs.
type Firmware struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Settings is what a BMC said of the things that the inventory's hardware key asks for.
// A problem is lasting if the BMC has no such thing.
type Settings struct {
	BIOS                         BIOS
	Firmware                     []Firmware
	BIOSProblem, FirmwareProblem *Problem
}
