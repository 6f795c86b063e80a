package bmc

import (
	"context"
	"errors"
	"io"
)

// A BMC gives its serial console to one client at a time.
var (
	ErrHeld  = errors.New("someone else has the serial console")
	ErrTaken = errors.New("the serial console was taken by someone else, or closed by the BMC")
)

// Claim is how much a serial console matters to whoever asks for it.
type Claim int

// The claims.
const (
	// IfFree fails with ErrHeld if someone else has the console.
	IfFree Claim = iota
	// Take takes it from them.
	Take
	// Spare is IfFree, and also ends the console when the controller finds the BMC out of sessions.
	Spare
)

// Serial is a Controller that can reach the machine's serial port.
type Serial interface {
	// Console connects to the port. ctx bounds only the connecting, and the controller's other calls
	// never wait for a console.
	//
	// Read gives the machine's bytes as they are, and in the end says why there are no more. Write returns
	// once the BMC has taken all. Close releases the port within about a second, and ends both.
	Console(ctx context.Context, claim Claim) (io.ReadWriteCloser, error)
}
