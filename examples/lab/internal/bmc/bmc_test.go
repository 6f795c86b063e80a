package bmc

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/bougou/go-ipmi/pkg/protocol"
	"github.com/bougou/go-ipmi/pkg/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type machine struct{ on atomic.Bool }

func (m *machine) Powered() bool { return m.on.Load() }
func (m *machine) PowerOn()      { m.on.Store(true) }
func (m *machine) PowerOff()     { m.on.Store(false) }
func (m *machine) SoftOff()      { m.on.Store(false) }

func testConfig() Config {
	return Config{
		Address: "127.0.0.1:0", User: "admin", Password: "secret", Machine: &machine{},
		UUID: "00112233-4455-4677-8899-aabbccddeeff", Serial: "LAB0001",
	}
}

func start(t *testing.T) *BMC {
	b, err := Start(testConfig())
	require.NoError(t, err)
	t.Cleanup(b.Close)
	return b
}

func TestBadInputIsNamed(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"no machine":    func(c *Config) { c.Machine = nil },
		"user name":     func(c *Config) { c.User = "" },
		"20 bytes":      func(c *Config) { c.Password = "twenty-one-bytes-long" },
		"is not a UUID": func(c *Config) { c.UUID = "0011" },
		"FRU data":      func(c *Config) { c.Serial = "1" },
		"missing port":  func(c *Config) { c.Address = "127.0.0.1" },
	} {
		config := testConfig()
		spoil(&config)
		_, err := Start(config)
		require.ErrorContains(t, err, want)
	}
	require.ErrorContains(t, start(t).SetFault("gremlins", true), "there are bmc-busy, bmc-cipher0")
}

func TestBootOverrideIsTakenOnce(t *testing.T) {
	b := start(t)
	_, code := b.setBootOption([]byte{optionBootFlags, flagValid | flagUEFI, 0x04, 0, 0, 0})
	require.Equal(t, types.CodeOK, code)
	device, uefi := b.TakeBoot()
	assert.Equal(t, "pxe", device)
	assert.True(t, uefi)
	device, _ = b.TakeBoot()
	assert.Empty(t, device)
}

func TestReplayedCommandIsDropped(t *testing.T) {
	w := start(t).wire
	packet := protocol.BuildRMCPPlusPacket(0, types.PayloadFlagAuthenticated, 1, 1, []byte("command"))
	assert.True(t, w.admit(packet, &net.UDPAddr{}))
	assert.False(t, w.admit(packet, &net.UDPAddr{}))
}

func TestClosedBMCLeavesTheMachineAlone(t *testing.T) {
	b := start(t)
	b.Close()
	_, code := b.control([]byte{1})
	assert.Equal(t, codeWrongState, code)
	assert.False(t, b.config.Machine.Powered())
}

func TestNoiseIsSeeded(t *testing.T) {
	run := func() (arrived []string) {
		n := newNoise("seed")
		for i := range 200 {
			n.carry([]byte{byte(i), 1, 2, 3}, func(p []byte) { arrived = append(arrived, string(p)) })
		}
		return arrived
	}
	assert.Equal(t, run(), run())
	whole := map[string]bool{}
	for _, p := range run() {
		if len(p) == 4 {
			whole[p] = true
		}
	}
	assert.InDelta(t, 160, len(whole), 20)
}
