package process

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func suspended(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return false
	}
	// The state follows the program's name, which is in brackets and may itself hold any text.
	rest := string(stat[strings.LastIndex(string(stat), ")")+1:])
	return strings.HasPrefix(rest, " T") // not "t", which a process under strace shows at every system call
}

// CheckFileLock is Check for whoever holds an exclusive lock on the file. It doesn't open the file,
// since closing it again would drop this process's own POSIX locks.
func CheckFileLock(path string) error {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return nil //nolint:nilerr // nobody holds a file that isn't there
	}
	// Only the inode is compared: on btrfs and overlayfs, stat gives another device than this table does.
	inode := fmt.Sprintf(":%d", stat.Ino)
	// A row is like "1: POSIX ADVISORY WRITE 4242 fe:01:1837 120 120".
	for _, row := range table("/proc/locks") {
		if len(row) < 6 || row[3] != "WRITE" || !strings.HasSuffix(row[5], inode) {
			continue
		}
		pid, _ := strconv.Atoi(row[4]) // 0 is no process
		if err := Check(pid); err != nil {
			return err
		}
	}
	return nil
}

// CheckPort is Check for whoever has bound a "udp" or "tcp" port, on that IPv4 address or on all.
// Only root sees other users' sockets.
func CheckPort(protocol string, addr netip.Addr, port int) error {
	// The table has addresses as numbers in the processor's byte order.
	exact := fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(addr.AsSlice()), port)
	wildcard := fmt.Sprintf("00000000:%04X", port)
	const addressColumn, inodeColumn = 1, 9
	var sockets []string
	for _, row := range table("/proc/net/" + protocol) {
		if len(row) > inodeColumn && (row[addressColumn] == exact || row[addressColumn] == wildcard) {
			sockets = append(sockets, "socket:["+row[inodeColumn]+"]")
		}
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name()) // 0 is no process
		if err := Check(pid); err != nil && hasOpen(pid, sockets) {
			return err
		}
	}
	return nil
}

func hasOpen(pid int, targets []string) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(links, func(link string) bool {
		target, err := os.Readlink(link)
		return err == nil && slices.Contains(targets, target)
	})
}

// table splits a file of /proc into rows of words. One that can't be read has none.
func table(path string) (rows [][]string) {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		rows = append(rows, strings.Fields(line))
	}
	return rows
}
