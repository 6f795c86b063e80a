package ssh

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/sshconfig"
)

// An endpoint is which SSH server a Host is.
type endpoint struct {
	pool    *Pool
	node    *inventory.Node
	onlyKey string // the host key of an in-memory system
	gate    *Gate  // set for a jump host
	// installerOf is the node's own system, if this is its in-memory one.
	installerOf *Host

	resolve     sync.Once
	destination *destination // see to
}

// A destination is where and how to log in: the inventory's settings, with OpenSSH's configuration laid under them.
type destination struct {
	sshconfig.Host
	address string
	// err is why no login is tried.
	err error
	// follows says that the configuration chooses the host, and not only the keys.
	follows bool

	// pinFile is where host keys are written, and the first to be read.
	pinFile    string
	otherFiles []string
	// ownFile says that the inventory chose pinFile, so that a different key in another file is no change.
	ownFile bool
}

// to works the destination out when it is first needed, since that may run the commands of Match exec.
func (h *endpoint) to() *destination {
	h.resolve.Do(func() { h.destination = h.findDestination() })
	return h.destination
}

func (h *endpoint) findDestination() *destination {
	login := h.node.SSH
	d := &destination{follows: login.Config}
	switch {
	case h.gate != nil:
		d.Host, d.follows = h.gate.Host, true
	case h.installerOf != nil:
		// It takes the keys that the node's own system will, and is on this machine's network.
		d.Host, d.follows = h.installerOf.to().Host, false
		d.HostName, d.User = h.node.Address, "root"
	case login.Config:
		config, unread := h.pool.config()
		d.Host, d.err = config.Resolve(sshconfig.Query{
			Alias: h.node.Address, User: login.User, Port: login.Port, DefaultUser: "root",
		})
		d.err = cmp.Or(unread, d.err)
	default:
		// Such a node logs in whatever is wrong with the configuration, which only adds keys.
		config, _ := h.pool.config()
		d.Host, _ = config.Resolve(sshconfig.Query{
			Alias: h.node.Address, HostName: h.node.Address, User: login.User, Port: login.Port,
		})
	}
	if h.gate == nil && (!d.follows || h.pool.proxyJump == nil) {
		d.ProxyJump, d.ProxyCommand = "", ""
	}
	d.address = net.JoinHostPort(d.HostName, strconv.Itoa(d.Port))
	d.chooseKnownHosts(login)
	return d
}

func (d *destination) chooseKnownHosts(login inventory.SSH) {
	home, _ := os.UserHomeDir()
	usual := filepath.Join(home, ".ssh", "known_hosts")
	d.pinFile, d.ownFile = cmp.Or(login.KnownHosts, usual), login.KnownHosts != "" && login.KnownHosts != usual
	if !d.ownFile && d.follows && len(d.UserKnownHosts) > 0 {
		// Where ssh is told to remember no key, rackhand still needs a place for one.
		if first := d.UserKnownHosts[0]; first != os.DevNull {
			d.pinFile = first
		}
	}
	d.otherFiles = slices.DeleteFunc(slices.Concat(d.UserKnownHosts, d.GlobalKnownHosts),
		func(path string) bool { return path == d.pinFile })
}

// knownNames are the host's names in known_hosts. A new key goes under the first.
func (d *destination) knownNames() []string {
	name := knownName(d.HostName, strconv.Itoa(d.Port))
	switch {
	case d.HostKeyAlias == "":
		return []string{name}
	case d.follows:
		return []string{d.HostKeyAlias, name}
	}
	return []string{name, d.HostKeyAlias}
}

// Node returns the node with the user and the port that a login uses, which a new system must be given.
func (h *endpoint) Node() *inventory.Node {
	n := *h.node
	n.SSH.User, n.SSH.Port = h.to().User, h.to().Port
	return &n
}

// Redirected reports whether OpenSSH's configuration has a say in which machine the node's address leads to.
func (h *endpoint) Redirected() bool {
	if !h.node.SSH.Config {
		return false
	}
	d := h.to()
	return !strings.EqualFold(d.HostName, h.node.Address) || d.Port != cmp.Or(h.node.SSH.Port, 22) ||
		d.ProxyJump != "" || d.ProxyCommand != ""
}

// suggestConfig adds to a failed login's error that OpenSSH's configuration would log in otherwise, if it would.
func (h *endpoint) suggestConfig(err error) error {
	d, login := h.to(), h.node.SSH
	if err == nil || d.follows || d.err != nil || h.installerOf != nil {
		return err
	}
	// A default can't be told from the same value written out, so either counts as silence.
	q := sshconfig.Query{Alias: h.node.Address, DefaultUser: "root"}
	if login.User != "root" {
		q.User = login.User
	}
	if login.Port != 22 {
		q.Port = login.Port
	}
	config, _ := h.pool.config()
	other, _ := config.Resolve(q)
	var keys []string
	for key, differs := range map[string]bool{
		"HostName": !strings.EqualFold(other.HostName, d.HostName), "User": other.User != d.User,
		"Port":         other.Port != d.Port,
		"ProxyJump":    other.ProxyJump != "" && h.pool.proxyJump != nil,
		"ProxyCommand": other.ProxyCommand != "" && h.pool.proxyJump != nil,
	} {
		if differs {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return err
	}
	slices.Sort(keys)
	return fmt.Errorf("%w. ssh would use the %s of its configuration; to do so too, set ssh: {config: true}",
		err, strings.Join(keys, " and "))
}
