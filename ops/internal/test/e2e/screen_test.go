package e2e

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A screen is a command at a terminal.
type screen struct {
	t    *testing.T
	cmd  *exec.Cmd
	pty  *os.File
	text buffer
	read chan struct{}
}

func atTerminal(t *testing.T, cmd *exec.Cmd) *screen {
	s := &screen{t: t, cmd: cmd, read: make(chan struct{})}
	var err error
	s.pty, err = pty.StartWithSize(s.cmd, &pty.Winsize{Rows: 30, Cols: 120})
	require.NoError(t, err)
	t.Cleanup(func() { s.pty.Close() })
	go func() { defer close(s.read); _, _ = io.Copy(&s.text, s.pty) }()
	return s
}

func (s *screen) awaits(text string, times int) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		assert.GreaterOrEqual(c, strings.Count(s.text.String(), text), times, "%q in %q", text, s.text.String())
	}, patience, 5*time.Millisecond)
}

func (s *screen) types(keys string) {
	_, err := io.WriteString(s.pty, keys)
	require.NoError(s.t, err)
}

func (s *screen) ends() (output string, ok bool) {
	err := s.cmd.Wait()
	<-s.read
	return s.text.String(), err == nil
}
