package netboot

import (
	"net"
	"syscall"
)

func tieToInterface(fd int, nic net.Interface) error { return syscall.BindToDevice(fd, nic.Name) }
