package bmc

import (
	"context"
	"time"

	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/types"
)

const (
	codeWrongState types.CompletionCode = 0xD5

	optionBootFlags = 5
	flagValid       = 0x80
	flagPersistent  = 0x40
	flagUEFI        = 0x20
)

var bootDevices = map[byte]string{0x04: "pxe", 0x08: "disk", 0x18: "bios"}

// light is the identify lamp.
type light struct {
	forced bool
	until  time.Time
}

func (b *BMC) registry() *handlers.Registry {
	r := handlers.NewRegistry()
	r.Use(b.withQuirks)
	r.Use(b.whenBusy)
	r.Use(b.guardConsole)
	r.Use(b.withAccount)
	handlers.RegisterAllHandlers(r)
	handle := func(c types.Command, answer func(request []byte) ([]byte, types.CompletionCode)) {
		r.RegisterFunc(c,
			func(_ context.Context, _ *handlers.HandlerContext, request []byte) ([]byte, types.CompletionCode, error) {
				reply, code := answer(request)
				return reply, code, nil
			})
	}
	handle(types.CommandGetChassisStatus, b.status)
	handle(types.CommandChassisControl, b.control)
	handle(types.CommandChassisIdentify, b.identify)
	handle(types.CommandSetSystemBootOptions, b.setBootOption)
	handle(types.CommandGetSystemBootOptions, b.bootOption)
	handle(types.CommandGetSystemGUID, func([]byte) ([]byte, types.CompletionCode) {
		return b.core.GUID[:], types.CodeOK
	})
	handle(types.CommandGetSDRRepoInfo, repositoryInfo)
	handle(types.CommandReserveSDRRepo, b.reserve)
	handle(types.CommandGetSDR, b.readRecord)
	handle(types.CommandGetSensorReading, b.readSensor)
	handle(types.CommandGetSensorThresholds, readThresholds)
	handle(types.CommandGetSELInfo, b.logInfo)
	handle(types.CommandGetSELEntry, b.readLog)
	handle(types.CommandReserveSEL, b.reserveLog)
	handle(types.CommandClearSEL, b.clearLog)
	handle(types.CommandColdReset, b.coldReset)
	return r
}

func (b *BMC) status([]byte) ([]byte, types.CompletionCode) {
	b.power.Lock()
	defer b.power.Unlock()
	if b.closed {
		return nil, codeWrongState
	}
	reply := []byte{0, 0, 0x40} // the lamp's state is reported
	if b.config.Machine.Powered() {
		reply[0] = 1
	}
	if b.Identifying() {
		reply[2] |= 0x20
	}
	return reply, types.CodeOK
}

func (b *BMC) control(request []byte) ([]byte, types.CompletionCode) {
	if len(request) < 1 {
		return nil, types.CodeRequestDataTruncated
	}
	b.power.Lock()
	defer b.power.Unlock()
	if b.closed {
		return nil, codeWrongState
	}
	const down, up, cycle, reset, soft = 0, 1, 2, 3, 5
	machine := b.config.Machine
	on := machine.Powered()
	if b.has(faultStrictPower) && (on && request[0] == up || !on && request[0] == down) {
		return nil, codeWrongState
	}
	switch request[0] {
	case down:
		if on {
			b.count(&b.stats.PowerOffs)
			b.switchPower(machine.PowerOff)
		}
	case up:
		if !on {
			b.count(&b.stats.PowerOns)
			b.switchPower(machine.PowerOn)
		}
	case cycle, reset:
		if !on {
			return nil, codeWrongState
		}
		b.count(&b.stats.Cycles)
		machine.PowerOff()
		machine.PowerOn()
	case soft:
		if on && !b.has(faultIgnoreSoftOff) {
			b.count(&b.stats.PowerOffs)
			machine.SoftOff()
		}
	default:
		return nil, types.CodeRequestDataFieldInvalid
	}
	return nil, types.CodeOK
}

func (b *BMC) identify(request []byte) ([]byte, types.CompletionCode) {
	seconds := 15
	if len(request) > 0 {
		seconds = int(request[0])
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.light = light{
		forced: len(request) > 1 && request[1]&1 != 0, until: time.Now().Add(time.Duration(seconds) * time.Second),
	}
	return nil, types.CodeOK
}

// Identifying reports whether the identify lamp is lit.
func (b *BMC) Identifying() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.light.forced || time.Now().Before(b.light.until)
}

func (b *BMC) setBootOption(request []byte) ([]byte, types.CompletionCode) {
	if len(request) < 2 {
		return nil, types.CodeRequestDataTruncated
	}
	// The other options before the flags are progress marks, which the lab has no use for.
	switch option := request[0] & 0x7F; {
	case option == optionBootTimer:
		return nil, b.setBootTimer(request[1])
	case option > optionBootFlags:
		return nil, types.CodeParameterNotSupported
	case option == optionBootFlags && len(request) < 6:
		return nil, types.CodeRequestDataTruncated
	case option == optionBootFlags:
		b.mu.Lock()
		defer b.mu.Unlock()
		b.boot, b.quirks.bootSet = [5]byte(request[1:]), time.Now()
	}
	return nil, types.CodeOK
}

func (b *BMC) bootOption(request []byte) ([]byte, types.CompletionCode) {
	if len(request) < 1 || request[0]&0x7F != optionBootFlags {
		return nil, types.CodeParameterNotSupported
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return append([]byte{1, optionBootFlags}, b.boot[:]...), types.CodeOK
}

// TakeBoot returns the boot override, which is "", "pxe", "disk" or "bios". Like firmware, it clears
// the override unless that was made persistent.
func (b *BMC) TakeBoot() (device string, uefi bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	device, uefi = b.override()
	if b.boot[0]&flagPersistent == 0 {
		b.boot = [5]byte{}
	}
	return device, uefi
}
