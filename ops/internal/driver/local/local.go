// Package local runs the steps that run on this machine.
package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/ssh"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	pollPeriod = 50 * time.Millisecond
	// stopGrace is how long a command gets to clean up before it is killed.
	stopGrace = 5 * time.Second
)

// supervisor outlives a rackhand that is killed. It holds the node's lock as file 3, and writes the outcome there.
// The command doesn't get that file, or a daemon that it starts would keep the lock. The script comes in the
// environment, since it may hold a secret.
const supervisor = `trap : TERM
sh -c 'eval "unset RACKHAND_COMMAND; $RACKHAND_COMMAND"' 3>&-
status=$?
echo "$1 $status" >&3
exit $status`

// Runner runs commands for the nodes of one inventory.
type Runner struct {
	// Inventory is the file's path. Commands start in its folder.
	Inventory string
	Redact    func(string) string
}

// RunOnce runs a command for a node, and never two at once for the same node. If a command with that id was started by
// a rackhand that has since been killed, it waits for that one and returns its outcome.
// If ctx ends, the command is stopped with all that it started.
func (r Runner) RunOnce(ctx context.Context, node, id string, c ssh.Command) error {
	lock, err := r.lock(ctx, node, c)
	if err != nil {
		return err
	}
	defer lock.Close()
	outcome, err := io.ReadAll(lock)
	if err != nil {
		return err
	}
	if text, same := strings.CutPrefix(strings.TrimSpace(string(outcome)), id+" "); same {
		c.Output("it ended after rackhand had stopped, so the rest of its output is lost", true)
		if status, err := strconv.Atoi(text); err == nil {
			return exitError(status, "")
		}
	}
	if err := lock.Truncate(0); err != nil {
		return err
	}
	err = r.run(ctx, lock, id, c)
	if err != nil && ctx.Err() != nil {
		return errors.Join(fault.As(fault.Transient, ctx.Err()), lock.Truncate(0)) // being stopped is no outcome
	}
	return err
}

func (r Runner) lock(ctx context.Context, node string, c ssh.Command) (*os.File, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("a local step needs a folder for its outcome: %w", err)
	}
	dir := filepath.Join(cache, "rackhand", "local")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("a local step needs a folder for its outcome: %w; set XDG_CACHE_HOME", err)
	}
	name := fmt.Sprintf("%.32x", sha256.Sum256([]byte(r.Inventory+"\x00"+node)))
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	for tries := 0; ; tries++ {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case err == nil:
			return f, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, errors.Join(fmt.Errorf("locking %s: %w", f.Name(), err), f.Close())
		case ctx.Err() != nil:
			return nil, errors.Join(fmt.Errorf("an earlier run's local command: %w", ssh.ErrMayRunOn), f.Close())
		case tries == 1:
			c.Output("waiting for a command that an earlier run started", true)
		}
		time.Sleep(pollPeriod)
	}
}

func (r Runner) run(ctx context.Context, lock *os.File, id string, c ssh.Command) error {
	// Output goes to a file with no name. A pipe would kill the command when rackhand is killed.
	output, err := os.CreateTemp("", "rackhand-")
	if err != nil {
		return fmt.Errorf("make room for a command's output: %w", err)
	}
	defer output.Close()
	writer, err := os.OpenFile(output.Name(), os.O_WRONLY|os.O_APPEND, 0)
	if err = errors.Join(err, os.Remove(output.Name())); err != nil {
		return err
	}
	defer writer.Close()

	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", supervisor, "sh", id)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = filepath.Dir(r.Inventory), writer, writer, []*os.File{lock}
	cmd.Env = append(cmd.Environ(), "RACKHAND_COMMAND="+c.Script)
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// A session of its own makes it a group, and keeps it off the console's terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // its state says all
		if ctx.Err() != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		}
	}()
	last := ssh.Transcribe(&growingFile{file: output, ended: ended}, r.Redact, c.Output)
	<-ended
	if status := cmd.ProcessState.ExitCode(); status >= 0 {
		return exitError(status, last)
	}
	return fault.As(fault.Transient, ssh.ErrNoStatus)
}

func exitError(status int, last string) error {
	if status == 0 {
		return nil
	}
	return fault.As(fault.Permanent, &ssh.ExitError{Status: status, Last: last})
}

// A growingFile has no end until the command has ended.
type growingFile struct {
	file  *os.File
	ended <-chan struct{}
}

func (g *growingFile) Read(p []byte) (int, error) {
	for {
		over := false
		select {
		case <-g.ended:
			over = true
		default:
		}
		n, err := g.file.Read(p)
		if n > 0 || over || !errors.Is(err, io.EOF) {
			return n, err
		}
		select {
		case <-g.ended:
		case <-time.After(pollPeriod):
		}
	}
}
