package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/dial"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

// A job is one detached command, followed over as many sessions as it takes.
type job struct {
	host      *Host
	folder    string
	variables string // tell the scripts where its files are
	output    func(line string, stderr bool)

	text      *transcript
	stored    notes // the node's file of output
	delivered int   // bytes of that file
	cut       bool  // the file is over, and the last of the output follows
	complete  bool  // all that follows is a daemon's

	running, waited bool
	finished, died  bool
	status          int
	unwritable      string // why the folder takes no data

	follower sessionShell // the last session that was to be stopped
	fate     string       // what cancel.sh found
	stopErr  error
}

func newJob(h *Host, id string, output func(string, bool)) *job {
	j := &job{host: h, folder: ".rackhand/run/" + fileName(h.pool.firstName(h.node.Name)), output: output}
	j.variables = assign("rh_folder", j.folder, "rh_id", fileName(id), "rh_reader", reader, "rh_end", storedMark)
	j.text = newTranscript(h.pool.redact, output)
	j.stored = notes{
		mark: []byte(storedMark),
		data: func(p []byte) {
			if !j.complete {
				j.text.write(p, false)
			}
		},
		note: func(string, string) {
			j.text.flush()
			j.complete = true
		},
	}
	return j
}

func (j *job) over() bool { return j.finished || j.died }

// follow attaches until the command is over, ctx ends, or the node has been silent for timeouts.ssh.
func (j *job) follow(ctx context.Context, command string) error {
	var giveUp time.Time
	for attempt := 0; ; attempt++ {
		reached, err := j.attach(ctx, command)
		if j.over() {
			return nil
		}
		if reached || giveUp.IsZero() && errors.Is(err, errLost) {
			giveUp, attempt = time.Now().Add(j.host.node.Timeouts.SSH), 0
		}
		if fault.KindOf(err) != fault.Transient || time.Now().After(giveUp) || !pause(ctx, attempt) {
			return err
		}
	}
}

// attach is one session. Unless it sees the command's end, it returns an error.
func (j *job) attach(ctx context.Context, command string) (reached bool, err error) {
	// Once it is known to have started, it is only followed: a command that reboots the node must not loop.
	launch := ""
	if !j.running {
		launch = "rh_home=$1 rh_launcher=$2; " + j.variables +
			assign("rh_command", command, "rh_blocks", strconv.Itoa(maxKept/512)) + `eval "$rh_script"`
	}
	skip := j.delivered
	status, err := j.host.do(ctx, request{
		// The login makes the folder, so that it is the login's even under sudo.
		keepsState: true,
		prelude: `rh_dir=$rh_home/` + j.folder +
			`; [ -d "$rh_dir" ] || rh_why=$(umask 077; mkdir -p "$rh_dir" 2>&1) || ` +
			`{ echo "$rh_mark unwritable ${rh_why##*: }"; exit 1; }; `,
		body: j.variables + assign("rh_launch", launch) + attachScript(),
		stop: j.cancel,
		note: func(word, rest string) {
			reached = true
			j.onNote(word, rest)
		},
		output: func(p []byte, stderr bool) {
			if stderr {
				j.text.write(p, true)
				return
			}
			// Each attachment starts from the top of the file.
			seen := min(skip, len(p))
			p, skip = p[seen:], skip-seen
			j.delivered += len(p)
			_, _ = j.stored.Write(p) // it never fails
		},
	})
	switch {
	case j.unwritable != "":
		return reached, j.diskError()
	case err != nil || j.over():
		return reached, err
	case status > 128:
		// A node that is shutting down kills the follower.
		return reached, j.host.lost(io.EOF)
	}
	// This status is not the command's, so it is no ExitError.
	j.text.flush()
	err = fmt.Errorf("rackhand's wrapper for the command failed with status %d: %s", status, j.text.lastLine())
	if j.running {
		err = fault.Errorf(fault.Transient, "%w; %w", err, ErrMayRunOn)
	}
	return reached, err
}

func (j *job) onNote(word, rest string) {
	switch word {
	case "running":
		j.running = true
	case "waiting":
		if !j.waited && j.output != nil {
			j.output("waiting for an earlier command that is still running on the node", true)
		}
		j.waited = true
	case "cut":
		j.onCut(rest)
	case "unwritable":
		j.unwritable = rest
	case "finished":
		j.finished, j.status = true, parseStatus(rest)
	case "died":
		j.died = true
	}
}

func (j *job) onCut(why string) {
	if j.cut || j.complete {
		return
	}
	j.cut, j.stored.held = true, nil
	if j.delivered >= maxKept {
		why = fmt.Sprintf("the node keeps only the first %d MiB, and the last lines", maxKept>>20)
	}
	j.text.dropPartial()
	j.text.write([]byte("[output is missing here: "+why+"]\n"), false)
}

func (j *job) diskError() error {
	return fmt.Errorf(
		"can't write to ~/%s on the node: %s; make room or fix the disk, for example with: rackhand exec %s",
		j.folder, j.unwritable, j.host.node.Name)
}

// cancel kills the follower and, unless it has finished, the command.
func (j *job) cancel(ctx context.Context, follower sessionShell) error {
	out, err := j.host.capture(ctx, request{urgent: true, body: j.variables + follower.variables() + cancelScript()})
	j.follower, j.fate, j.stopErr = follower, strings.TrimSpace(out), err
	return err
}

// resolveAfterCancel finds out what became of a command whose context has ended, and stops it if it still runs.
func (j *job) resolveAfterCancel(ctx context.Context) error {
	cause, late := dial.Stopped(ctx), timedOut(ctx)
	patience := stopTimeout
	if late {
		// A connection that has gone silent is replaced only after timeouts.ssh. This is a time-out and not Ctrl-C, so
		// we can afford to wait that long.
		patience += j.host.node.Timeouts.SSH
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	for attempt := 0; j.fate == ""; attempt++ {
		if j.stopErr != nil {
			worthRetrying := late && fault.KindOf(j.stopErr) == fault.Transient
			if !worthRetrying || !pause(ctx, attempt) {
				return mayRunOn(cause, j.stopErr)
			}
		}
		if j.cancel(ctx, j.follower) == nil {
			break
		}
	}
	switch {
	case !late:
		return cause
	case j.fate == "absent" && j.running:
		j.died = true
	case j.fate == "finished":
		j.running = true
		if err := j.follow(ctx, ""); err != nil {
			return mayRunOn(cause, err)
		}
	}
	return cause
}

// result is the command's outcome if it has one, and otherwise err.
func (j *job) result(err error) error {
	if j.cut && !j.complete {
		j.text.dropPartial()
	}
	switch {
	case j.finished:
		return j.text.exitError(j.status, nil)
	case j.died && j.unwritable != "":
		err = fmt.Errorf("%w: %w", ErrNoStatus, j.diskError())
	case j.died:
		err = fault.Errorf(fault.Transient, "%w: it was killed, or the node restarted", ErrNoStatus)
	}
	return j.text.exitError(0, err)
}
