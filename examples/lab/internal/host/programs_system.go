package host

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

func init() {
	maps.Copy(programs, map[string]program{
		"true":     func(*call, []string) error { return nil },
		"false":    func(*call, []string) error { return exit(1) },
		"sync":     func(*call, []string) error { return nil },
		"hostname": func(c *call, _ []string) error { return c.println(c.system.host.config.Name) },
		"whoami":   func(c *call, _ []string) error { return c.println("root") },
		"nproc":    func(c *call, _ []string) error { return c.println(strconv.Itoa(c.system.host.config.CPUs)) },
		"poweroff": func(c *call, _ []string) error { c.system.shutDown(false); return nil },
		"reboot":   func(c *call, _ []string) error { c.system.shutDown(true); return nil },
		"shutdown": func(c *call, args []string) error { c.system.shutDown(slices.Contains(args, "-r")); return nil },
		"nohup":    execProgram,
		"sudo":     withFlags("nSEHp:", 1, func(c *call, _ flags, args []string) error { return env(c, nil, args) }),
		"setsid":   setsid,
		"env":      withFlags("i", 0, env),
		"sleep":    withFlags("", 1, sleepFor),
		"date":     withFlags("u", 0, date),
		"id":       withFlags("ugn", 0, id),
		"uname":    withFlags("asnrm", 0, uname),
		"uptime":   uptime,
		"getent":   withFlags("", 2, getent),
		"ps":       ps,
	})
	// These are builtins too, but sudo and env need them as programs.
	for _, name := range []string{"echo", "printf", "test", "pwd"} {
		programs[name] = func(c *call, args []string) error {
			return sh(c, flags{'c': ""}, append([]string{name + ` "$@"`, name}, args...))
		}
	}
}

func setsid(c *call, args []string) error {
	c.process.group.Store(int64(c.process.pid))
	c.process.session.Store(int64(c.process.pid))
	return execProgram(c, args)
}

func env(c *call, f flags, args []string) error {
	if f.has("i") {
		c.env = map[string]string{}
	}
	for ; len(args) > 0 && strings.Contains(args[0], "="); args = args[1:] {
		name, value, _ := strings.Cut(args[0], "=")
		c.env[name] = value
	}
	if len(args) > 0 {
		return execProgram(c, args)
	}
	return each(slices.Sorted(maps.Keys(c.env)), func(name string) error { return c.println(name + "=" + c.env[name]) })
}

func sleepFor(c *call, _ flags, args []string) error {
	d, err := time.ParseDuration(args[0])
	if err != nil {
		d, err = time.ParseDuration(args[0] + "s")
	}
	if args[0] == "infinity" {
		d = 1 << 62
	} else if err != nil {
		return fmt.Errorf("invalid time interval %q", args[0])
	}
	sleep(c.process.ctx, d)
	return nil
}

func date(c *call, _ flags, args []string) error {
	now := time.Now().UTC()
	if len(args) == 0 {
		return c.println(now.Format(time.UnixDate))
	}
	format, ok := strings.CutPrefix(args[0], "+")
	if !ok {
		return errors.New("the lab's clock can't be set")
	}
	fields := []string{"%%", "%", "%s", strconv.FormatInt(now.Unix(), 10), "%N", fmt.Sprintf("%09d", now.Nanosecond())}
	for field, layout := range map[string]string{
		"%Y": "2006", "%m": "01", "%d": "02", "%H": "15", "%M": "04", "%S": "05",
		"%F": time.DateOnly, "%T": time.TimeOnly, "%Z": "MST",
	} {
		fields = append(fields, field, now.Format(layout))
	}
	return c.println(strings.NewReplacer(fields...).Replace(format))
}

func id(c *call, f flags, users []string) error {
	switch {
	case len(users) > 0 && users[0] != "root":
		return fmt.Errorf("%s: no such user", users[0])
	case f.has("n"):
		return c.println("root")
	case f.has("ug"):
		return c.println("0")
	}
	return c.println("uid=0(root) gid=0(root) groups=0(root)")
}

const kernelRelease = "6.12.0-lab"

func uname(c *call, f flags, _ []string) error {
	var words []string
	for i, word := range []string{"Linux", c.system.host.config.Name, kernelRelease, "x86_64"} {
		if f.has("a"+"snrm"[i:i+1]) || i == 0 && len(f) == 0 {
			words = append(words, word)
		}
	}
	return c.println(words...)
}

func uptime(c *call, _ []string) error {
	return c.println(fmt.Sprintf(" %s up %d min,  0 users,  load average: 0.00, 0.00, 0.00",
		time.Now().UTC().Format(time.TimeOnly), int(c.system.uptime().Minutes())))
}

// getent knows the host's own name, localhost and literal addresses. It asks no resolver.
func getent(c *call, _ flags, args []string) error {
	name, address := args[1], args[1]
	switch config := c.system.host.config; name {
	case config.Name:
		address, _, _ = net.SplitHostPort(config.Address)
	case "localhost":
		address = "127.0.0.1"
	}
	switch {
	case net.ParseIP(address) == nil:
	case args[0] == "hosts":
		return c.println(address, name)
	case args[0] == "ahosts":
		return c.println(address, "STREAM", name)
	}
	return exit(2)
}

func ps(c *call, _ []string) error {
	table := "    PID    PGID CMD"
	for _, p := range c.system.processes.list() {
		table += fmt.Sprintf("\n%7d %7d %s", p.pid, p.group.Load(), p.name)
	}
	return c.println(table)
}
