package remote

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/internal/fault"
)

var (
	// A shell reads its line a byte at a time, so what the two share is sent once, and the supervisor's
	// part, which holds no secret, reaches it in the environment.
	attachScript = assign("rh_jobs", script("jobs"), "rh_supervise", script("supervise")) + `eval "$rh_jobs"; ` + evaluated(script("attach"))
	cancelScript = evaluated(script("jobs", "kill", "cancel"))
)

// maxOnceInput bounds RunOnce's Stdin, which is held in memory on the node so that it never meets a disk.
const maxOnceInput = 1 << 20

// RunOnce runs a command detached from the connection, and never twice at once (R3). With an id that was
// used before, it follows the first run or returns its stored outcome; only one that died with no outcome
// runs again. It waits for the node's other detached commands first. If ctx ends, the command is killed.
//
// The command's two streams share one file, so every line comes as standard output.
func (h *Host) RunOnce(ctx context.Context, id string, c Command) error {
	command, err := detachedLine(c)
	if err != nil {
		return err
	}
	folder := ".rackhand/run/" + fileName(h.node.Name)
	job := assign("rh_folder", folder, "rh_id", fileName(id), "rh_reader", reader)
	stop := func(ctx context.Context, group int) error {
		_, err := h.capture(ctx, request{urgent: true, body: job + assign("rh_group", strconv.Itoa(group)) + cancelScript})
		return err
	}

	t := newTranscript(c.Output)
	var (
		running, died, finished bool
		delivered               int
		giveUp                  time.Time
	)
	for attempt := 0; ; attempt++ {
		// Once it is known to have started, it is only followed: a command that reboots the node must not loop.
		launch := ""
		if !running {
			launch = "rh_home=$1 rh_launcher=$2; " + job + assign("rh_command", command) + `eval "$rh_script"`
		}
		reached, skip := false, delivered
		status, err := h.do(ctx, request{
			// The login makes the folder, so that it is the login's even under sudo.
			prelude: "[ -d " + folder + " ] || (umask 077; mkdir -p " + folder + ") || exit; ",
			body:    job + assign("rh_launch", launch) + attachScript,
			stop:    stop,
			note: func(word, _ string) {
				reached = true
				running, died, finished = running || word == "running", word == "died", word == "finished"
				if word == "waiting" && attempt == 0 && c.Output != nil {
					c.Output("waiting for an earlier command that is still running on the node", true)
				}
			},
			output: func(p []byte, stderr bool) {
				if !stderr { // each attachment starts from the top of the file
					seen := min(skip, len(p))
					p, skip = p[seen:], skip-seen
					delivered += len(p)
				}
				t.write(p, stderr)
			},
		})
		if died {
			return t.verdict(0, fault.Errorf(fault.Passing, "the command ended with no exit status: it was killed, or the node restarted"))
		}
		if reached || giveUp.IsZero() && errors.Is(err, errLost) {
			giveUp, attempt = time.Now().Add(h.node.Timeouts.SSH), 0
		}
		// A node that is shutting down kills the follower, whose status is not the command's.
		if err == nil && status > 128 && !finished {
			err = h.lost(io.EOF)
		}
		if fault.KindOf(err) != fault.Passing || time.Now().After(giveUp) {
			return t.verdict(status, err)
		}
		if !pause(ctx, attempt) {
			return t.verdict(0, stopDetached(ctx, stop))
		}
	}
}

// stopDetached kills a command that no session is following.
func stopDetached(ctx context.Context, stop func(context.Context, int) error) error {
	cause := fmt.Errorf("stopped: %w", ctx.Err())
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if err := stop(ctx, 0); err != nil {
		return mayRunOn(cause, err)
	}
	return cause
}

func detachedLine(c Command) (string, error) {
	line, err := c.line()
	if err != nil || c.Stdin == nil {
		return line, err
	}
	input, err := io.ReadAll(io.LimitReader(c.Stdin, maxOnceInput+1))
	if err != nil {
		return "", fmt.Errorf("read the input: %w", err)
	}
	if len(input) > maxOnceInput {
		return "", errors.New("a detached command takes at most 1 MiB of input; upload it first")
	}
	var format strings.Builder
	for _, b := range input {
		if b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' {
			format.WriteByte(b)
		} else {
			fmt.Fprintf(&format, `\%03o`, b)
		}
	}
	return "printf '" + format.String() + "' | (" + line + ")", nil
}

var unsafeInName = regexp.MustCompile(`^[.-]|[^A-Za-z0-9._-]`)

// fileName makes any text a file's name that needs no quoting. Different texts get different names.
func fileName(text string) string {
	name := unsafeInName.ReplaceAllString(text, "_")
	if name == text && name != "" && len(name) <= 100 {
		return name
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%.60s+%x", name, sum[:10])
}
