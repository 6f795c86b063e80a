package work

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

const (
	// LogLines is how much of a log is kept for scrolling.
	LogLines = 2000
	// savedLines bounds a saved log, which is read into memory.
	savedLines = 200_000
	logPeriod  = 250 * time.Millisecond
)

// Subject is whose log is meant. The zero value is nobody's.
type Subject struct {
	Nodes []string // nil with All
	All   bool
}

// Equal reports whether both are the same.
func (s Subject) Equal(other Subject) bool {
	// Lists of marks are replaced and never edited, so a long one is seldom compared in full.
	same := len(s.Nodes) == len(other.Nodes) && (len(s.Nodes) == 0 || &s.Nodes[0] == &other.Nodes[0])
	return s.All == other.All && (same || slices.Equal(s.Nodes, other.Nodes))
}

// Log is the end of the log that is being followed.
type Log struct {
	Subject
	Lines []fleet.LogLine
	Read  bool // the store has answered
	Err   error
}

// Follow keeps State.Log up with that subject, and no longer with another. It asks the store, so
// it also sees the work of other processes.
func (runner *Runner) Follow(subject Subject) {
	runner.unfollow()
	runner.change(func(s *State) { s.Log = Log{Subject: subject} })
	if len(subject.Nodes) == 0 && !subject.All {
		return
	}
	ctx, cancel := context.WithCancel(runner.ctx)
	runner.unfollow = cancel
	runner.wg.Go(func() { runner.follow(ctx, Log{Subject: subject}) })
}

func (runner *Runner) follow(ctx context.Context, log Log) {
	for after, again := int64(0), true; again; again = pause(ctx, logPeriod) {
		engine, giveBack := runner.borrow()
		lines, err := engine.Logs(ctx, log.Nodes, after, LogLines)
		giveBack()
		if len(lines) == 0 && log.Read && (err == nil) == (log.Err == nil) {
			continue
		}
		if len(lines) > 0 {
			after = lines[len(lines)-1].ID
		}
		kept := log.Lines[max(0, len(log.Lines)+len(lines)-LogLines):]
		log.Lines, log.Read, log.Err = slices.Concat(kept, lines), true, err
		runner.change(func(s *State) {
			if ctx.Err() == nil {
				s.Log = log
			}
		})
	}
}

// SaveLog writes what the store has of a log to a new file. A notice says how that went.
func (runner *Runner) SaveLog(subject Subject, path string) {
	runner.do(func(engine Engine) {
		lines, err := engine.Logs(runner.work, subject.Nodes, 0, savedLines)
		if err == nil {
			err = writeLog(path, lines)
		}
		if err != nil {
			runner.notice("The log was not saved: " + err.Error())
		} else {
			runner.notice(fmt.Sprintf("Saved %d lines in %s", len(lines), path))
		}
	})
}

func writeLog(path string, lines []fleet.LogLine) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	for _, line := range lines {
		fmt.Fprintf(w, "%s %s: %s\n", line.Time.Local().Format(time.RFC3339), fleet.Clean(line.Node),
			fleet.Clean(line.Text))
	}
	return errors.Join(w.Flush(), file.Close())
}
