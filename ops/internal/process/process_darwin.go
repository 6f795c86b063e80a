package process

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// stateStopped is SSTOP in <sys/proc.h>.
const stateStopped = 4

func suspended(pid int) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && info.Proc.P_stat == stateStopped
}

// CheckFileLock finds nothing on macOS, which doesn't list who holds file locks.
func CheckFileLock(string) error { return nil }

// CheckPort finds nothing on macOS, which lists the owners of sockets only through a C library.
func CheckPort(string, netip.Addr, int) error { return nil }
