package script

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/rackhand/rackhand/internal/lazy"
	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
)

// errFormat marks output that can't be parsed. Retrying won't help: the operator has to fix the command.
var errFormat = errors.New("a line is NAME ADDRESS up|down [voter|worker] [leader]")

// Names and addresses go to other commands, which may well use them unquoted.
var (
	memberName = lazy.Regexp(`^[\pL\pN_][\pL\pN_.:@/+=-]*$`)
	hostName   = lazy.Regexp(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
)

// parse reads what the members command printed.
func (d *Driver) parse(out string) ([]fleet.Member, error) {
	var members []fleet.Member
	seen := map[string]bool{}
	for line := range strings.Lines(out) {
		text, _, _ := strings.Cut(line, "#")
		words := strings.Fields(text)
		if len(words) == 0 {
			continue
		}
		m, problem := d.member(words)
		if problem == "" && seen[m.Name] {
			problem = "that name is listed twice"
		}
		if problem != "" && d.redact(line) != line {
			problem = "that line holds a secret" // quoting one of its words could show a part of that
		}
		if problem != "" {
			return nil, fmt.Errorf("it printed %.80q: %s; %w", strings.TrimSpace(d.redact(line)), problem, errFormat)
		}
		members, seen[m.Name] = append(members, m), true
	}
	slices.SortFunc(members, func(a, b fleet.Member) int { return strings.Compare(a.Name, b.Name) })
	return members, nil
}

func (d *Driver) member(words []string) (m fleet.Member, problem string) {
	if len(words) < 3 {
		return m, "too few words"
	}
	m.ID, m.Name, m.Address = words[0], words[0], words[1]
	if host, port, err := net.SplitHostPort(m.Address); err == nil && strings.Trim(port, "0123456789") == "" {
		m.Address = host
	}
	switch {
	case !memberName().MatchString(m.Name):
		return m, fmt.Sprintf("%.40q is not a valid name", m.Name)
	case !isIP(m.Address) && !hostName().MatchString(m.Address):
		return m, fmt.Sprintf("%.40q is not a valid address", words[1])
	case words[2] != "up" && words[2] != "down":
		return m, fmt.Sprintf("%.40q is neither up nor down", words[2])
	}
	m.Healthy = words[2] == "up"
	if !m.Healthy {
		m.Reason = "cluster " + d.config.Name + " lists it as down"
	}
	var role string
	for _, word := range words[3:] {
		switch {
		case word == "leader":
			m.Leader = true
		case (word == "voter" || word == "worker") && role == "":
			role = word
		default:
			return m, fmt.Sprintf("%.40q is not expected there", word)
		}
	}
	m.Worker = role == "worker"
	if role == "" {
		n := d.nodeOf(m.Peer)
		m.Worker = n != nil && n.Member.Role == inventory.Worker
	}
	return m, ""
}

func isIP(text string) bool {
	ip, err := netip.ParseAddr(text)
	return err == nil && ip.Zone() == ""
}
