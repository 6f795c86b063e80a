package tui

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	tea "github.com/charmbracelet/bubbletea"
	"golang.org/x/sys/unix"

	"github.com/rackhand/rackhand/inventory"
)

func editInventory(m *model) {
	path := fileToEdit(m.inv, m.state.BadEdit)
	m.cmds = append(m.cmds,
		tea.Exec(editor{screen: m.onScreen, term: m.term, path: path}, func(err error) tea.Msg {
			return later(func() {
				m.takeMouse()
				if err != nil {
					m.message = "the editor failed: " + err.Error()
				}
			})
		}))
}

// fileToEdit is the main file or, after an edit that went wrong, the file with the first problem.
func fileToEdit(inv *inventory.Inventory, badEdit error) string {
	if problems, ok := errors.AsType[inventory.Problems](badEdit); ok && len(problems) > 0 {
		return problems[0].File
	}
	return inv.Path
}

// ownStreams is for a command that knows the terminal already.
type ownStreams struct{}

func (ownStreams) SetStdin(io.Reader)  {}
func (ownStreams) SetStdout(io.Writer) {}
func (ownStreams) SetStderr(io.Writer) {}

// editor runs as a job of its own. In the console's process group, a Ctrl-C or Ctrl-Z that was meant
// for it would cancel or freeze every run.
type editor struct {
	ownStreams
	screen context.Context
	term   terminal
	path   string
}

func (e editor) Run() error {
	program := cmp.Or(e.term.getenv("VISUAL"), e.term.getenv("EDITOR"), "vi")
	cmd := exec.Command("sh", "-c", program+` "$1"`, "sh", e.path)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = e.term.in, e.term.out, e.term.out
	tty := int(e.term.in.Fd())
	group, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setpgid: true, Foreground: err == nil && group == syscall.Getpgrp(), Ctty: tty,
	}
	if cmd.SysProcAttr.Foreground {
		defer takeTerminal(tty)
	}
	changed := make(chan os.Signal, 1)
	signal.Notify(changed, syscall.SIGCHLD)
	defer signal.Stop(changed)
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for job := -cmd.Process.Pid; ; {
		select {
		case err := <-ended:
			return err
		case <-changed: // there is no shell to bring a suspended editor back
			_ = syscall.Kill(job, syscall.SIGCONT)
		case <-e.screen.Done():
			_ = syscall.Kill(job, syscall.SIGHUP)
			return nil
		}
	}
}

// takeTerminal puts this process in the foreground again.
func takeTerminal(tty int) {
	signal.Ignore(syscall.SIGTTOU)                                      // which asking from the background brings
	_ = unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, syscall.Getpgrp()) // it fails only for a terminal that has gone
}
