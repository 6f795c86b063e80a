package host

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Disk describes one of a host's disks. Its content is a sparse file.
type Disk struct {
	Serial, Model string
	Size          int64 // bytes, a multiple of 512
	Rotational    bool
	// Erase and NamespaceOf are as in lab.Disk.
	Erase, NamespaceOf string
}

const (
	sector = 512
	mib    = 1 << 20
	piece  = 64 << 10 // the most that is written at once
)

// DiskPath is where a disk's content really is.
func (h *Host) DiskPath(serial string) string {
	return filepath.Join(h.config.Dir, "disks", url.PathEscape(serial)+".img")
}

// makeDisks keeps the disks that an earlier run left.
func (h *Host) makeDisks() error {
	if err := os.MkdirAll(filepath.Dir(h.DiskPath("")), 0o755); err != nil {
		return err
	}
	seen := map[string]bool{}
	for i, d := range h.config.Disks {
		if d.Serial == "" || seen[d.Serial] || d.Size < 2*mib || d.Size%sector != 0 || i >= 26 {
			return fmt.Errorf(
				"disk %d: each of at most 26 disks needs its own serial, and 2 MiB or more in whole sectors", i+1)
		}
		seen[d.Serial] = true
		file := h.DiskPath(d.Serial)
		if _, err := os.Stat(file); err != nil {
			var content []byte
			if i == 0 && !h.config.Blank {
				content = factoryTable(d.Size)
			}
			if err := os.WriteFile(file, content, 0o600); err != nil {
				return err
			}
		}
		if err := os.Truncate(file, d.Size); err != nil {
			return err
		}
	}
	return h.makeDrives()
}

// factoryTable is the MBR of a disk that came with a system: one Linux partition.
func factoryTable(size int64) []byte {
	mbr := make([]byte, sector)
	mbr[446], mbr[450], mbr[510], mbr[511] = 0x80, 0x83, 0x55, 0xaa
	binary.LittleEndian.PutUint32(mbr[454:], mib/sector)
	binary.LittleEndian.PutUint32(mbr[458:], uint32(min(size/sector, 1<<32-1)-mib/sector))
	return mbr
}

// sparse reads a hole without asking the kernel for it, which would fill its cache with zeros, for every node.
type sparse struct{ file *os.File }

func (s sparse) ReadAt(p []byte, at int64) (int, error) {
	data, err := s.file.Seek(at, unix.SEEK_DATA)
	if errors.Is(err, syscall.ENXIO) || err == nil && data >= at+int64(len(p)) {
		clear(p)
		return len(p), nil
	}
	return s.file.ReadAt(p, at)
}

// blockDevice is an open disk. It can't grow or be truncated, and takes no write from a process that has ended.
type blockDevice struct {
	*io.SectionReader
	file    *os.File
	call    *call
	name    string
	scratch []byte
}

func (c *call) openDisk(name string, flag int) (io.ReadWriteCloser, error) {
	d := c.system.devices[name]
	if !c.system.host.drives[d.Serial].takesIO() {
		return nil, pathError(name, syscall.EIO)
	}
	mode := os.O_RDWR
	if flag&writing == 0 {
		mode = os.O_RDONLY
	}
	file, err := os.OpenFile(c.system.host.DiskPath(d.Serial), mode, 0)
	if err != nil {
		return nil, pathError(name, err)
	}
	if mode == os.O_RDONLY {
		return file, nil
	}
	return &blockDevice{io.NewSectionReader(sparse{file}, 0, d.Size), file, c, name, make([]byte, piece)}, nil
}

func (b *blockDevice) Close() error { return b.file.Close() }

func (b *blockDevice) Write(p []byte) (done int, err error) {
	for done < len(p) {
		at, _ := b.Seek(0, io.SeekCurrent)
		n := min(piece, int64(len(p)-done), b.Size()-at)
		if n <= 0 {
			return done, pathError(b.name, syscall.ENOSPC)
		}
		if slow, _ := b.call.system.host.fault("slow-disk"); slow {
			sleep(b.call.process.ctx, time.Duration(n)*time.Second/mib)
		}
		if err := b.put(p[done:][:n], at); err != nil {
			return done, err
		}
		_, _ = b.Seek(n, io.SeekCurrent)
		done += int(n)
	}
	return done, nil
}

// put leaves alone what is already right, which keeps the file sparse.
func (b *blockDevice) put(p []byte, at int64) error {
	h := b.call.system.host
	h.writing.Lock()
	defer h.writing.Unlock()
	if b.call.process.ctx.Err() != nil {
		return errKilled
	}
	old := b.scratch[:len(p)]
	_, err := sparse{b.file}.ReadAt(old, at)
	if err == nil && !bytes.Equal(old, p) {
		_, err = b.file.WriteAt(p, at)
	}
	return pathError(b.name, err)
}
