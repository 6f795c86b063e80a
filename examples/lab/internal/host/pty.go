package host

import (
	"context"

	"golang.org/x/crypto/ssh"
)

// pty is the terminal of an SSH session, once its client has asked for one.
type pty struct {
	*terminal
	channel ssh.Channel
}

// resize takes the requests that give a size, and reports whether this was one.
func (p *pty) resize(request *ssh.Request) bool {
	var open struct {
		Term                         string
		Columns, Rows, Width, Height uint32
		Modes                        string
	}
	var change struct{ Columns, Rows, Width, Height uint32 }
	switch {
	case request.Type == "pty-req" && p.terminal == nil && ssh.Unmarshal(request.Payload, &open) == nil:
		p.terminal = newTerminal(p.channel)
		change.Columns, change.Rows = open.Columns, open.Rows
	case request.Type == "window-change" && p.terminal != nil && ssh.Unmarshal(request.Payload, &change) == nil:
	default:
		return false
	}
	p.rows.Store(change.Rows)
	p.columns.Store(change.Columns)
	return true
}

// shell runs until the shell exits or its client goes.
func (p *pty) shell(s *system) {
	defer p.channel.Close()
	ctx, hangUp := context.WithCancel(s.ctx)
	defer hangUp()
	go func() {
		defer hangUp()
		for buf := make([]byte, 1024); ; {
			n, err := p.channel.Read(buf)
			p.press(buf[:n])
			if err != nil {
				return
			}
		}
	}()
	if status := s.interact(ctx, p.terminal); s.ctx.Err() == nil {
		_, _ = p.channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
	}
}
