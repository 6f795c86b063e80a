//go:build peers || metal

// Package ipmisim runs OpenIPMI's ipmi_sim as a BMC for tests. It has cipher suite 3 only, and its
// power cycle is off, a second, on.
package ipmisim

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Config describes one BMC. Every field may be left empty.
type Config struct {
	Address  string // 127.0.0.1 by default
	Port     int    // a free one by default
	User     string // admin by default
	Password string // secret by default; 16 bytes at most
	Serial   string // by default, this and UUID are made from the address and port
	UUID     string
	// Emulation is more of ipmi_sim's commands, such as those that add sensors.
	Emulation string
	// OnPower is the path of a program that is run with "on" or "off" when the power changes.
	// The BMC answers nothing until it exits.
	OnPower string
	// Button makes a soft power-off run OnPower with "button", and leaves it to the machine to go off.
	Button bool
	// NoChassis leaves out the script that holds the power, so that ipmi_sim answers by itself, and fast.
	NoChassis bool
	// SerialPort is the TCP address of the machine's serial port, which must be listening.
	SerialPort string
}

// BMC is a running ipmi_sim. The machine starts off.
type BMC struct {
	// Config has its defaults filled in.
	Config
	t    testing.TB
	dir  string
	kill func()
}

// Start runs a BMC until the test ends, and returns once it answers.
func Start(t testing.TB, config Config) *BMC {
	t.Helper()
	program, err := exec.LookPath("ipmi_sim")
	require.NoError(t, err, "install it with: apt-get install openipmi")
	config.Address = cmp.Or(config.Address, "127.0.0.1")
	config.User, config.Password = cmp.Or(config.User, "admin"), cmp.Or(config.Password, "secret")
	require.LessOrEqual(t, len(config.Password), 16, "ipmi_sim lets nobody in with a password of 20 bytes")
	if config.Port == 0 {
		config.Port = freePort(t, config.Address)
	}
	b := &BMC{Config: config, t: t, dir: t.TempDir()}
	sum := sha256.Sum256([]byte(b.Addr().String()))
	b.Serial = cmp.Or(b.Serial, fmt.Sprintf("SIM%X", sum[16:20]))
	b.UUID = cmp.Or(b.UUID, fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]))
	b.writeFiles()

	log, err := os.Create(b.path("log"))
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.Command(program, "-n", "-c", b.path("lan.conf"), "-f", b.path("bmc.emu"), "-s", b.path("state"))
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	b.kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	t.Cleanup(b.kill)
	b.await(exited)
	return b
}

func freePort(t testing.TB, address string) int {
	conn, err := net.ListenPacket("udp", net.JoinHostPort(address, "0"))
	require.NoError(t, err)
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).Port
}

// await asks for the channel's ways to log in, which needs no session, until there is an answer.
func (b *BMC) await(exited <-chan struct{}) {
	b.t.Helper()
	question := []byte{6, 0, 0xFF, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9, 0x20, 0x18, 0xC8, 0x81, 0, 0x38, 0x8E, 4, 0xB5}
	conn, err := net.Dial("udp", b.Addr().String())
	require.NoError(b.t, err)
	defer conn.Close()
	reply := make([]byte, 256)
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		_ = conn.SetDeadline(time.Now().Add(200 * time.Millisecond))
		_, _ = conn.Write(question)
		if n, err := conn.Read(reply); err == nil && !bytes.Equal(reply[:n], question) {
			return
		}
		select {
		case <-exited:
			require.FailNow(b.t, "ipmi_sim exited", b.read("log"))
		case <-time.After(5 * time.Millisecond):
		}
	}
	require.FailNow(b.t, "ipmi_sim doesn't answer", b.read("log"))
}

// Addr returns the address that the BMC listens on.
func (b *BMC) Addr() netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr(b.Address), uint16(b.Port))
}

// Power reports whether the machine is on.
func (b *BMC) Power() bool { return b.read("power") == "1" }

// SetPower works the machine's own switch. OnPower is run, and Calls doesn't show it.
func (b *BMC) SetPower(on bool) {
	b.t.Helper()
	value := "0"
	if on {
		value = "1"
	}
	out, err := exec.Command(b.path("chassis"), "switch", value).CombinedOutput()
	require.NoError(b.t, err, "%s", out)
}

// Boot returns the boot device in ipmi_sim's words: "none" until one is set, "pxe", "bios", or
// "default" for the disk.
func (b *BMC) Boot() string { return b.read("boot") }

// Calls lists the changes that the BMC has made, such as "power 1", "shutdown 1" and "boot pxe".
func (b *BMC) Calls() []string {
	return strings.FieldsFunc(b.read("calls"), func(r rune) bool { return r == '\n' })
}

// Kill ends the BMC, and leaves the machine as it is.
func (b *BMC) Kill() { b.kill() }

// IgnoreShutdown makes the machine stay on when its power button is pressed.
func (b *BMC) IgnoreShutdown() { require.NoError(b.t, os.WriteFile(b.path("deaf"), nil, 0o600)) }

func (b *BMC) path(name string) string { return filepath.Join(b.dir, name) }

func (b *BMC) read(name string) string {
	data, err := os.ReadFile(b.path(name))
	if err != nil {
		b.t.Errorf("ipmi_sim: %v", err)
	}
	return strings.TrimSpace(string(data))
}
