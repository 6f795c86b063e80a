package host

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// intercept sees each simple command first. It replaces the builtins that would reach the real machine,
// or that need to know of simulated processes.
func (s *system) intercept(ctx context.Context, args []string) ([]string, error) {
	c := s.caller(ctx)
	if c.process == nil {
		return nil, errKilled
	}
	if len(args) == 1 && args[0] == "return" { // the interpreter would return 0
		return []string{"return", strconv.Itoa(interp.HandlerCtx(ctx).LastExitStatus)}, nil
	}
	if ifs := interp.HandlerCtx(ctx).Env.Get("IFS"); readsOneName(args) && ifs.IsSet() && ifs.String() == "" {
		if line, ok := takeLine(c.stdin); ok {
			return []string{"eval", args[2] + "='" + strings.ReplaceAll(line, "'", `'"'"'`) + "'"}, nil
		}
	}
	args, err := c.replace(args)
	if err != nil {
		c.report("sh", err)
		return []string{hidden + "status", "2"}, nil
	}
	return args, nil
}

func readsOneName(args []string) bool {
	return len(args) == 3 && args[0] == "read" && args[1] == "-r" && syntax.ValidName(args[2])
}

func (c *call) replace(args []string) ([]string, error) {
	name, rest := args[0], args[1:]
	switch name {
	case hidden + "fork":
		job, err := c.system.fork(c.process, "sh")
		if err != nil {
			return nil, err
		}
		job.simple.Store(len(rest) > 0 && rest[0] == "simple")
		c.process.jobs.Store(strconv.Itoa(job.pid), job)
		return []string{"eval", fmt.Sprintf("%s=%d", varLast, job.pid)}, nil
	case "eval":
		script, err := rewrite(strings.Join(rest, " "))
		return []string{"eval", script}, err
	case ".", "source":
		if len(rest) == 0 {
			return nil, errors.New(name + " needs a file")
		}
		script, err := c.readFile(rest[0])
		if err == nil {
			script, err = rewrite(script)
		}
		// As a function, so that it can return.
		return []string{"eval", hidden + "source() { :\n" + script + "\n}; " + hidden + `source "$@"`}, err
	case "trap":
		return trap(rest)
	case "exec":
		if len(rest) > 0 {
			return append([]string{"exec", hidden + "exec"}, rest...), nil
		}
	case "umask":
		if len(rest) == 0 {
			return []string{"echo", fmt.Sprintf("%04o", c.umask)}, nil
		}
		mask, err := strconv.ParseUint(rest[0], 8, 9)
		return []string{"eval", fmt.Sprintf("%s=%o", varUmask, mask)}, err
	case "ulimit":
		if len(rest) != 2 || rest[0] != "-f" {
			return nil, errors.New("the lab has only ulimit -f BLOCKS")
		}
		blocks, err := strconv.ParseUint(rest[1], 10, 32)
		return []string{"eval", fmt.Sprintf("%s=%d", varLimit, blocks*512)}, err
	case "command", "builtin":
		return c.command(rest)
	case "type":
		return c.command(append([]string{"-v"}, rest...))
	case "pwd":
		return args[:1], nil
	case "kill", "wait":
		return append([]string{hidden + name}, rest...), nil
	case "shopt", "alias":
		return nil, errors.New("the lab has no " + name)
	}
	return args, nil
}

func (c *call) command(args []string) ([]string, error) {
	switch {
	case len(args) == 0:
		return []string{":"}, nil
	case args[0] == "-v":
		return append([]string{hidden + "which"}, args[1:]...), nil
	case args[0] == "--" || args[0] == "-p":
		return c.command(args[1:])
	case interp.IsBuiltin(args[0]):
		return c.replace(args)
	}
	return append([]string{"/usr/bin/env"}, args...), nil
}

// trap keeps only the trap on exit, since no simulated signal can be caught.
func trap(args []string) ([]string, error) {
	for i, condition := range args {
		if i > 0 && (condition == "EXIT" || condition == "0") {
			script, err := rewrite(args[0])
			return []string{"trap", strings.TrimSpace(script), "EXIT"}, err
		}
	}
	return []string{":"}, nil
}

// shellWork is what the replaced builtins do, in the shell's own process.
var shellWork map[string]program

func init() {
	status := func(args []string) int { n, _ := strconv.Atoi(strings.Join(args, "")); return n }
	shellWork = map[string]program{
		"status": func(_ *call, args []string) error { return exit(status(args)) },
		"exit":   func(c *call, args []string) error { c.system.processes.exit(c.process, status(args)); return nil },
		"exec":   execProgram,
		"kill":   kill,
		"wait":   wait,
		"which":  which,
	}
	programs["kill"], programs["which"] = kill, which
}

// execProgram runs a program in place of this one.
func execProgram(c *call, args []string) error {
	if len(args) == 0 {
		return errors.New("missing command")
	}
	c.process.simple.Store(false)
	return exit(c.run(args))
}

func which(c *call, names []string) (err error) {
	for _, name := range names {
		found := c.lookUp(name)
		if found == "" && interp.IsBuiltin(name) {
			found = name
		}
		if found == "" {
			err = exit(1)
		} else if err := c.println(found); err != nil {
			return err
		}
	}
	return err
}

func wait(c *call, ids []string) error {
	all, status := len(ids) == 0, 0
	if all {
		for id := range c.process.jobs.Range {
			ids = append(ids, id.(string))
		}
	}
	for _, id := range ids {
		status = 127
		if job, ok := c.process.jobs.LoadAndDelete(id); ok {
			select {
			case <-job.(*process).done:
				status = job.(*process).status
			case <-c.process.done:
			}
		}
	}
	if all {
		return nil
	}
	return exit(status)
}

var signals = map[string]int{
	"0": 0, "HUP": 1, "1": 1, "INT": 2, "2": 2, "QUIT": 3, "3": 3, "KILL": sigKill,
	"9": sigKill, "TERM": sigTerm, "15": sigTerm,
}

func kill(c *call, args []string) error {
	name := "TERM"
	if len(args) > 1 && args[0] == "-s" {
		name, args = args[1], args[2:]
	} else if len(args) > 1 && args[0] != "--" && strings.HasPrefix(args[0], "-") {
		name, args = args[0][1:], args[1:]
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	signal, ok := signals[strings.TrimPrefix(name, "SIG")]
	if !ok || len(args) == 0 {
		return errors.New("usage: kill [-0|-HUP|-INT|-QUIT|-KILL|-TERM] ID")
	}
	return each(args, func(arg string) error {
		id, err := strconv.Atoi(arg)
		if id == 0 {
			id = -int(c.process.group.Load())
		}
		if err != nil || !c.system.processes.kill(func(p *process) bool {
			return p.pid == id || int(p.group.Load()) == -id
		}, signal) {
			return fmt.Errorf("%s: no such process", arg)
		}
		return nil
	})
}
