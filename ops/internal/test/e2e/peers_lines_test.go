//go:build peers

package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/rackhand/rackhand/ops/internal/test/peers/ipmisim"
)

// atTerminal starts rackhand on a pty, and returns its keyboard too.
func (s *site) atTerminal(args ...string) (*process, *os.File) {
	p := &process{t: s.t, cmd: s.command(args...), ended: make(chan struct{})}
	p.cmd.Env = append(p.cmd.Env, "TERM=xterm-256color")
	keyboard, err := pty.StartWithSize(p.cmd, &pty.Winsize{Rows: 24, Cols: 80})
	require.NoError(s.t, err)
	go func() {
		defer close(p.ended)
		_, _ = io.Copy(&p.stdout, keyboard) // ends once the process has gone
		_ = p.cmd.Wait()
	}()
	s.t.Cleanup(func() { p.kill(); keyboard.Close() })
	return p, keyboard
}

func TestPeerLinesThroughAJumpHost(t *testing.T) {
	laptop := twoNetworks(t)
	p := newPeers(t, rackSubnet, peerSections, "w1: workflow: base")
	p.behindOpenSSH(laptop, "")
	p.run(0, "power", "on", "w1")
	p.await("its sshd", func(status) bool { return p.start("exec", "w1", "--", "true").succeeded() })

	shell, keyboard := p.atTerminal("ssh", "w1")
	shell.awaitOutput("type ~.")
	fmt.Fprint(keyboard, "echo $TERM $(stty size); test -t 0 && echo $((6*7))\r")
	shell.awaitOutput("xterm-256color 24 80\r\n42")
	require.NoError(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 40, Cols: 100}))
	require.Eventually(t, func() bool {
		fmt.Fprint(keyboard, "stty size\r")
		return strings.Contains(shell.output(), "40 100")
	}, patience, 100*time.Millisecond)
	fmt.Fprint(keyboard, "exit 9\r")
	shell.exits(9)

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	wired := ipmisim.Start(t, ipmisim.Config{Password: "hunter22", SerialPort: listener.Addr().String()})
	require.NoError(t, listener.SetDeadline(time.Now().Add(patience)))
	port, err := listener.Accept()
	require.NoError(t, err)
	defer port.Close()
	go func() { _, _ = io.Copy(port, port) }()
	p.edit(p.bmcs["w1"].Addr().String(), wired.Addr().String())
	for range 2 { // the second finds it free
		console, keyboard := p.atTerminal("console", "w1", "--force", "identity")
		console.awaitOutput("type ~.")
		text := strings.Repeat("there and back ", 40)
		fmt.Fprint(keyboard, text, "\r")
		console.awaitOutput(text)
		fmt.Fprint(keyboard, "~.")
		console.exits(0)
	}
}

func (p *process) succeeded() bool {
	<-p.ended
	return p.cmd.ProcessState.Success()
}
