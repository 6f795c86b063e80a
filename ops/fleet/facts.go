package fleet

// Facts are what a machine is made of, and what it runs. A value that isn't known is zero.
type Facts struct {
	Vendor string `json:"vendor"`
	Model  string `json:"model"`
	Serial string `json:"serial"`
	// CPUs counts logical processors, as nproc does.
	CPUs       int        `json:"cpus"`
	CPUSockets int        `json:"cpu_sockets"`
	CPUModel   string     `json:"cpu_model"`
	Memory     int64      `json:"memory_bytes"`
	Drives     []Drive    `json:"drives"`
	NICs       []NIC      `json:"nics"`
	Firmware   []Firmware `json:"firmware"`
	OS         string     `json:"os"`
	Kernel     string     `json:"kernel"`
}

// Drive is a drive as a list of parts has it. Unlike a Disk, it may be hidden behind a RAID card.
type Drive struct {
	Name   string `json:"name"`
	Model  string `json:"model"`
	Serial string `json:"serial"`
	Size   int64  `json:"size_bytes"`
}

// NIC is a port of a network card.
type NIC struct {
	MAC string `json:"mac"`
}

// FactsReading is what could be learned of one node's machine.
type FactsReading struct {
	Node string `json:"name"`
	Facts
	// Reason says why the BMC or the host gave nothing, or not all.
	Reason string `json:"reason"`
	// Failed is set if that is a fault, and not just a machine that is off or has no BMC.
	Failed bool `json:"-"`
}

// BIOSReading is one node's BIOS settings.
type BIOSReading struct {
	Node    string
	Product Product
	BIOS
	// Reason says why there are none. Failed is set if that is a fault, and not just a node without Redfish.
	Reason string
	Failed bool
}
