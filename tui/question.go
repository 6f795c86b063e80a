package tui

import (
	"context"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/rackhand/rackhand/internal/prompt"
)

// lendTo has the console step aside while a login asks for a passphrase or a code.
func (m *model) lendTo(program *tea.Program) prompt.Lender {
	return func(ask func()) {
		over := make(chan struct{})
		program.Send(later(func() {
			m.cmds = append(m.cmds,
				tea.Exec(loginQuestion{screen: m.onScreen, ask: ask, over: over}, func(error) tea.Msg {
					return later(m.takeMouse)
				}))
		}))
		<-over // or never, if the console has ended; a login doesn't wait for this beyond its context
	}
}

type loginQuestion struct {
	ownStreams
	screen context.Context
	ask    func()
	over   chan struct{}
}

func (q loginQuestion) Run() error {
	go func() {
		defer close(q.over)
		q.ask()
	}()
	select {
	case <-q.over:
	case <-q.screen.Done():
	}
	return nil
}
