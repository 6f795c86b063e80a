package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"mvdan.cc/sh/v3/interp"
)

// typeAhead is how many keys wait for a busy shell. Further ones are lost.
const typeAhead = 4096

// A terminal is a pty, or the serial port.
type terminal struct {
	out           io.Writer
	keys          chan byte
	rows, columns atomic.Uint32
	// interrupt is set while a command runs.
	interrupt atomic.Pointer[func()]
}

func newTerminal(out io.Writer) *terminal {
	return &terminal{out: &serial{w: out}, keys: make(chan byte, typeAhead)}
}

func (t *terminal) Write(p []byte) (int, error) {
	_, err := t.out.Write(bytes.ReplaceAll(p, []byte("\n"), []byte("\r\n")))
	return len(p), err
}

func (t *terminal) press(keys []byte) {
	for _, key := range keys {
		if stop := t.interrupt.Load(); key == ctrlC && stop != nil {
			(*stop)()
			continue
		}
		select {
		case t.keys <- key:
		default:
		}
	}
}

const ctrlC, ctrlD, backspace, del = 0x03, 0x04, 0x08, 0x7F

// readLine echoes what is typed. It reports false at the end of input.
func (t *terminal) readLine(ctx context.Context) (string, bool) {
	var line []byte
	for {
		select {
		case <-ctx.Done():
			return "", false
		case key := <-t.keys:
			switch {
			case key == '\r' || key == '\n':
				fmt.Fprintln(t)
				return string(line), true
			case key == ctrlC:
				fmt.Fprintln(t, "^C")
				return "", true
			case key == ctrlD && len(line) == 0:
				fmt.Fprintln(t)
				return "", false
			case (key == backspace || key == del) && len(line) > 0:
				line = line[:len(line)-1]
				fmt.Fprint(t, "\b \b")
			case key >= ' ' && key != del:
				line = append(line, key)
				_, _ = t.Write([]byte{key})
			}
		}
	}
}

func init() {
	programs["stty"] = func(c *call, args []string) error {
		found, ok := c.system.terminals.Load(c.process.group.Load())
		switch {
		case !ok:
			return errors.New("not a terminal")
		case len(args) != 1 || args[0] != "size":
			return errors.New("the lab has only: stty size")
		}
		t := found.(*terminal)
		return c.println(fmt.Sprint(t.rows.Load(), t.columns.Load()))
	}
}

// interact is a login shell. It runs one line at a time, and its commands get no input.
func (s *system) interact(ctx context.Context, t *terminal) (status int) {
	login := s.login(nil, t, t)
	var err error
	if login.process, err = s.fork(nil, "sh"); err != nil {
		return 1
	}
	defer func() { s.processes.exit(login.process, status) }()
	s.terminals.Store(login.process.group.Load(), t)
	defer s.terminals.Delete(login.process.group.Load())
	runner, err := login.newRunner(nil)
	if err != nil {
		return login.report("sh", err)
	}
	for login.process.ctx.Err() == nil {
		fmt.Fprintf(t, "root@%s:%s# ", s.host.config.Name, runner.Dir)
		line, ok := t.readLine(ctx)
		if !ok {
			break
		}
		var exited bool
		status, exited = login.runTyped(ctx, t, runner, line)
		if exited {
			break
		}
	}
	return status
}

func (c *call) runTyped(
	ctx context.Context, t *terminal, runner *interp.Runner, line string,
) (status int, exited bool) {
	file, err := parse(line)
	if err != nil {
		return c.report("sh", err), false
	}
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := func() {
		cancel()
		c.system.processes.kill(func(p *process) bool {
			return p != c.process && p.group.Load() == c.process.group.Load()
		}, sigTerm)
	}
	t.interrupt.Store(&stop)
	defer t.interrupt.Store(nil)
	defer context.AfterFunc(ctx, stop)()
	// A whole file would end the shell.
	for _, statement := range file.Stmts {
		err := runner.Run(running, statement)
		code, _ := errors.AsType[interp.ExitStatus](err)
		status = int(code)
		if running.Err() != nil {
			fmt.Fprintln(t, "^C")
			return 130, false
		} else if runner.Exited() {
			return status, true
		}
	}
	return status, false
}

func (s *system) login(stdin io.Reader, stdout, stderr io.Writer) *call {
	return &call{
		system: s, dir: home, umask: 0o022, stdin: stdin, stdout: stdout, stderr: stderr,
		env: map[string]string{
			"HOME": home, "USER": "root", "LOGNAME": "root", "SHELL": "/bin/sh", "PATH": "/usr/local/bin:/usr/bin:/bin",
		},
	}
}

// Type sends keys to the serial port. They are lost unless a system is up.
func (h *Host) Type(keys []byte) {
	if s := h.running(); s != nil && s.prompting.Load() {
		s.port.press(keys)
	}
}

// getty offers a shell on the serial port, for as long as the system is up.
func (s *system) getty() {
	for s.prompting.Store(true); s.ctx.Err() == nil; {
		fmt.Fprintf(s.port, "\n%s is up. Press Enter for a shell: ", s.host.config.Name)
		if _, ok := s.port.readLine(s.ctx); ok {
			s.interact(s.ctx, s.port)
		}
	}
}
