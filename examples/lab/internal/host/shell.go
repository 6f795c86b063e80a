package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
)

func init() {
	programs["sh"] = withFlags("ceuxsl", 0, sh)
	programs["bash"] = programs["sh"]
}

func sh(c *call, f flags, args []string) (err error) {
	name, script := "sh", ""
	switch {
	case f.has("c") && len(args) == 0:
		return errors.New("-c needs a command")
	case f.has("c"):
		script, args = args[0], args[1:]
		if len(args) > 0 {
			name, args = args[0], args[1:]
		}
	case f.has("s") || len(args) == 0:
		script, err = c.readFile("-")
	default:
		name, args = args[0], args[1:]
		script, err = c.readFile(name)
	}
	if err != nil {
		return err
	}
	file, err := parse(script)
	if err != nil {
		c.report("sh", err)
		return exit(2)
	}
	file.Name = name
	var params []string
	for _, option := range []string{"e", "u", "x"} {
		if f.has(option) {
			params = append(params, "-"+option)
		}
	}
	runner, err := c.newRunner(append(append(params, "--"), args...))
	if err != nil {
		return err
	}
	// Background jobs outlive their shell, so the context is the boot's. The handlers notice a kill.
	err = runner.Run(c.system.ctx, file)
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		return exit(status)
	}
	return err
}

func (c *call) newRunner(params []string) (*interp.Runner, error) {
	s, pid := c.system, strconv.Itoa(c.process.pid)
	env := environ{"HOME": home, "UID": "0", "EUID": "0", "GID": "0"}
	for name, value := range c.env {
		env[name] = value
	}
	env[varPID], env[varShell], env[varLast], env[varUmask] = pid, pid, "", fmt.Sprintf("%o", c.umask)
	runner, err := interp.New(
		interp.Env(env), interp.Dir("/"), interp.Params(params...), interp.StdIO(c.stdin, c.stdout, c.stderr),
		interp.CallHandler(s.intercept),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return s.execute }),
		interp.OpenHandler(func(ctx context.Context, name string, flag int, _ fs.FileMode) (io.ReadWriteCloser, error) {
			c := s.caller(ctx)
			if c.process == nil {
				return nil, errKilled
			}
			return c.open(name, flag)
		}),
		interp.ReadDirHandler2(func(ctx context.Context, name string) ([]fs.DirEntry, error) {
			return s.caller(ctx).readDir(name)
		}),
		interp.StatHandler(func(ctx context.Context, name string, _ bool) (fs.FileInfo, error) {
			return s.caller(ctx).stat(name)
		}),
		interp.AccessHandler(func(ctx context.Context, name string, mode interp.AccessMode) error {
			info, err := s.caller(ctx).stat(name)
			if err == nil && mode&interp.AccessExec != 0 && info.Mode()&0o111 == 0 {
				return fs.ErrPermission
			}
			return err
		}),
	)
	if err != nil {
		return nil, err
	}
	runner.Dir = c.dir
	// The interpreter opens some names under its first TMPDIR directly, so it gets one that can't exist.
	temp, had := env["TMPDIR"]
	env["TMPDIR"] = "/dev/null/none"
	runner.Reset()
	env["TMPDIR"] = temp
	if !had {
		delete(env, "TMPDIR")
	}
	return runner, nil
}

// environ is a set of exported variables.
type environ map[string]string

func (e environ) Get(name string) expand.Variable {
	if value, ok := e[name]; ok {
		return expand.Variable{Set: true, Exported: true, Kind: expand.String, Str: value}
	}
	return expand.Variable{}
}

func (e environ) Each(yield func(string, expand.Variable) bool) {
	for name := range e {
		if !yield(name, e.Get(name)) {
			return
		}
	}
}

// caller describes the shell code that reached a handler. Its process is nil if that was killed.
func (s *system) caller(ctx context.Context) *call {
	hc := interp.HandlerCtx(ctx)
	pid, _ := strconv.Atoi(hc.Env.Get(varPID).String())
	umask, _ := strconv.ParseUint(hc.Env.Get(varUmask).String(), 8, 9)
	limit, _ := strconv.ParseInt(hc.Env.Get(varLimit).String(), 10, 64)
	return &call{
		system: s, process: s.processes.find(pid), dir: hc.Dir, umask: fs.FileMode(umask), fileLimit: limit,
		env: map[string]string{"PATH": hc.Env.Get("PATH").String()}, stdin: hc.Stdin,
		stdout: hc.Stdout, stderr: hc.Stderr,
	}
}

// execute runs every command that is neither a builtin nor a function.
func (s *system) execute(ctx context.Context, args []string) error {
	c := s.caller(ctx)
	if c.process == nil {
		return errKilled
	}
	for name, value := range interp.HandlerCtx(ctx).Env.Each {
		if value.Exported && value.IsSet() && !strings.HasPrefix(name, hidden) {
			c.env[name] = value.String()
		} else {
			delete(c.env, name)
		}
	}
	var status int
	switch name := strings.TrimPrefix(args[0], hidden); {
	case name != args[0] && shellWork[name] != nil:
		status = c.report(name, shellWork[name](c, args[1:]))
	case c.process.simple.Swap(false):
		status = c.run(args)
	default:
		status = c.spawn(args)
	}
	if status != 0 {
		return interp.ExitStatus(status)
	}
	return nil
}
