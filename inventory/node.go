package inventory

import "time"

// Node is one server, with the defaults and its group merged in. Paths on this machine are absolute.
type Node struct {
	Name     string
	Group    string
	Address  string   // a host name or an IP address, without brackets; may be empty
	MAC      []string // lower case, with colons
	BMC      *BMC     // nil when the node has none
	SSH      SSH
	Firmware Firmware
	Timeouts Timeouts

	Boot Boot
	Disk DiskHints
	// Network is the path of a template of cloud-init network configuration; may be empty.
	Network string

	Workflow *Workflow // may be nil
	Cluster  *Cluster  // may be nil
	Member   Member
	Pools    []*Pool

	Hardware Hardware

	Rack   string
	Slot   int // its position in the rack; zero if not given
	Labels map[string]string
	Vars   map[string]string

	Needs     []string // node names, ranges expanded
	Bootstrap bool
	Absent    bool

	peers *peers
}

// BMC says how to reach a node's management controller.
type BMC struct {
	// Address is a full URL, such as ipmi://198.51.100.11:623 or redfish://198.51.100.11:443/redfish/v1/Systems/1.
	Address   string
	User      string
	Password  Secret
	Cipher    int    // 3 or 17; 0 tries 17, then 3
	Privilege string // administrator or operator
	Kg        Secret // IPMI's BMC key, if the BMC has one
	// PreviousPassword is what the BMC may still have. Only the change to Password uses it.
	PreviousPassword Secret

	// At most one of these says how a Redfish BMC's certificate is checked. With none, the system's authorities do.
	CA          string // a file of PEM certificates
	Fingerprint string // "sha256:" and 64 lower-case hex digits
	Insecure    bool

	// Console is "ipmi" or "ipmi:PORT" for a Redfish BMC whose serial console is reached over IPMI.
	Console string
}

// SSH says how to log in to a host.
type SSH struct {
	User       string
	Port       int
	Key        string // empty: the agent, then the usual files in ~/.ssh
	Passphrase Secret // of Key
	Password   Secret // for the login, and for sudo where that asks
	Sudo       bool
	KnownHosts string
	AcceptNew  bool // host_keys: accept-new
	// Config lets OpenSSH's configuration choose the host name, the user, the port and a proxy. With it, User and Port
	// are zero where the inventory leaves them out.
	Config bool
}

// Firmware is how a node boots.
type Firmware string

// The kinds of firmware.
const (
	UEFI Firmware = "uefi"
	BIOS Firmware = "bios"
)

// Timeouts bound each kind of wait. None is zero.
type Timeouts struct {
	BMC, SSH, Power, Boot, Step, Health, Drain time.Duration
	// BMCReply is how long a Redfish BMC that has taken the connection may then take to answer.
	// It is a minute, unless the inventory sets the BMC time-out, which then bounds both.
	BMCReply time.Duration
}

// Member is how a cluster knows a node. Name and Address default to the node's own.
type Member struct {
	Name    string
	Address string
	Role    Role // empty for a node that has no cluster
}

// Role is a member's part in its cluster.
type Role string

// The roles. ControlPlane is Kubernetes' word for Voter.
const (
	Voter        Role = "voter"
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)
