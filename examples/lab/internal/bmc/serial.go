package bmc

import (
	"bytes"
	"context"
	"sync"

	"github.com/bougou/go-ipmi/pkg/hal"
	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/types"
)

const (
	faultConsoleHeld = "console-held"
	faultNoConsole   = "console-off"

	// portBuffer is how much output a port keeps for whoever connects next, back to the last clearScreen.
	portBuffer  = 64 << 10
	clearScreen = "\x1b[2J"
	// mostRetries is all that the standard allows, so that a lossy link loses no output.
	mostRetries = 7
	// paramRetry holds that count, and the pause in hundredths of a second.
	paramRetry = 4
)

func init() {
	Faults[faultConsoleHeld] = "someone else has the serial console, until it is taken from them"
	Faults[faultNoConsole] = "Serial over LAN is switched off"
}

// Port is the serial line between a machine and its BMC.
type Port struct {
	// Typed gets what is sent to the machine. It must not block.
	Typed func(keys []byte)

	mu     sync.Mutex
	output []byte
}

// Write takes the machine's output, and never waits.
func (p *Port) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if bytes.HasPrefix(data, []byte(clearScreen)) {
		p.output = nil
	}
	p.output = append(p.output, data...)
	p.output = p.output[max(0, len(p.output)-portBuffer):]
	return len(data), nil
}

// portEnd is the BMC's end of a port.
type portEnd struct{ port *Port }

func (e portEnd) Open(context.Context) (hal.ConsoleConn, error) { return e, nil }
func (e portEnd) Close() error                                  { return nil }
func (e portEnd) SendBreak(context.Context) error               { return hal.ErrNotSupported }

func (e portEnd) Write(keys []byte) (int, error) {
	e.port.Typed(keys)
	return len(keys), nil
}

func (e portEnd) ReadAvailable(buf []byte) (int, error) {
	e.port.mu.Lock()
	defer e.port.mu.Unlock()
	n := copy(buf, e.port.output)
	e.port.output = e.port.output[n:]
	return n, nil
}

// wiredBoard is hardware with a serial port.
type wiredBoard struct {
	hal.HAL
	port *Port
}

func (b wiredBoard) Console() hal.ConsoleHAL {
	if b.port == nil {
		return nil
	}
	return portEnd{b.port}
}

// guardConsole brings the faults of the serial console.
func (b *BMC) guardConsole(next handlers.Handler) handlers.Handler {
	return handlers.HandlerFunc(func(ctx context.Context, h *handlers.HandlerContext, request []byte) ([]byte, types.CompletionCode, error) {
		switch held := b.has(faultConsoleHeld); {
		case h.Session == nil:
		case h.Command == types.CommandActivatePayload && b.has(faultNoConsole):
			return nil, types.CodeActivatePayloadTypeDisabled, nil
		case h.Command == types.CommandActivatePayload && held:
			return nil, types.CodeActivatePayloadAlreadyActive, nil
		case h.Command == types.CommandDeactivatePayload && held:
			return nil, types.CodeOK, b.SetFault(faultConsoleHeld, false)
		}
		return next.Handle(ctx, h, request)
	})
}

// ConsoleInUse reports whether anyone has the serial console.
func (b *BMC) ConsoleInUse() bool {
	return b.has(faultConsoleHeld) || b.core.SOL.ActiveSessionID(1) != 0
}
