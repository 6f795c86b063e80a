package sshconfig

import (
	"context"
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
}

func (p *pass) walk(lines []line) {
	active := true
	for _, l := range lines {
		switch {
		case l.key == "host":
			active = Matches(p.name, l.args)
		case l.key == "match":
			active = p.matches(l.args)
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

// matches judges a Match line. A criterion that it doesn't know matches no host.
func (p *pass) matches(args []string) bool {
	result := true
	for len(args) > 0 {
		criterion, negated := strings.CutPrefix(strings.ToLower(args[0]), "!")
		args = args[1:]
		var holds bool
		switch criterion {
		case "all":
			holds = true
		case "final", "canonical":
			holds, p.wantsFinal = p.final, p.wantsFinal || criterion == "final"
		default:
			if len(args) == 0 {
				return false
			}
			var known bool
			// As for ssh, no command runs once the line has failed.
			if holds, known = p.holds(criterion, args[0], result); !known {
				return false
			}
			args = args[1:]
		}
		result = result && holds != negated
	}
	return result
}

func (p *pass) holds(criterion, arg string, mayRun bool) (holds, known bool) {
	patterns, h := strings.Split(arg, ","), p.login()
	switch criterion {
	case "host":
		return Matches(h.HostName, strings.Split(strings.ToLower(arg), ",")), true
	case "originalhost":
		return Matches(strings.ToLower(p.Alias), strings.Split(strings.ToLower(arg), ",")), true
	case "user":
		return Matches(h.User, patterns), true
	case "localuser":
		return Matches(p.localUser, patterns), true
	case "tagged":
		return Matches(p.first("tag"), patterns), true
	case "exec":
		return mayRun && h.checkForShell(arg) == nil && p.succeeds(p.tokens(h).Replace(arg)), true
	}
	return false, false
}

func (c *Config) succeeds(command string) bool {
	run, _ := c.commands.LoadOrStore(command, sync.OnceValue(func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), execTimeout)
		defer cancel()
		return exec.CommandContext(ctx, "sh", "-c", command).Run() == nil
	}))
	return run.(func() bool)()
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
