package netboot

import (
	"net"
	"syscall"
)

func bindToInterface(fd int, nic net.Interface) error { return syscall.BindToDevice(fd, nic.Name) }
