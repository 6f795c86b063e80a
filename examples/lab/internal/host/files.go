package host

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
	"testing/fstest"
)

// rooted turns a name as the program gave it into one inside the host's os.Root.
func (c *call) rooted(name string) string {
	if name == "" {
		return ""
	}
	return path.Clean("." + absolute(c.dir, name))
}

// generated returns the content of the files that a kernel or an installer would provide.
func (c *call) generated(name string) (content string, ok bool) {
	s, config := c.system, c.system.host.config
	name = absolute(c.dir, name)
	switch name {
	case "/dev/null":
		return "", true
	case "/etc/hostname", "/proc/sys/kernel/hostname":
		return config.Name + "\n", true
	case "/proc/sys/kernel/osrelease":
		return kernelRelease + "\n", true
	case "/sys/devices/system/cpu/online":
		return fmt.Sprintf("0-%d\n", config.CPUs-1), true
	case "/etc/os-release":
		return "PRETTY_NAME=\"rackhand lab\"\nNAME=\"rackhand lab\"\nID=lab\n", true
	case "/proc/sys/kernel/random/boot_id":
		return s.bootID + "\n", true
	case "/proc/meminfo":
		kB := s.memory() >> 10
		return fmt.Sprintf("MemTotal:       %8d kB\nMemFree:        %8d kB\nMemAvailable:   %8d kB\n",
			kB, kB/2, kB*3/4), true
	case "/proc/self/mountinfo":
		return "1 1 0:2 / / rw - rootfs rootfs rw\n", true
	case "/proc/mdstat":
		return s.mdstat(), true
	case "/proc/uptime":
		return fmt.Sprintf("%.2f %.2[1]f\n", s.uptime().Seconds()), true
	case "/proc/cpuinfo":
		for cpu := range config.CPUs {
			content += fmt.Sprintf("processor\t: %d\nmodel name\t: Simulated CPU\n\n", cpu)
		}
		return content, true
	case "/sys/class/dmi/id/product_uuid":
		return config.UUID + "\n", true
	case "/sys/class/dmi/id/product_serial":
		return config.Serial + "\n", true
	case "/sys/class/dmi/id/product_name":
		return "Simulated server\n", true
	case "/sys/class/dmi/id/sys_vendor":
		return "rackhand lab\n", true
	}
	if file := s.hardware[name[1:]]; file != nil && file.Mode.IsRegular() {
		return string(file.Data), true
	}
	return c.processFile(name)
}

const writing = os.O_WRONLY | os.O_RDWR

// open opens one of the host's files. Its errors are always of type *fs.PathError.
func (c *call) open(name string, flag int) (io.ReadWriteCloser, error) {
	content, generated := c.generated(name)
	switch where := absolute(c.dir, name); {
	case c.system.devices[where].Size > 0:
		return c.openDisk(where, flag)
	case where == "/dev/zero":
		return zeros{device{io.Discard}}, nil
	case where == "/dev/stdout" && flag&writing != 0:
		return device{c.stdout}, nil
	case where == "/dev/stderr" && flag&writing != 0:
		return device{c.stderr}, nil
	case where == "/dev/null" && flag&writing != 0:
		return device{io.Discard}, nil
	case generated && flag&writing != 0:
		return nil, pathError(name, syscall.EROFS)
	case generated:
		// The interpreter would wrap anything but an *os.File in a pipe that it never closes.
		r, w, err := os.Pipe()
		if err != nil {
			return nil, pathError(name, err)
		}
		go func() {
			_, _ = io.WriteString(w, content)
			w.Close()
		}()
		return r, nil
	}
	f, err := c.disk().OpenFile(c.rooted(name), flag, 0o666&^c.umask)
	if err != nil {
		return nil, pathError(name, err)
	}
	return f, nil
}

func (c *call) disk() *os.Root { return c.system.root }

func (c *call) stat(name string) (fs.FileInfo, error) {
	if content, ok := c.generated(name); ok {
		file := &fstest.MapFile{Data: []byte(content), Mode: 0o444, ModTime: c.system.started}
		if absolute(c.dir, name) == "/dev/null" {
			file.Mode = fs.ModeDevice | fs.ModeCharDevice | 0o666
		}
		return fstest.MapFS{path.Base(name): file}.Stat(path.Base(name))
	}
	if info, err := c.system.hardware.Stat(absolute(c.dir, name)[1:]); err == nil && name != "" {
		return info, nil
	}
	info, err := c.disk().Stat(c.rooted(name))
	return info, pathError(name, err)
}

func (c *call) isDir(name string) bool {
	info, err := c.stat(name)
	return err == nil && info.IsDir()
}

func (c *call) readDir(name string) ([]fs.DirEntry, error) {
	if entries, ok := c.processDir(absolute(c.dir, name)); ok {
		return entries, nil
	}
	if entries, err := c.system.hardware.ReadDir(absolute(c.dir, name)[1:]); err == nil {
		return entries, nil
	}
	// A pattern that ends in a plain name is matched by this error.
	if info, err := c.stat(name); err == nil && !info.IsDir() {
		return nil, pathError(name, syscall.ENOTDIR)
	}
	entries, err := fs.ReadDir(c.disk().FS(), c.rooted(name))
	return entries, pathError(name, err)
}

// pathError names a file as the host knows it, never by where it really is.
func pathError(name string, err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	} else if inner := errors.Unwrap(err); inner != nil {
		err = inner
	}
	return &fs.PathError{Op: "cannot use", Path: name, Err: err}
}

// device is a file that can only be written to.
type device struct{ io.Writer }

func (device) Read([]byte) (int, error) { return 0, io.EOF }
func (device) Close() error             { return nil }

// zeros is /dev/zero.
type zeros struct{ device }

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
