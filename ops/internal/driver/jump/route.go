package jump

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

const maxProxyDepth = 8

// hop is a jump host with all its settings resolved.
type hop struct {
	name string // as it was written
	ssh.Gate
}

// route fills in what the inventory leaves out from ~/.ssh/config.
// As with ssh -J, only the first hop's ProxyJump counts.
func route(written []inventory.Hop) ([]hop, error) {
	home, _ := os.UserHomeDir()
	config := sshConfig{home: home}
	var err error
	if home != "" {
		err = config.read(filepath.Join(home, ".ssh", "config"), nil)
	}
	var hops []hop
	if err == nil {
		hops, err = config.chain(written, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("~/.ssh/config: %w", err)
	}
	return hops, nil
}

func (c *sshConfig) chain(written []inventory.Hop, depth int) (hops []hop, err error) {
	first := written[0].Address
	switch proxies := c.get(first, "ProxyJump"); {
	case proxies == "" && c.get(first, "ProxyCommand") != "":
		return nil, fmt.Errorf("%s has a ProxyCommand, which rackhand doesn't run; use ProxyJump", first)
	case proxies == "":
	case depth == maxProxyDepth:
		return nil, fmt.Errorf("ProxyJump goes round in a circle at %s; give that host ProxyJump none", first)
	default:
		var before []inventory.Hop
		for text := range strings.SplitSeq(proxies, ",") {
			u, err := url.Parse("ssh://" + strings.TrimPrefix(strings.TrimSpace(text), "ssh://"))
			if err != nil || u.Hostname() == "" {
				return nil, fmt.Errorf("the ProxyJump of %s is not of the form [USER@]HOST[:PORT]", first)
			}
			port, _ := strconv.Atoi(u.Port())
			before = append(before, inventory.Hop{Address: u.Hostname(), User: u.User.Username(), Port: port})
		}
		if hops, err = c.chain(before, depth+1); err != nil {
			return nil, err
		}
	}
	for _, w := range written {
		h, err := c.hop(w)
		if err != nil {
			return nil, err
		}
		hops = append(hops, h)
	}
	return hops, nil
}

func (c *sshConfig) hop(w inventory.Hop) (hop, error) {
	alias, me := w.Address, os.Getenv("USER")
	if u, err := user.Current(); err == nil {
		me = u.Username
	}
	if text := c.get(alias, "Port"); w.Port == 0 && text != "" {
		port, err := strconv.ParseUint(text, 10, 16)
		w.Port = int(port)
		if err != nil || port == 0 {
			return hop{}, fmt.Errorf("the Port of %s is %q; write a number from 1 to 65535", alias, text)
		}
	}
	h := hop{name: alias, Gate: ssh.Gate{
		Address: strings.NewReplacer("%%", "%", "%h", alias).Replace(cmp.Or(c.get(alias, "HostName"), "%h")),
		SSH: inventory.SSH{
			User: cmp.Or(w.User, c.get(alias, "User"), me), Port: cmp.Or(w.Port, 22),
			Key: w.Key, Passphrase: w.Passphrase, Password: w.Password, AcceptNew: w.AcceptNew,
		},
	}}
	tokens := strings.NewReplacer("%%", "%", "%d", c.home, "%h", h.Address, "%n", alias,
		"%p", strconv.Itoa(h.SSH.Port), "%r", h.SSH.User, "%u", me)
	path := func(text string) string {
		if rest, ok := strings.CutPrefix(text, "~/"); ok {
			text = "%d/" + rest
		}
		return tokens.Replace(text)
	}
	for _, file := range c.all(alias, "IdentityFile") {
		h.Identities = append(h.Identities, path(file))
	}
	known := append(strings.Fields(c.get(alias, "UserKnownHostsFile")), "~/.ssh/known_hosts")
	h.SSH.KnownHosts = cmp.Or(w.KnownHosts, path(known[0]))
	return h, nil
}

// dropLocalHops drops the hops up to and including the one that is this machine, without any DNS lookup. Later hops are
// matched by name only: they are on other networks, where our address may belong to another machine.
func dropLocalHops(hops []hop) []hop {
	name, _ := os.Hostname()
	for i, h := range slices.Backward(hops) {
		if name != "localhost" && strings.EqualFold(h.Address, name) || i == 0 && isOwn(net.ParseIP(h.Address)) {
			return hops[i+1:]
		}
	}
	return hops
}

// isOwn is false for loopback, where a jump host is the near end of someone's tunnel.
func isOwn(ip net.IP) bool {
	addrs, _ := net.InterfaceAddrs()
	return !ip.IsLoopback() && slices.ContainsFunc(addrs, func(a net.Addr) bool {
		own, ok := a.(*net.IPNet)
		return ok && own.IP.Equal(ip)
	})
}

// resolvesToLocal reports whether a host's addresses lead to this machine. Debian maps its own name to loopback.
func resolvesToLocal(host string, ips []net.IP) bool {
	name, _ := os.Hostname()
	short, _, _ := strings.Cut(host, ".")
	return slices.ContainsFunc(ips, func(ip net.IP) bool {
		return isOwn(ip) || ip.IsLoopback() && name != "localhost" && strings.EqualFold(short, name)
	})
}
