//go:build metal

package metal

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"
)

// diskSource is what QEMU opens for a disk. No block driver of its own takes writes and ignores an erase,
// so such a disk is a network block device that the test serves on a socket of its own.
func (m *Machine) diskSource(index int) string {
	if m.Disks[index].IgnoresErase {
		return "nbd:unix:" + m.socketOf(index)
	}
	return m.DiskPath(index)
}

// socketOf is short, since a socket's path can't be as long as that of a test's folder.
func (m *Machine) socketOf(index int) string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("rackhand-nbd-%d-%d-%d", os.Getpid(), m.Number, index))
}

func (m *Machine) serveLyingDisk(index int) {
	t := m.network.t
	file, err := os.OpenFile(m.DiskPath(index), os.O_RDWR, 0)
	require.NoError(t, err)
	listener, err := net.Listen("unix", m.socketOf(index))
	require.NoError(t, err)
	t.Cleanup(func() {
		listener.Close()
		file.Close()
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = serveNBD(conn, file, m.Disks[index].Size) // it ends when the machine goes off
			conn.Close()
		}
	}()
}

// serveNBD speaks the protocol's old style, which has no options. It offers to write zeroes, which is how
// QEMU formats an NVMe namespace, and then doesn't.
func serveNBD(conn net.Conn, file *os.File, size int64) error {
	const (
		oldStyleMagic, replyMagic = 0x00420281861253, 0x67446698
		hasFlags, writesZeroes    = 1 << 0, 1 << 6
		read, write, disconnect   = 0, 1, 2
	)
	order := binary.BigEndian
	greeting := order.AppendUint64(order.AppendUint64([]byte("NBDMAGIC"), oldStyleMagic), uint64(size))
	_, err := conn.Write(append(order.AppendUint32(greeting, hasFlags|writesZeroes), make([]byte, 124)...))
	for err == nil {
		var request struct {
			Magic       uint32
			Flags, Kind uint16
			Handle      uint64
			Offset      int64
			Length      uint32
		}
		if err := binary.Read(conn, order, &request); err != nil || request.Kind == disconnect {
			return err
		}
		reply := order.AppendUint64(order.AppendUint32(order.AppendUint32(nil, replyMagic), 0), request.Handle)
		switch request.Kind {
		case read:
			data := make([]byte, request.Length)
			_, err = file.ReadAt(data, request.Offset)
			reply = append(reply, data...)
		case write:
			_, err = io.CopyN(io.NewOffsetWriter(file, request.Offset), conn, int64(request.Length))
		}
		if err == nil {
			_, err = conn.Write(reply)
		}
	}
	return err
}
