package inventory

import (
	"encoding/json"
	"strings"
	"time"
)

type nodeJSON struct {
	Name      string            `json:"name"`
	Group     string            `json:"group"`
	Address   string            `json:"address"`
	MAC       []string          `json:"mac"`
	BMC       *bmcJSON          `json:"bmc,omitempty"`
	SSH       sshJSON           `json:"ssh"`
	Firmware  Firmware          `json:"firmware"`
	Timeouts  map[string]string `json:"timeouts"`
	Boot      Boot              `json:"boot,omitzero"`
	Disk      DiskHints         `json:"disk"`
	Network   string            `json:"network"`
	Workflow  string            `json:"workflow"`
	Cluster   string            `json:"cluster"`
	Member    memberJSON        `json:"member"`
	Pools     []string          `json:"pools"`
	Rack      string            `json:"rack"`
	Slot      int               `json:"slot,omitempty"`
	Hardware  Hardware          `json:"hardware,omitzero"`
	Labels    map[string]string `json:"labels"`
	Vars      map[string]string `json:"vars"`
	Needs     []string          `json:"needs"`
	Bootstrap bool              `json:"bootstrap"`
	Absent    bool              `json:"absent"`
}

type bmcJSON struct {
	Address   string `json:"address"`
	User      string `json:"user"`
	Password  Secret `json:"password,omitzero"`
	Cipher    int    `json:"cipher,omitempty"`
	Privilege string `json:"privilege"`
	Kg        Secret `json:"kg,omitzero"`

	PreviousPassword Secret `json:"previous_password,omitzero"`

	CA          string `json:"ca,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Insecure    bool   `json:"insecure,omitempty"`

	Console string `json:"console,omitempty"`
}

type sshJSON struct {
	User       string `json:"user"`
	Port       int    `json:"port"`
	Key        string `json:"key,omitempty"`
	Passphrase Secret `json:"passphrase,omitzero"`
	Password   Secret `json:"password,omitzero"`
	Sudo       bool   `json:"sudo"`
	KnownHosts string `json:"known_hosts"`
	HostKeys   string `json:"host_keys"`
	Config     bool   `json:"config"`
}

type memberJSON struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Role    Role   `json:"role"`
}

// MarshalJSON gives the resolved node under the inventory's own keys, with secrets as "[secret]".
func (n *Node) MarshalJSON() ([]byte, error) {
	s, t := n.SSH, n.Timeouts
	out := nodeJSON{
		Name: n.Name, Group: n.Group, Address: n.Address, MAC: append([]string{}, n.MAC...), BMC: (*bmcJSON)(n.BMC),
		SSH:      sshJSON{s.User, s.Port, s.Key, s.Passphrase, s.Password, s.Sudo, s.KnownHosts, "strict", s.Config},
		Firmware: n.Firmware, Boot: n.Boot, Disk: n.Disk, Network: n.Network,
		Timeouts: map[string]string{
			"bmc": shortDuration(t.BMC), "ssh": shortDuration(t.SSH), "power": shortDuration(t.Power),
			"boot": shortDuration(t.Boot),
			"step": shortDuration(t.Step), "health": shortDuration(t.Health), "drain": shortDuration(t.Drain),
		},
		Cluster: n.clusterName(), Member: memberJSON(n.Member), Pools: []string{},
		Rack: n.Rack, Slot: n.Slot, Hardware: n.Hardware, Labels: orEmpty(n.Labels), Vars: orEmpty(n.Vars),
		Needs: append([]string{}, n.Needs...), Bootstrap: n.Bootstrap, Absent: n.Absent,
	}
	if s.AcceptNew {
		out.SSH.HostKeys = "accept-new"
	}
	if n.Workflow != nil {
		out.Workflow = n.Workflow.Name
	}
	for _, p := range n.Pools {
		out.Pools = append(out.Pools, p.Name)
	}
	return json.Marshal(out)
}

func orEmpty(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}

// shortDuration writes a duration as users do: 2m, not 2m0s.
func shortDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
