package main

import "golang.org/x/sys/unix"

// discardInput drops what was typed at a terminal and not yet read.
func discardInput(fd int) error { return unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) }
