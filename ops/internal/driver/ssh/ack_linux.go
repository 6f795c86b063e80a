package ssh

import (
	"net"
	"syscall"
)

// ackNow turns off delayed acknowledgements, which the kernel keeps turning on again. Without a terminal,
// sshd holds each small packet back until the last is acknowledged, which would add 40 ms to every command.
func ackNow(c net.Conn) {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1)
		})
	}
}
