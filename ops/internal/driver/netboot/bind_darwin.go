package netboot

import (
	"net"
	"syscall"
)

func bindToInterface(fd int, nic net.Interface) error {
	return syscall.SetsockoptInt(fd, syscall.IPPROTO_IP, syscall.IP_BOUND_IF, nic.Index)
}
