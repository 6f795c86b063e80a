package fleet

import "time"

// Power is a machine's power state.
type Power string

// The power states.
const (
	PowerUnknown Power = "unknown"
	PowerOn      Power = "on"
	PowerOff     Power = "off"
)

// Problem is something wrong, in one line.
type Problem struct {
	Reason string `json:"reason"`
	// Lasting marks a permanent problem, which needs a person. The others are transient.
	Lasting bool `json:"lasting,omitempty"`
}

// Probe is the result of asking one service. The zero value means that it was not asked.
type Probe struct {
	OK      bool
	Problem *Problem
}

// Identity tells one machine from another. A value that is missing or junk is empty.
type Identity struct {
	UUID   string `json:"uuid,omitempty"` // lower case, with dashes
	Serial string `json:"serial,omitempty"`
}

// Host is what a running system says of itself.
type Host struct {
	Identity Identity
	BootID   string
	Kernel   string // as uname -r gives it
	CPUs     int
	Memory   int64  // bytes
	Mark     string // the ID of the store that manages it, if any
	// MarkedAs is the node that the mark names. It is empty in a mark of the first release.
	MarkedAs string
	// SameKey says that a host at a new address has the host key that is known for the recorded one.
	SameKey bool
	// Degraded says in words which of its software RAID arrays lack a disk.
	Degraded string
}

// Check is the result of one health check.
type Check struct {
	Title  string
	OK     bool
	Reason string
	// Hopeless says that waiting is pointless for now, as in a crash loop.
	Hopeless bool
}

// Seen is what was last observed of a node.
type Seen struct {
	At       time.Time // zero when nothing was asked
	Power    Power
	BMC      Probe
	Identity Identity // by the BMC
	// BMCAddress is the IP address of a BMC that the inventory gives by host name.
	BMCAddress string
	SSH        Probe
	Host       Host
	// InInstaller says that the in-memory system on its record answered. SSH is then not OK.
	InInstaller bool
	Checks      []Check
	// Checked says that Checks is the result of all the node's health checks.
	Checked bool

	// Settings is nil unless the inventory asks for some, and they were read.
	Settings *Settings

	// The rest is looked at only for a plan.

	// Login is why SSH can't work even once the node is up, such as an unreadable key.
	Login *Problem
	// Unusable gives, by step key, why a workflow step can't run, such as a missing file.
	Unusable map[string]string
	// Sums gives, by step key, what StepRun.Sum would be now.
	Sums map[string]string
	// Data says that the node holds data of its cluster's kind.
	Data bool
	// Serves is the ID of the cluster that answers at the node's address, if it isn't a member of its own.
	Serves string
	// Standing is set only for backup and recover.
	Standing Standing
	// Survey is what the BMC lists of the hardware. It is nil if the BMC can't be asked that.
	Survey *Discovery
	// Account is set only for a change of the BMC's password.
	Account *Account
	// Offer is the host key that the node offers.
	Offer HostKey
	// Certificate is the one that its Redfish BMC shows.
	Certificate Certificate
}

// HostKey is an SSH server's public key.
type HostKey struct {
	Key         string // as in authorized_keys
	Fingerprint string
	// Known says that this key is pinned, and Changed that another is.
	Known, Changed bool
}
