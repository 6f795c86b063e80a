package sshconfig

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

const execTimeout = 30 * time.Second

// A pass is one reading of the configuration for one host. Of most keys, the first value counts.
type pass struct {
	*Config
	Query
	values map[string][]line
	// name is what Host lines are matched with: the alias and, in a final pass, the host's real name.
	name              string
	final, wantsFinal bool
	// undecided is set by a Match line that can't be judged, and whose block may choose the host or the user.
	undecided error
}

// decisive are the keys whose loss could send a command to another host or account.
var decisive = []string{"hostname", "user", "port", "proxyjump", "proxycommand", "include"}

func (p *pass) walk(lines []line) {
	active := true
	var unjudged error
	for _, l := range lines {
		if unjudged != nil && p.undecided == nil && slices.Contains(decisive, l.key) {
			p.undecided = fmt.Errorf("%s: can't tell whether a Match block applies to %s: %w", l.file, p.Alias, unjudged)
		}
		switch {
		case l.key == "host":
			active, unjudged = Matches(p.name, l.args), nil
		case l.key == "match":
			active, unjudged = p.matches(l.args)
		case l.key == "include":
			for _, file := range l.included {
				if active {
					p.walk(file)
				} else {
					p.wantsFinal = p.wantsFinal || asksForFinal(file)
				}
			}
		case !active:
		case l.key == "proxyjump" || l.key == "proxycommand": // whichever comes first rules out the other
			p.values["proxy"] = append(p.values["proxy"], l)
		default:
			p.values[l.key] = append(p.values[l.key], l)
		}
	}
}

// asksForFinal looks into a file that doesn't apply to the host, since ssh makes a final pass for its sake too.
func asksForFinal(lines []line) bool {
	isFinal := func(arg string) bool { return strings.EqualFold(strings.TrimPrefix(arg, "!"), "final") }
	return slices.ContainsFunc(lines, func(l line) bool {
		return l.key == "match" && slices.ContainsFunc(l.args, isFinal) || slices.ContainsFunc(l.included, asksForFinal)
	})
}

// matches judges a Match line. It gives an error only if all else on the line holds.
func (p *pass) matches(args []string) (bool, error) {
	result := true
	var unjudged error
	for len(args) > 0 {
		word, arg, joined := strings.Cut(args[0], "=")
		criterion, negated := strings.CutPrefix(strings.ToLower(word), "!")
		args = args[1:]
		var holds bool
		switch criterion {
		case "all":
			holds = true
		case "final", "canonical":
			holds, p.wantsFinal = p.final, p.wantsFinal || criterion == "final"
		default:
			// The argument may follow a space, an equals sign, or both.
			for (!joined || arg == "") && len(args) > 0 {
				arg, args, joined = strings.TrimPrefix(args[0], "="), args[1:], true
			}
			if !result {
				continue // as for ssh, no command runs once the line has failed
			}
			var err error
			if holds, err = p.holds(criterion, arg); err != nil {
				unjudged = err
				continue
			}
		}
		result = result && holds != negated
	}
	if !result {
		return false, nil
	}
	return unjudged == nil, unjudged
}

func (p *pass) holds(criterion, arg string) (bool, error) {
	patterns, h := strings.Split(arg, ","), p.login()
	switch criterion {
	case "host":
		return Matches(h.HostName, strings.Split(strings.ToLower(arg), ",")), nil
	case "originalhost":
		return Matches(strings.ToLower(p.Alias), strings.Split(strings.ToLower(arg), ",")), nil
	case "user":
		return Matches(h.User, patterns), nil
	case "localuser":
		return Matches(p.localUser, patterns), nil
	case "tagged":
		return Matches(p.first("tag"), patterns), nil
	case "localnetwork":
		return onNetwork(patterns)
	case "exec":
		if err := h.checkForShell(arg); err != nil {
			return false, fmt.Errorf("its command is not run: %w", err)
		}
		return p.succeeds(p.tokens(h).Replace(arg))
	}
	return false, fmt.Errorf("rackhand doesn't know %q; use host, originalhost, user, localuser, localnetwork, tagged or exec",
		criterion)
}

// onNetwork reports whether this machine has an address in one of the networks.
func onNetwork(networks []string) (bool, error) {
	own, err := net.InterfaceAddrs()
	if err != nil {
		return false, err
	}
	for _, written := range networks {
		_, network, err := net.ParseCIDR(written)
		if err != nil {
			return false, fmt.Errorf("%q is not a network, such as 192.0.2.0/24", written)
		}
		for _, address := range own {
			if a, ok := address.(*net.IPNet); ok && network.Contains(a.IP) {
				return true, nil
			}
		}
	}
	return false, nil
}

// Shell is what ssh runs the configuration's commands with.
func Shell() string { return cmp.Or(os.Getenv("SHELL"), "/bin/sh") }

func (c *Config) succeeds(command string) (bool, error) {
	run, _ := c.commands.LoadOrStore(command, sync.OnceValues(func() (bool, error) {
		ctx, cancel := context.WithTimeout(context.Background(), execTimeout)
		defer cancel()
		cmd := exec.CommandContext(ctx, Shell(), "-c", command)
		err := cmd.Run()
		switch {
		case ctx.Err() != nil:
			return false, fmt.Errorf("its command took more than %s", execTimeout)
		case cmd.ProcessState == nil || !cmd.ProcessState.Exited():
			return false, fmt.Errorf("its command failed: %w", err)
		}
		return err == nil, nil
	}))
	return run.(func() (bool, error))()
}

var onlyWildcards = strings.NewReplacer("[", `\[`, "]", `\]`, `\`, `\\`)

// Matches reports whether one of OpenSSH's patterns matches the name, and none that starts with ! does.
func Matches(name string, patterns []string) (matched bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		match := pattern == name
		if strings.ContainsAny(pattern, "*?") {
			match, _ = path.Match(onlyWildcards.Replace(pattern), name) // nothing that could be malformed is left
		}
		if match && negated {
			return false
		}
		matched = matched || match
	}
	return matched
}
