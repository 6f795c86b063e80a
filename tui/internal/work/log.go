package work

import (
	"context"
	"slices"
	"time"

	"github.com/rackhand/rackhand/ops/fleet"
)

const (
	// LogLines is how much of a log is kept for scrolling.
	LogLines  = 2000
	logPeriod = 250 * time.Millisecond
)

// Log is the end of the log of the nodes that are being followed.
type Log struct {
	Nodes []string
	Lines []fleet.LogLine
	Read  bool // the store has answered
	Err   error
}

// Follow keeps State.Log up with those nodes, and no longer with any others. It asks the store, so
// it also sees the work of other processes.
func (c *Crew) Follow(nodes []string) {
	c.unfollow()
	c.change(func(s *State) { s.Log = Log{Nodes: nodes} })
	if len(nodes) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(c.ctx)
	c.unfollow = cancel
	c.wg.Go(func() { c.follow(ctx, Log{Nodes: nodes}) })
}

func (c *Crew) follow(ctx context.Context, log Log) {
	for after := int64(0); ; {
		lines, err := c.engine.Logs(ctx, log.Nodes, after, LogLines)
		if len(lines) > 0 || !log.Read || (err == nil) != (log.Err == nil) {
			if len(lines) > 0 {
				after = lines[len(lines)-1].ID
			}
			all := slices.Concat(log.Lines, lines)
			log.Lines, log.Read, log.Err = all[max(0, len(all)-LogLines):], true, err
			c.change(func(s *State) {
				if ctx.Err() == nil {
					s.Log = log
				}
			})
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(logPeriod):
		}
	}
}
