package jump

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/internal/driver/sshconfig"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
)

const maxProxyDepth = 8

// hop is a jump host with all its settings resolved.
type hop struct {
	name string // as it was written
	ssh.Gate
}

// route fills in what the inventory leaves out from OpenSSH's configuration.
// As with ssh -J, only the first hop's ProxyJump or ProxyCommand counts.
func route(written []inventory.Hop) ([]hop, error) {
	config, err := sshconfig.Load()
	if err != nil {
		return nil, err
	}
	return resolveHops(config, written, 0)
}

func resolveHops(config *sshconfig.Config, written []inventory.Hop, depth int) (hops []hop, _ error) {
	for i, w := range written {
		host, err := config.Resolve(sshconfig.Query{Alias: w.Address, User: w.User, Port: w.Port})
		switch {
		case err != nil:
			return nil, err
		case i > 0:
			host.ProxyCommand = ""
		case host.ProxyJump != "" && depth == maxProxyDepth:
			return nil, fmt.Errorf(
				"~/.ssh/config: ProxyJump goes round in a circle at %s; give that host ProxyJump none", w.Address)
		case host.ProxyJump != "":
			before, err := parseProxyJump(host.ProxyJump)
			if err == nil {
				hops, err = resolveHops(config, before, depth+1)
			}
			if err != nil {
				return nil, err
			}
		}
		login := inventory.SSH{
			Key: w.Key, Passphrase: w.Passphrase, Password: w.Password, KnownHosts: w.KnownHosts,
			AcceptNew: w.AcceptNew,
		}
		hops = append(hops, hop{name: w.Address, Gate: ssh.Gate{Host: host, SSH: login}})
	}
	return hops, nil
}

func parseProxyJump(list string) (hops []inventory.Hop, _ error) {
	for text := range strings.SplitSeq(list, ",") {
		u, err := url.Parse("ssh://" + strings.TrimPrefix(strings.TrimSpace(text), "ssh://"))
		if err != nil || u.Hostname() == "" {
			return nil, fmt.Errorf("~/.ssh/config: the ProxyJump %q is not of the form [USER@]HOST[:PORT]", text)
		}
		port, _ := strconv.Atoi(u.Port())
		hops = append(hops, inventory.Hop{Address: u.Hostname(), User: u.User.Username(), Port: port})
	}
	return hops, nil
}

// dropLocalHops drops the hops up to and including the one that is this machine, without any DNS lookup. Later hops are
// matched by name only: they are on other networks, where our address may belong to another machine.
func dropLocalHops(hops []hop) []hop {
	name, _ := os.Hostname()
	for i, h := range slices.Backward(hops) {
		if name != "localhost" && strings.EqualFold(h.HostName, name) || i == 0 && isOwn(net.ParseIP(h.HostName)) {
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
