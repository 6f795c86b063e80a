package host

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

func init() { programs["systemctl"] = systemctl }

type systemctlOptions struct {
	now, quiet, value bool
	properties        []string
}

func systemctl(c *call, args []string) error {
	var o systemctlOptions
	var words []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--now":
			o.now = true
		case arg == "--quiet" || arg == "-q":
			o.quiet = true
		case arg == "--value":
			o.value = true
		case arg == "--no-block" || arg == "--no-pager" || arg == "--":
		case (arg == "-p" || arg == "--property") && i+1 < len(args):
			i++
			o.properties = append(o.properties, strings.Split(args[i], ",")...)
		case strings.HasPrefix(arg, "--property="):
			o.properties = append(o.properties, strings.Split(strings.TrimPrefix(arg, "--property="), ",")...)
		case strings.HasPrefix(arg, "-"):
			return fmt.Errorf("the lab has no option %s", arg)
		default:
			words = append(words, arg)
		}
	}
	if len(words) == 0 {
		return errors.New("missing command")
	}
	verb, names := words[0], words[1:]
	switch {
	case verb == "daemon-reload":
		return nil
	case verb == "poweroff" || verb == "reboot":
		return programs[verb](c, nil)
	case verb == "reset-failed" && len(names) == 0:
		names = slices.Sorted(maps.Keys(c.system.units))
	case len(names) == 0:
		return fmt.Errorf("%s needs a unit", verb)
	}
	return each(names, func(name string) error {
		name = strings.TrimSuffix(name, ".service")
		if slices.Contains([]string{"show", "status", "is-active", "is-enabled", "is-failed"}, verb) {
			return o.query(c, verb, properties(name, c.system.units[name]))
		}
		if unit := c.system.units[name]; unit != nil {
			return o.change(verb, unit)
		}
		c.report("systemctl", fmt.Errorf("failed to %s %s.service: unit not found", verb, name))
		return exit(5)
	})
}

func (o systemctlOptions) change(verb string, u *service) error {
	switch verb {
	case "start":
		u.start()
	case "stop":
		u.stop()
	case "restart":
		u.stop()
		u.start()
	case "enable", "disable":
		if err := u.enable(verb == "enable"); err != nil || !o.now {
			return err
		}
		return o.change(map[string]string{"enable": "start", "disable": "stop"}[verb], u)
	case "reset-failed":
		u.mu.Lock()
		defer u.mu.Unlock()
		u.restarts = 0
		if u.state == gaveUp {
			u.state, u.failure = stopped, nil
		}
	default:
		return fmt.Errorf("the lab has no command %s", verb)
	}
	return nil
}

func (o systemctlOptions) query(c *call, verb string, p map[string]string) error {
	answer, yes, no := p["ActiveState"], p["ActiveState"] == "active", exit(3)
	switch verb {
	case "show":
		if o.properties == nil {
			o.properties = slices.Sorted(maps.Keys(p))
		}
		return each(o.properties, func(name string) error {
			if o.value {
				return c.println(p[name])
			}
			return c.println(name + "=" + p[name])
		})
	case "status":
		answer = strings.TrimSpace(fmt.Sprintf("%s\n  Loaded: %s\n  Active: %s (%s)\n  %s",
			p["Id"], p["LoadState"], answer, p["SubState"], p["StatusText"]))
	case "is-enabled":
		answer, yes, no = p["UnitFileState"], p["UnitFileState"] == "enabled", 1
	case "is-failed":
		yes, no = answer == "failed", 1
	}
	if !o.quiet {
		if err := c.println(answer); err != nil {
			return err
		}
	}
	if !yes {
		return no
	}
	return nil
}

// properties describes a unit, which is nil if there is no such one.
func properties(name string, u *service) map[string]string {
	p := map[string]string{
		"Id": name + ".service", "LoadState": "loaded", "UnitFileState": "disabled", "ExecMainStatus": "0",
		"EnvironmentFiles": "/etc/default/" + name + " (ignore_errors=yes)",
	}
	switch {
	case u == nil:
		u = &service{state: stopped}
		p["LoadState"], p["UnitFileState"] = "not-found", "not-found"
	case u.enabled():
		p["UnitFileState"] = "enabled"
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	p["ActiveState"], p["SubState"], p["Result"] = u.state.active, u.state.sub, u.state.result
	p["NRestarts"] = strconv.Itoa(u.restarts)
	p["ActiveEnterTimestampMonotonic"] = strconv.FormatInt(u.since.Microseconds(), 10)
	if u.failure != nil {
		p["ExecMainStatus"], p["StatusText"] = "1", u.failure.Error()
	}
	return p
}
