package inventory

import "time"

// Cluster is a cluster whose membership follows the inventory.
type Cluster struct {
	Name       string
	Driver     string // etcd, kubernetes or script. Which of the other fields apply depends on it
	ClientPort int
	PeerPort   int
	TLS        *TLS   // nil: plain HTTP
	Auth       *Auth  // nil: no password
	DataDir    string // on the node; a relative one starts at the login's home
	// Start, Stop and Reset run on the node. Empty means the driver's default.
	Start, Stop, Reset string

	Kubeconfig string
	Context    string // empty: the kubeconfig's current one
	Etcd       string // the cluster that is stacked on the control plane
	Eviction   Eviction
	Create     *Creation // nil: the cluster is made by hand

	// These are commands. Join is also Kubernetes'.
	Members, Join, Leave, Drain, Undrain string
	// MinMembers is how many healthy voters a script cluster needs. Zero means a majority.
	MinMembers int
}

// Eviction says which pods a drain may evict although their data goes with them.
type Eviction struct {
	EmptyDir, Unowned bool
	// SkipWait ends a drain once the pods are gone, whether or not their replacements are ready.
	SkipWait bool
}

// Auth is a login to etcd.
type Auth struct {
	User     string
	Password Secret
}

// TLS names the files with which rackhand, as a client, checks a server and proves itself.
type TLS struct {
	CA, Cert, Key string
}

// Pool is something that sends traffic to nodes. Which fields apply depends on Driver.
type Pool struct {
	Name   string
	Driver string // haproxy, hosts, rfc2136 or script
	// On is the node that the pool lives on. Empty means this machine, and then Socket and File are absolute.
	On string
	// Dir is where commands that run on this machine start: the inventory's folder.
	Dir string

	Socket  string // haproxy: a path, or host:port
	Backend string // haproxy
	Port    int    // haproxy
	// Options end the line of a server that is added to HAProxy at run time.
	Options string

	DNSName string        // hosts, rfc2136: the key "name"
	TTL     time.Duration // hosts, rfc2136, script: how long clients may go on using an old answer
	File    string        // hosts
	Reload  string        // hosts

	Server string // rfc2136: host:port
	Zone   string // rfc2136
	TSIG   *TSIG  // rfc2136

	List, Add, Remove string // script
}

// TSIG is the key that signs DNS updates.
type TSIG struct {
	Name      string
	Algorithm string // such as hmac-sha256
	Secret    Secret // base64
}
