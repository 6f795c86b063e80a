package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// Files go through sh, as commands do, and not through SFTP: its server runs as the login even where ssh.sudo is set,
// and a small sshd may have none.

// fromHome makes a path that no program takes for a flag. Scripts start in the login's home.
func fromHome(path string) string {
	switch {
	case strings.HasPrefix(path, "/"):
		return path
	case path == "~":
		return "."
	}
	return "./" + strings.TrimPrefix(path, "~/")
}

var downloadScript = lazyScript("download")

// Download streams a regular file of the host to w, and returns its size. After an error, w may have a part of it.
func Download(ctx context.Context, h *Host, from string, w io.Writer) (int64, error) {
	if strings.ContainsRune(from, 0) {
		return 0, fmt.Errorf("fetch %q: not the name of a file", from)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		size     int64
		whole    bool
		writeErr error
	)
	complaints := newTranscript(h.pool.redact, nil)
	// There is nothing to kill: cat ends when the session does.
	err := complaints.exitError(h.do(ctx, request{
		body: assign("rh_from", fromHome(from)) + downloadScript(),
		note: func(word, _ string) { whole = whole || word == "whole" },
		output: func(p []byte, stderr bool) {
			if stderr {
				complaints.write(p, true)
			} else if writeErr == nil {
				size += int64(len(p))
				if _, writeErr = w.Write(p); writeErr != nil {
					cancel()
				}
			}
		},
	}))
	if writeErr != nil {
		return size, writeErr
	}
	if err == nil && !whole {
		err = h.lost(io.EOF)
	}
	if exit, ok := errors.AsType[*ExitError](err); ok && exit.Last != "" {
		return size, fmt.Errorf("fetch %s: %s", from, exit.Last)
	} else if err != nil {
		return size, fmt.Errorf("fetch %s: %w", from, err)
	}
	return size, nil
}

// A Target is where a file is to be written, and what is there now.
type Target struct {
	Path   string
	Exists bool
	Mode   fs.FileMode // as chmod takes it
	Owner  string      // USER:GROUP
}

// A Scripter runs a script, as Host.Output does.
type Scripter interface {
	Output(ctx context.Context, script string, env map[string]string) (string, error)
}

// FindTarget works out where a file of that name goes when it is sent to a path, which may be a folder.
func FindTarget(ctx context.Context, h Scripter, to, name string) (Target, error) {
	if strings.HasSuffix(to, "/") {
		to, name = to+name, ""
	}
	out, err := h.Output(ctx, script("target"), map[string]string{"rh_to": fromHome(to), "rh_name": name})
	if err != nil {
		return Target{}, err
	}
	target := Target{Path: to}
	out, inFolder := strings.CutPrefix(out, "folder\n")
	if inFolder {
		target.Path += "/" + name
	}
	if out == "absent\n" {
		return target, nil
	}
	// As in "-rw-r--r-- 1 0 0 …". A mark for an ACL or a security label may follow the mode.
	words := strings.Fields(out)
	if len(words) < 4 || len(words[0]) < len("-rwxrwxrwx") {
		return Target{}, fmt.Errorf("can't tell the mode and owner of %s: ls printed %q",
			target.Path, out[:min(len(out), 80)])
	}
	target.Exists, target.Mode, target.Owner = true, parseMode(words[0][1:10]), words[2]+":"+words[3]
	return target, nil
}

// parseMode reads the nine letters that ls prints.
func parseMode(letters string) (mode fs.FileMode) {
	for i, letter := range []byte(letters) {
		if strings.IndexByte("rwxst", letter) >= 0 {
			mode |= 0o400 >> i
		}
		if strings.IndexByte("sStT", letter) >= 0 {
			mode |= 0o4000 >> (i / 3)
		}
	}
	return mode
}
