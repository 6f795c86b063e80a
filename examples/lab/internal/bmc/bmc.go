// Package bmc is the lab's management controller. It speaks real IPMI 2.0 on a UDP address.
package bmc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	ipmi "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/server"

	"github.com/rackhand/rackhand/examples/lab/internal/account"
)

const (
	userSlot   = 2
	lanChannel = 1
	// sessionSlots is generous because a killed client holds its slot for a minute.
	sessionSlots = 32
)

// Machine is the server that a BMC is built into. Its methods may call the BMC's, except Close.
type Machine interface {
	Powered() bool
	PowerOn()
	PowerOff()
	// SoftOff presses the power button briefly.
	SoftOff()
}

// Config describes one BMC.
type Config struct {
	// Address is host:port. Port 0 picks a free one.
	Address        string
	User, Password string
	UUID, Serial   string
	Machine        Machine
	// Account, if set, holds the password in place of Password.
	Account *account.Account
	// Port is the machine's serial port, if it has one.
	Port *Port
}

// Stats counts what a BMC was asked to do. A cycle counts only as a cycle, and a soft-off as a power-off.
type Stats struct {
	Logins, FailedLogins, OpenSessions int
	PowerOns, PowerOffs, Cycles        int
}

// BMC is a running management controller.
type BMC struct {
	config Config
	core   *ipmi.BMC
	wire   *faultyConn
	stop   func()

	// power is held while the machine is called, so that commands don't interleave.
	power  sync.Mutex
	closed bool

	mu       sync.Mutex
	faults   map[string]bool
	sessions map[uint32]bool // those that completed a login
	stats    Stats
	boot     [5]byte // the boot flags, as IPMI gives them
	light    light
	commands int // since the BMC became busy
	health   health
	backAt   time.Time // from a restart
	quirks   quirks
}

// Start listens on the configured address, and serves until Close.
func Start(config Config) (*BMC, error) {
	if config.Account == nil {
		config.Account = account.New(config.Password, false)
	}
	core, err := newCore(config)
	if err != nil {
		return nil, fmt.Errorf("BMC %s: %w", config.Address, err)
	}
	conn, err := net.ListenPacket("udp", config.Address)
	if err != nil {
		return nil, fmt.Errorf("BMC %s: %w", config.Address, err)
	}
	b := &BMC{config: config, core: core, faults: map[string]bool{}, sessions: map[uint32]bool{}, health: newHealth()}
	b.wire = &faultyConn{PacketConn: conn, bmc: b, noise: newNoise(config.Serial), jumble: newNoise(config.UUID)}
	srv := server.NewServer(core, b.wire, server.WithHandlerRegistry(b.registry()), server.WithV15Disabled())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = srv.Serve(context.Background()) // it fails only when its context ends
	}()
	b.stop = func() {
		_ = srv.Close()
		<-done
	}
	return b, nil
}

func newCore(config Config) (*ipmi.BMC, error) {
	switch {
	case config.Machine == nil:
		return nil, errors.New("no machine")
	case config.User == "" || len(config.User) > 16:
		return nil, fmt.Errorf("user name %q is not 1 to 16 bytes long", config.User)
	case len(config.Password) > ipmi.MaxPasswordLen:
		return nil, errors.New("the password is longer than 20 bytes")
	}
	guid, err := systemGUID(config.UUID)
	if err != nil {
		return nil, err
	}
	board, err := newBoard(config.Serial)
	if err != nil {
		return nil, err
	}
	const hasSensorsLogAndFRU, exampleVendor = 0x0F, 32473 // the enterprise number that RFC 5612 sets aside
	info := ipmi.DeviceInfo{
		DeviceID: 0x20, FirmwareMajor: 1, IPMIVersion: 0x02, ManufacturerID: exampleVendor,
		AdditionalDeviceSupport: hasSensorsLogAndFRU,
	}
	core := ipmi.New(info, guid, wiredBoard{board, config.Port})
	_ = core.SOL.Config().SetParam(paramRetry, []byte{mostRetries, 10}) // any two bytes will do
	ipmi.WithMaxSessions(sessionSlots)(core.Sessions)
	return core, core.Users.Upsert(userSlot, func(u *ipmi.User) error {
		u.Name, u.Enabled = config.User, true
		u.SetPassword([]byte(config.Password))
		u.ChannelAccess = map[uint8]ipmi.UserChannelAccess{
			lanChannel: {Enabled: true, MaxPrivilege: ipmi.PrivilegeLevelAdministrator},
		}
		return nil
	})
}

// Addr returns the address that the BMC listens on.
func (b *BMC) Addr() netip.AddrPort {
	addr := b.wire.LocalAddr().(*net.UDPAddr).AddrPort()
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}

// Close stops the BMC. Once it returns, the machine is not called again.
func (b *BMC) Close() {
	b.stop()
	b.power.Lock()
	defer b.power.Unlock()
	b.closed = true
}

// Stats returns the counts so far.
func (b *BMC) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pruneSessions()
	stats := b.stats
	stats.OpenSessions = len(b.sessions)
	return stats
}

func (b *BMC) pruneSessions() {
	b.forgetIdle()
	for id := range b.sessions {
		if _, err := b.core.Sessions.Get(id); err != nil {
			delete(b.sessions, id)
		}
	}
}

func (b *BMC) count(counter *int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	*counter++
}
