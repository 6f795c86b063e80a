package ssh

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

// Command is a script for sh. It starts in the login's home, and runs as root where ssh.sudo is set.
type Command struct {
	Script string
	Env    map[string]string
	Stdin  io.Reader
	// Output gets each line as it comes, uncleaned, in the caller's goroutine. It may be nil.
	Output func(line string, stderr bool)
}

// ExitError says that a command ran and failed.
type ExitError struct {
	Status int
	Last   string // its last line of output that wasn't empty
}

func (e *ExitError) Error() string {
	if e.Last == "" {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return fmt.Sprintf("exit status %d: %s", e.Status, e.Last)
}

// exitError turns the end of a session into the caller's error.
func (t *transcript) exitError(status int, err error) error {
	t.flush()
	if err != nil || status == 0 {
		return err
	}
	return fault.As(fault.Permanent, &ExitError{Status: status, Last: t.lastLine()})
}

// Run runs a command and waits for it. If ctx ends first, it is killed with all that it started.
func (h *Host) Run(ctx context.Context, c Command) error {
	body, err := c.line()
	if err != nil {
		return err
	}
	t := newTranscript(h.pool.redact, c.Output)
	return t.exitError(h.do(ctx, request{body: body, stdin: c.Stdin, output: t.write, stop: h.kill}))
}

const maxOutput = 16 << 20

// Output runs a script like Run, and returns what it wrote to standard output, even if it failed.
func (h *Host) Output(ctx context.Context, script string, env map[string]string) (string, error) {
	body, err := Command{Script: script, Env: env}.line()
	if err != nil {
		return "", err
	}
	return h.capture(ctx, request{body: body, stop: h.kill})
}

func (h *Host) capture(ctx context.Context, r request) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var stdout strings.Builder
	complaints := newTranscript(h.pool.redact, nil)
	r.output = func(p []byte, stderr bool) {
		switch {
		case stderr:
			complaints.write(p, true)
		case stdout.Len() > maxOutput:
			cancel()
		default:
			stdout.Write(p)
		}
	}
	status, err := h.do(ctx, r)
	if stdout.Len() > maxOutput {
		return "", fmt.Errorf("the command printed more than %d MiB", maxOutput>>20)
	}
	// Here standard output is data, so standard error explains a failure better.
	complaints.flush()
	if status != 0 && complaints.last == "" {
		complaints.write([]byte(stdout.String()), false)
	}
	return stdout.String(), complaints.exitError(status, err)
}

var (
	processScript = lazyScript("process")
	stopScript    = lazyScript("process", "kill", "stop")
)

// A sessionShell is the shell of a session on a node.
type sessionShell struct {
	group int    // its process ID, which is also its group's
	token string // tells it from later processes with that ID; empty where there is no /proc
	tag   string // the value of RACKHAND_JOB in all that it starts
}

func (l sessionShell) variables() string {
	return assign("rh_group", strconv.Itoa(l.group), "rh_leader", l.token, "rh_tag", l.tag)
}

func (h *Host) kill(ctx context.Context, l sessionShell) error {
	_, err := h.capture(ctx, request{urgent: true, body: l.variables() + stopScript()})
	return err
}

// Transcribe passes on the output of a command that runs elsewhere, as Run would, and returns its last line.
func Transcribe(r io.Reader, redact func(string) string, output func(line string, stderr bool)) (last string) {
	t, buffer := newTranscript(redact, output), make([]byte, 32<<10)
	for {
		n, err := r.Read(buffer)
		t.write(buffer[:n], false)
		if err != nil {
			t.flush()
			return t.lastLine()
		}
	}
}
