package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const maxOutput = 16 << 20

// Local is this machine. Scripts start in Dir, and TCP goes through Dialer.
type Local struct {
	Dir    string
	Dialer dial.Dialer
	// Redact takes the secrets out of a line of output, before an error quotes a part of it.
	Redact func(string) string
}

// Dial implements Machine.
func (l Local) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := l.Dialer
	if network == "unix" {
		dialer = &dial.Direct{} // a path is this machine's, even with a jump host
	}
	conn, err := dialer.DialContext(ctx, network, address)
	switch {
	case err == nil:
		return conn, nil
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("this user may not connect to %s", address)
	case network == "unix" && errors.Is(err, syscall.EINVAL):
		return nil, fmt.Errorf("the path %s is too long for a socket", address)
	case fault.KindOf(err) == fault.Rejected:
		return nil, err
	}
	return nil, noAnswer(ctx, address, err)
}

// Output implements Machine.
func (l Local) Output(ctx context.Context, script string, env map[string]string) (string, error) {
	return l.run(ctx, script, env, nil)
}

// Feed implements Machine.
func (l Local) Feed(ctx context.Context, script string, env map[string]string, input string) error {
	_, err := l.run(ctx, script, env, strings.NewReader(input))
	return err
}

func (l Local) run(ctx context.Context, script string, env map[string]string, input io.Reader) (string, error) {
	// Output goes to files. A daemon that the script starts would hold a pipe open, or die when it was closed.
	var streams [2]*os.File
	for i := range streams {
		f, err := os.CreateTemp("", "rackhand-")
		if err != nil {
			return "", fmt.Errorf("make room for a command's output: %w", err)
		}
		defer f.Close()
		_ = os.Remove(f.Name())
		streams[i] = f
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = l.Dir, input, streams[0], streams[1]
	cmd.Env = cmd.Environ()
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// A session of its own makes it a group, and keeps it off the console's terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

	err := cmd.Run()
	if err != nil && ctx.Err() != nil {
		return "", fault.Errorf(fault.Transient, "the command was stopped: %w", dial.Stopped(ctx))
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status := exit.ExitCode()
		if wait, ok := exit.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
			status = 128 + int(wait.Signal())
		}
		return "", &ssh.ExitError{Status: status, Last: cmp.Or(l.lastLine(streams[1]), l.lastLine(streams[0]))}
	}
	if err != nil {
		return "", err
	}
	out, err := io.ReadAll(io.NewSectionReader(streams[0], 0, maxOutput+1))
	if len(out) > maxOutput {
		return "", fmt.Errorf("the command printed more than %d MiB", maxOutput>>20)
	}
	return string(out), err
}

func (l Local) lastLine(f *os.File) string {
	out, err := io.ReadAll(io.NewSectionReader(f, 0, maxOutput+1))
	if err != nil || len(out) > maxOutput {
		return ""
	}
	text := strings.TrimSpace(string(out))
	return ssh.Excerpt(l.Redact, text[strings.LastIndexByte(text, '\n')+1:])
}
