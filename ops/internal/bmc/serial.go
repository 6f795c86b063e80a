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

// Serial is a Controller that can reach the machine's serial port.
type Serial interface {
	// Console connects to the port. If someone else has it, it fails with ErrHeld, unless take is set.
	// ctx bounds only the connecting, and the controller's other calls never wait for a console.
	//
	// Read gives the machine's bytes as they are, and in the end says why there are no more. Write returns
	// once the BMC has taken all. Close releases the port within about a second, and ends both.
	Console(ctx context.Context, take bool) (io.ReadWriteCloser, error)
}
