package fleet

import (
	"net"
	"strings"
	"time"
)

// PasswordChange is the latest change of a BMC's password. It holds nothing that depends on any password.
type PasswordChange struct {
	// Account is as AccountName gives it. The change concerns every node that has this account.
	Account string    `json:"account"`
	Began   time.Time `json:"began"`
	Who     string    `json:"who"`
	Run     string    `json:"run"`
	// Pending is true from just before the new password is sent until a fresh login has proved it.
	Pending bool `json:"pending,omitempty"`
}

// Supersedes reports whether p is later than other, which may be nil.
func (p *PasswordChange) Supersedes(other *PasswordChange) bool {
	return other == nil || p.Began.After(other.Began) || p.Began.Equal(other.Began) && !p.Pending
}

// AccountName is the same for all nodes that log in to one BMC as one user, whatever their system or protocol.
// An unusual port is part of it, since one gateway may lead to many BMCs.
func AccountName(address, user string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	hostPort, _, _ := strings.Cut(rest, "/")
	host, port, _ := net.SplitHostPort(hostPort) // the inventory has checked it
	switch scheme + ":" + port {
	case "ipmi:623", "redfish:443", "redfish+http:80":
		return user + "@" + hostKey(host)
	}
	return user + "@" + net.JoinHostPort(hostKey(host), port)
}

// Account is what was found of a BMC's account, before a change of its password.
type Account struct {
	// Changed says that bmc.password works already.
	Changed bool
	// MustChange says that the BMC allows nothing else until the password is changed.
	MustChange bool
	// Unfit is why the BMC can't be given bmc.password.
	Unfit string
	// Last is the account's latest change on any node's record, or nil.
	Last *PasswordChange
}
