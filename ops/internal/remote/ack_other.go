//go:build !linux

package remote

import "net"

// ackNow does nothing: only Linux lets a socket ask for prompt acknowledgements.
func ackNow(net.Conn) {}
