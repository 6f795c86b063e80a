package ssh

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/rackhand/rackhand/internal/lazy"
)

var (
	// A shell reads its line a byte at a time, so what the two share is sent once, and the supervisor's
	// part, which holds no secret, reaches it in the environment.
	attachScript = sync.OnceValue(func() string {
		return assign("rh_jobs", script("process", "jobs"), "rh_supervise", script("supervise")) +
			`eval "$rh_jobs"; ` + evaluated(script("attach"))
	})
	cancelScript = lazyScript("process", "jobs", "kill", "cancel")

	// commandPrelude runs in the command's own shell, which is given the folder and the login's umask.
	// That shell has a claim of its own, in case the supervisor alone is killed.
	commandPrelude = sync.OnceValue(func() string {
		return processScript() + `; rh_identify $$ && printf '' 2>/dev/null >"$1/claim.$rh_token"; ` +
			`umask "$2"; exec </dev/null; `
	})
)

const (
	// maxOnceInput bounds RunOnce's Stdin, which is held in memory on the node so that it never meets a disk.
	maxOnceInput = 1 << 20
	// maxKept bounds the output that a node keeps of one command.
	maxKept = 16 << 20
	// storedMark starts the line that follows a command's output in its file.
	storedMark = "\x1erackhand end"
)

// ErrNoStatus says that a detached command is over, and left no exit status.
var ErrNoStatus = errors.New("the command ended with no exit status")

// RunOnce runs a command detached from the connection, and never twice at once. With an id that was
// used before, it follows the first run or returns its stored outcome; only one that died with no outcome
// runs again. It waits for the node's other detached commands first.
//
// If ctx ends, the command is killed with all that it started. If its deadline has passed, but the node
// has an exit status, that is the result. ErrMayRunOn says that the node could not be asked.
//
// The command's two streams share one file, so every line comes as standard output.
func (h *Host) RunOnce(ctx context.Context, id string, c Command) error {
	command, err := detachedLine(c)
	if err != nil {
		return err
	}
	j := newJob(h, id, c.Output)
	err = j.follow(ctx, commandPrelude()+command)
	if ctx.Err() != nil && !j.over() {
		err = j.resolveAfterCancel(ctx)
	}
	return j.result(err)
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

var unsafeInName = lazy.Regexp(`^[.-]|[^A-Za-z0-9._-]`)

// fileName makes any text a file's name that needs no quoting. Different texts get different names.
func fileName(text string) string {
	name := unsafeInName().ReplaceAllString(text, "_")
	if name == text && name != "" && len(name) <= 100 {
		return name
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%.60s+%x", name, sum[:10])
}
