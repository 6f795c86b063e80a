package host

import (
	"bytes"
	"io"
	"os"
	"syscall"
)

// newInput returns both ends of a session's standard input. They are sockets, since a pipe can't be peeked at.
func newInput() (stdin, feed *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	var files [2]*os.File
	for i, end := range ends {
		syscall.CloseOnExec(end)
		_ = syscall.SetNonblock(end, true) // or else a read only takes up a thread
		files[i] = os.NewFile(uintptr(end), "stdin")
	}
	return files[0], files[1], nil
}

// takeLine reads a line of a session's input in one go. The interpreter's read makes a system call for each byte, which
// for rackhand's scripts is a fifth of the lab's work. Unless a whole line has arrived, nothing is taken.
func takeLine(stdin io.Reader) (line string, ok bool) {
	file, isFile := stdin.(*os.File)
	if !isFile {
		return "", false
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return "", false
	}
	buffer := make([]byte, 16<<10)
	_ = raw.Read(func(fd uintptr) bool {
		n, _, err := syscall.Recvfrom(int(fd), buffer, syscall.MSG_PEEK)
		if err != nil {
			return err != syscall.EAGAIN
		}
		if end := bytes.IndexByte(buffer[:n], '\n'); end >= 0 {
			n, _ = syscall.Read(int(fd), buffer[:end+1])
			line, ok = string(buffer[:end]), n == end+1
		}
		return true
	})
	return line, ok
}
