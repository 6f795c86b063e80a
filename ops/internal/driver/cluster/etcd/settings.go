package etcd

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/cluster"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// unitSettings are the data folder and the URLs that the unit's environment file sets now, by variable.
type unitSettings map[string]string

func readUnitSettings(ctx context.Context, node cluster.Node) (unitSettings, error) {
	out, err := node.Ask(ctx, readSettingsScript, nil)
	if err != nil {
		return nil, fmt.Errorf("reading etcd's environment file: %w", err)
	}
	return parseUnitSettings(out)
}

// parseUnitSettings reads the output of readSettingsScript. As in systemd, a variable's last line wins.
func parseUnitSettings(out string) (unitSettings, error) {
	verdict, file, _ := strings.Cut(lastLine(out), " ")
	if verdict == "denied" {
		return nil, fault.Errorf(fault.Permanent, "the login may not read etcd's settings in %s; set ssh.sudo", file)
	}
	if verdict != "read" {
		return nil, fault.Errorf(fault.Permanent, "reading etcd's environment file: the node answered %q", out)
	}
	settings := unitSettings{}
	for line := range strings.Lines(out) {
		assignment, ok := strings.CutPrefix(line, "line ")
		name, value, _ := strings.Cut(assignment, "=")
		name = strings.TrimSpace(name)
		if !ok || !strings.HasPrefix(name, "ETCD_") {
			continue // a comment, or what the login's start-up files print
		}
		settings[name], ok = unquote(strings.TrimSpace(value))
		if !ok {
			return nil, fault.Errorf(fault.Permanent, "cannot read %s in %s; put its whole value on one line",
				name, file)
		}
	}
	return settings, nil
}

var unescaped = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, "$", "\\`", "`")

// unquote fails for a value that goes on in the next line.
func unquote(value string) (text string, ok bool) {
	if inner, single := strings.CutPrefix(value, "'"); single {
		return strings.CutSuffix(inner, "'")
	}
	if inner, double := strings.CutPrefix(value, `"`); double {
		text, ok = strings.CutSuffix(inner, `"`)
		return unescaped.Replace(text), ok
	}
	return value, !strings.HasSuffix(value, `\`)
}

// keepURLs adds the operator's own URLs, such as a listener on 127.0.0.1, to those of a new member.
// The advertised peer URL is not among them, because it must be exactly what the cluster was told.
func (s unitSettings) keepURLs(env map[string]string) {
	former := s.formerHosts(env)
	for _, name := range []string{"ETCD_LISTEN_PEER_URLS", "ETCD_LISTEN_CLIENT_URLS", "ETCD_ADVERTISE_CLIENT_URLS"} {
		own, err := url.Parse(env[name])
		if err != nil {
			continue // nothing can be compared with it, and etcd will say what is wrong
		}
		advertised := name == "ETCD_ADVERTISE_CLIENT_URLS"
		var extras []string
		for _, text := range splitURLs(s[name]) {
			u, err := url.Parse(text)
			switch {
			case err != nil:
				extras = append(extras, text)
			case slices.Contains(former, u.Hostname()):
				// The machine may no longer have that address, and etcd exits if it can't bind one.
			case advertised && u.Hostname() == "localhost":
				// This is a package's default, and would send remote clients to themselves.
			case u.Port() == own.Port() && sameListener(u.Hostname(), own.Hostname()):
				// Ours takes its place.
			case u.Port() == own.Port() && everyAddress(u.Hostname()) && !advertised:
				own.Host = u.Host // it covers ours, and the two can't both be bound
			default:
				extras = append(extras, text)
			}
		}
		env[name] = strings.Join(append([]string{own.String()}, extras...), ",")
	}
}

// formerHosts lists the addresses that the file gives the member, other than the one that it is to have.
func (s unitSettings) formerHosts(env map[string]string) (hosts []string) {
	const name = "ETCD_INITIAL_ADVERTISE_PEER_URLS"
	before := parseURLs(splitURLs(s[name]))
	for _, now := range parseURLs([]string{env[name], env["ETCD_LISTEN_PEER_URLS"]}) {
		if slices.ContainsFunc(before, func(u *url.URL) bool { return fleet.SameHost(u.Hostname(), now.Hostname()) }) {
			return nil // it has not moved
		}
	}
	for _, u := range before {
		if !sameListener(u.Hostname(), "localhost") {
			hosts = append(hosts, u.Hostname())
		}
	}
	return hosts
}

func splitURLs(list string) []string {
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}

func sameListener(a, b string) bool {
	bound := func(host string) string {
		if host == "localhost" {
			return "127.0.0.1"
		}
		return host
	}
	return fleet.SameHost(bound(a), bound(b))
}

func everyAddress(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsUnspecified()
}
