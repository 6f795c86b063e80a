package e2e

import (
	"io"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ownSequences are those with which the console styles text, moves the cursor and sets modes. None clears the screen
// or sets a title, as controlText would.
var ownSequences = regexp.MustCompile(`\x1b\[(?:[0-9;]*[mABHK]|J|\?[0-9]+[hl])|\r`)

// A display is a terminal that keeps all that it was sent.
type display struct {
	mu   sync.Mutex
	term *vt.Emulator
	sent strings.Builder
}

func (d *display) Write(data []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sent.Write(data)
	return d.term.Write(data)
}

func (d *display) reading() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Join(strings.Fields(d.term.String()), " ")
}

// tourTheConsole opens each of the console's screens on the hostile rack, in a window that has room for all.
func tourTheConsole(t *testing.T, cmd *exec.Cmd, bmcPassword string) {
	const width, height = 240, 100
	cmd.Env = append(cmd.Env, "TERM=xterm", "LANG=C.UTF-8")
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: width, Rows: height})
	require.NoError(t, err)
	d, drained := &display{term: vt.NewEmulator(width, height)}, make(chan struct{})
	go func() { defer close(drained); _, _ = io.Copy(d, tty) }()
	t.Cleanup(func() { _ = cmd.Process.Kill(); tty.Close() })
	const esc = "\x1b"
	for _, step := range [][2]string{
		{"", "w1 ■ held"},
		{"\r", "History"}, {"l", "Log w1"}, {"g", "[secret]"},
		{esc + ":history\r", "History w1"}, {"", "drain"},
		{esc + "F", "Firmware"}, {esc + ":sensors\r", "CPU Temp"}, {esc + "E", "Events w1"},
		{esc + ":exec w1 -- cat known fed", "cat known fed"}, {"\r", "✓ w1 [secret]"},
		{esc + ":note\r", "Replaces"}, {esc + ":configure --plan\r", "Plan: configure"}, {"", "thing"},
		{esc + ":run ", "run look"},
		{esc + "2", "┌"}, {"3", "Pool proxy"}, {"4", "DIFFERS IN"},
		{"1/login\r", "(1 of 5)"}, {"\r", "─ login"}, {"b", "Not read"},
		{esc + "1/\x15disk\r\r", "─ disk"}, {"p", "Refused"},
	} {
		_, err := tty.WriteString(step[0])
		require.NoError(t, err)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.Contains(c, d.reading(), step[1], "after %q", step[0])
		}, patience, 20*time.Millisecond)
	}
	_, err = tty.WriteString("q")
	require.NoError(t, err)
	require.NoError(t, cmd.Wait())
	<-drained
	sent := strings.Replace(d.sent.String(), "\x1b[2J", "", 1) // it clears the screen once, at its start
	assertHarmless(t, "the console", ownSequences.ReplaceAllString(sent, ""))
	assert.NotContains(t, sent, bmcPassword)
}
