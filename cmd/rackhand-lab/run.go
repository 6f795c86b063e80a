package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rackhand/rackhand/examples/lab"
)

// withRack starts a rack, and keeps it until use returns. Signals are use's to handle.
func withRack(config lab.Config, use func(*lab.Rack, <-chan os.Signal) error) error {
	// Caught and not ignored, as a child would inherit the ignoring.
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)

	rack, err := lab.Start(config)
	if err != nil {
		return err
	}
	defer func() {
		if err := rack.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "rackhand-lab: cleaning up:", err)
		}
	}()
	control, err := serveControl(rack)
	if err != nil {
		return err
	}
	defer control.Close()
	return use(rack, signals)
}

// run keeps a rack until the command ends or, with none, until a signal comes.
func run(config lab.Config, command []string) error {
	return withRack(config, func(rack *lab.Rack, signals <-chan os.Signal) error {
		if len(command) > 0 {
			return runCommand(command, rack.Inventory(), signals)
		}
		fmt.Println(exportLine(rack))
		fmt.Fprintf(os.Stderr,
			"The lab has %d nodes. Paste that line into another shell, and run rackhand there. Ctrl-C ends the lab.\n",
			len(config.Nodes))
		<-signals
		return nil
	})
}

func exportLine(rack *lab.Rack) string {
	return fmt.Sprintf("export %s='%s'", inventoryVariable, strings.ReplaceAll(rack.Inventory(), "'", `'\''`))
}

func runCommand(command []string, inventory string, signals <-chan os.Signal) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Set in this process, so that the command itself is looked up there too.
	path := slices.Insert(filepath.SplitList(os.Getenv("PATH")), 0, filepath.Dir(self))
	err = errors.Join(
		os.Setenv("PATH", strings.Join(path, string(os.PathListSeparator))),
		os.Setenv(inventoryVariable, inventory),
		os.Unsetenv("SSH_AUTH_SOCK"))
	if err != nil {
		return err
	}
	select {
	case sig := <-signals: // it came while the rack was starting
		return &exitError{code: 128 + int(sig.(syscall.Signal))}
	default:
	}

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &exitError{exitNotFound, fmt.Errorf("%s: command not found", command[0])}
	} else if err != nil {
		return &exitError{exitCannotRun, err}
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			// The terminal has sent Ctrl-C to the command too, and a second one would mean "stop at once".
			if typed := sig == os.Interrupt || sig == syscall.SIGQUIT; !typed || !inForeground() {
				_ = cmd.Process.Signal(sig) // it may just have ended
			}
		case err := <-done:
			exit, ok := errors.AsType[*exec.ExitError](err)
			if !ok {
				return err
			}
			if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return &exitError{code: 128 + int(status.Signal())}
			}
			return &exitError{code: exit.ExitCode()}
		}
	}
}

// inForeground reports whether a terminal's keys signal this process's group.
func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
