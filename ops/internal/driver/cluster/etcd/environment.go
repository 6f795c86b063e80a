package etcd

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A bootstrap holds the settings that etcd reads only when it has no data.
type bootstrap struct{ state, token, members string }

func (d *driver) singleMember(node cluster.Node, state, token string) bootstrap {
	return bootstrap{state, token, node.Name + "=" + d.url(d.peerEndpoint(node.Address))}
}

// knownInitialCluster is initialCluster from the last known list, for when the cluster can't be asked.
func (d *driver) knownInitialCluster(known cluster.Known, node cluster.Node) string {
	self := &member{peerURLs: []string{d.url(d.peerEndpoint(node.Address))}}
	members := []*member{self}
	listed := known.Listed()
	own := node.Key().Find(listed)
	for i, m := range listed {
		if &listed[i] != own {
			members = append(members, &member{Member: m, peerURLs: []string{d.url(d.peerEndpoint(m.Address))}})
		}
	}
	return initialCluster(members, self, node.Name)
}

// initialCluster spells out the member list. etcd counts the members by name and matches them by
// URL, so one that has no name yet, or shares one, gets a stand-in.
func initialCluster(members []*member, self *member, selfName string) string {
	var entries []string
	taken := map[string]bool{"": true, selfName: true}
	for _, m := range members {
		name := m.Name
		if m == self {
			name = selfName
		} else if taken[name] || strings.ContainsAny(name, ",=&;%+") {
			name = "member-" + m.ID
		}
		taken[name] = true
		for _, u := range m.peerURLs {
			entries = append(entries, name+"="+u)
		}
	}
	return strings.Join(entries, ",")
}

// environment returns the variables that the start, stop and reset commands see.
func (d *driver) environment(ctx context.Context, node cluster.Node, b bootstrap) (map[string]string, error) {
	dir, err := d.dataDir(ctx, node)
	if err != nil {
		return nil, err
	}
	ip, err := d.listenAddress(ctx, node)
	if err != nil {
		return nil, err
	}
	return map[string]string{
		"ETCD_NAME":                        node.Name,
		"ETCD_DATA_DIR":                    dir,
		"ETCD_INITIAL_CLUSTER":             b.members,
		"ETCD_INITIAL_CLUSTER_STATE":       b.state,
		"ETCD_INITIAL_CLUSTER_TOKEN":       b.token,
		"ETCD_LISTEN_PEER_URLS":            d.url(d.peerEndpoint(ip)),
		"ETCD_LISTEN_CLIENT_URLS":          d.url(d.endpoint(ip)),
		"ETCD_INITIAL_ADVERTISE_PEER_URLS": d.url(d.peerEndpoint(node.Address)),
		"ETCD_ADVERTISE_CLIENT_URLS":       d.url(d.endpoint(node.Address)),
	}, nil
}

func (d *driver) dataDir(ctx context.Context, node cluster.Node) (string, error) {
	if path.IsAbs(d.config.DataDir) {
		return path.Clean(d.config.DataDir), nil
	}
	// Commands start in the login's home, under sudo too, which changes $HOME.
	out, err := node.Ask(ctx, "pwd", nil)
	if err != nil {
		return "", fmt.Errorf("finding the login's home for etcd's data_dir: %w", err)
	}
	home := lastLine(out)
	if !path.IsAbs(home) {
		return "", fault.Errorf(fault.Permanent, "finding the login's home for etcd's data_dir: pwd printed %q", out)
	}
	return path.Join(home, strings.TrimPrefix(d.config.DataDir, "~/")), nil
}

// listenAddress turns a member's host name into an IP address, as etcd binds to nothing else.
// The node's resolver comes first, but Debian's maps the node's own name to loopback.
func (d *driver) listenAddress(ctx context.Context, node cluster.Node) (string, error) {
	if _, err := netip.ParseAddr(node.Address); err == nil || node.Address == "localhost" {
		return node.Address, nil
	}
	out, err := node.Ask(ctx, resolveScript, map[string]string{"RACKHAND_HOST": node.Address})
	if err != nil {
		return "", fmt.Errorf("resolving %s on the node: %w", node.Address, err)
	}
	for _, word := range strings.Fields(out) {
		if ip, err := netip.ParseAddr(word); err == nil && !ip.IsLoopback() {
			return word, nil
		}
	}
	ips, err := dial.Lookup(ctx, d.dialer, node.Address)
	if err != nil {
		return "", fault.Errorf(fault.Permanent,
			"etcd listens only on an IP address, and %s has none (%w); set member.address", node.Address, err)
	}
	return ips[0].Unmap().String(), nil
}

var quoted = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")

// environmentFile spells variables so that systemd and sh read them alike.
func environmentFile(env map[string]string) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		lines = append(lines, name+`="`+quoted.Replace(env[name])+`"`)
	}
	return strings.Join(lines, "\n")
}
