//go:build !linux

package ssh

import "net"

// ackNow does nothing: only Linux lets a socket ask for prompt acknowledgements.
func ackNow(net.Conn) {}
