//go:build metal

package metal

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// hook passes the BMC's word to the test through one pipe, and waits on another until it has been acted on.
// So QEMU is the test's own child, and can't outlive it.
const hook = `#!/bin/sh
cd "$(dirname "$0")" && echo "$1" >asked && read -r _ <answered
`

func (m *Machine) writeHook() string {
	// A child forked while the script is open for writing would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(m.network.t, os.WriteFile(m.path("hook"), []byte(hook), 0o700))
	return m.path("hook")
}

func (m *Machine) pipe(name string) *os.File {
	t := m.network.t
	require.NoError(t, syscall.Mkfifo(m.path(name), 0o600))
	file, err := os.OpenFile(m.path(name), os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

// supplyPower starts and ends QEMU at the BMC's word, until the test ends.
func (m *Machine) supplyPower() {
	asked, answered := m.pipe("asked"), m.pipe("answered")
	var watchers sync.WaitGroup
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		// QEMU is killed when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var running *boot
		for words := bufio.NewScanner(asked); words.Scan() && words.Text() != "end"; fmt.Fprintln(answered) {
			switch words.Text() {
			case "on":
				running = m.start(&watchers)
			case "off":
				running.cut()
				running = nil
			case "button":
				if running != nil {
					fmt.Fprintln(running.monitor, "system_powerdown")
				}
			}
		}
		running.cut()
	}()
	m.network.t.Cleanup(func() {
		fmt.Fprintln(asked, "end")
		<-ended
		// For a machine that was going off by itself just then.
		fmt.Fprintln(answered)
		watchers.Wait()
	})
}

// A boot is one run of QEMU.
type boot struct {
	cmd     *exec.Cmd
	monitor io.Writer
	exited  chan struct{}
}

func (m *Machine) start(watchers *sync.WaitGroup) *boot {
	t := m.network.t
	console, err := os.OpenFile(m.path("console"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if !assert.NoError(t, err) {
		return nil
	}
	defer console.Close()
	b := &boot{cmd: m.network.Command(m.qemu()...), exited: make(chan struct{})}
	b.cmd.Stderr, b.cmd.Env = console, append(os.Environ(), "no_proxy=*") // it fetches a virtual CD with libcurl
	if m.Trunk {
		m.trunk.follow(b, watchers)
	}
	b.monitor, err = b.cmd.StdinPipe()
	if !assert.NoError(t, err) || !assert.NoError(t, b.cmd.Start()) {
		close(b.exited)
		return nil
	}
	watchers.Add(1)
	go func() {
		defer watchers.Done()
		err := b.cmd.Wait()
		close(b.exited)
		if b.cmd.ProcessState.Exited() {
			assert.NoError(t, err, "QEMU")
			m.BMC.SetPower(false)
		}
	}()
	return b
}

func (b *boot) cut() {
	if b != nil {
		_ = b.cmd.Process.Kill()
		<-b.exited
	}
}
