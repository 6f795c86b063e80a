package netboot

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
)

// newOverlay makes a host key, and the initrd that hands it to an in-memory system.
func newOverlay(authorizedKeys []string, port int) (archive []byte, hostKey string, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, "", err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return nil, "", err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return nil, "", err
	}
	var authorized string
	for _, line := range authorizedKeys {
		authorized += strings.TrimSpace(line) + "\n"
	}
	const dir, file = 0o040000, 0o100000
	for i, entry := range []struct {
		name string
		mode int
		body string
	}{
		{"etc", dir | 0o755, ""}, // the kernel makes no parents
		{"etc/rackhand", dir | 0o755, ""},
		{"etc/rackhand/host_key", file | 0o600, string(pem.EncodeToMemory(block))},
		{"etc/rackhand/authorized_keys", file | 0o644, authorized},
		{"etc/rackhand/port", file | 0o644, fmt.Sprintln(port)},
		{"TRAILER!!!", 0, ""},
	} {
		// A newc header: inode, mode, owner, group, links, time, size, four device numbers, name size, checksum.
		archive = append(archive, "070701"...)
		for _, field := range []int{
			i + 1, entry.mode, 0, 0, 1, 0, len(entry.body), 0, 0, 0, 0, len(entry.name) + 1, 0,
		} {
			archive = fmt.Appendf(archive, "%08X", field)
		}
		for _, part := range []string{entry.name + "\x00", entry.body} {
			archive = append(archive, part...)
			archive = append(archive, padding(int64(len(archive)))...)
		}
	}
	return archive, keyLine(key), nil
}

// padding takes size to a multiple of 4. The kernel finds an archive only at such an offset.
func padding(size int64) []byte { return make([]byte, -size&3) }

func keyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
