package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
	"gopkg.in/yaml.v3"
)

// Memory is a system that the firmware loaded from the network.
type Memory struct {
	// Files are put in an empty root. Its SSH server takes /etc/rackhand/host_key and /etc/rackhand/authorized_keys.
	Files            map[string][]byte
	Netmask, Gateway string // dotted, from the lease; may be empty
}

// load starts what the firmware chooses.
func (s *system) load() error {
	if firmware := s.host.config.Firmware; firmware != nil {
		if memory := firmware(s.ctx); memory != nil {
			return s.loadMemory(memory)
		}
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	fmt.Fprintln(s.port, "Booting from the disk")
	// A real system keeps /run in memory, so a reboot clears such files as /run/reboot-required.
	if err := errors.Join(s.root.RemoveAll("run"), s.root.Mkdir("run", 0o755)); err != nil {
		return err
	}
	return s.loadDisk()
}

func (s *system) loadMemory(m *Memory) error {
	s.root, s.units = s.host.ramRoot, nil
	if err := empty(s.root); err != nil {
		return err
	}
	for name, content := range m.Files {
		name = "." + absolute("/", name)
		if err := errors.Join(s.root.MkdirAll(path.Dir(name), 0o755),
			s.root.WriteFile(name, content, 0o600)); err != nil {
			return err
		}
	}
	s.route(m.Netmask, m.Gateway)
	return s.useKeys(m.Files["/etc/rackhand/host_key"],
		strings.Split(string(m.Files["/etc/rackhand/authorized_keys"]), "\n"))
}

func (s *system) loadDisk() error {
	h := s.host
	bootable := len(h.config.Disks) == 0 && !h.config.Blank
	for _, d := range h.config.Disks {
		valid, seed := examine(h.DiskPath(d.Serial))
		if seed != nil {
			return s.cloudInit(seed)
		}
		bootable = bootable || valid
	}
	if !bootable {
		return errors.New("no bootable disk")
	}
	if h.config.AuthorizedKey != nil {
		s.authorized = []ssh.PublicKey{h.config.AuthorizedKey}
	}
	key, err := loadKey(filepath.Join(h.config.Dir, "host_key"))
	if err == nil {
		h.setKey(key)
	}
	return err
}

// cloudInit takes the keys from a NoCloud seed. A new instance starts with none of the old one's files.
func (s *system) cloudInit(seed map[string][]byte) error {
	var meta struct {
		ID string `yaml:"instance-id"`
	}
	var user struct {
		HostKeys map[string]string `yaml:"ssh_keys"`
		Users    []struct {
			Keys []string `yaml:"ssh_authorized_keys"`
		}
	}
	if err := errors.Join(yaml.Unmarshal(seed["meta-data"], &meta),
		yaml.Unmarshal(seed["user-data"], &user)); err != nil {
		return err
	}
	last := filepath.Join(s.host.config.Dir, "instance-id")
	if id, err := os.ReadFile(last); err != nil || string(id) != meta.ID {
		if err := empty(s.root); err != nil {
			return err
		}
		if err := os.WriteFile(last, []byte(meta.ID), 0o600); err != nil {
			return err
		}
	}
	var authorized []string
	for _, u := range user.Users {
		authorized = append(authorized, u.Keys...)
	}
	return s.useKeys([]byte(user.HostKeys["ed25519_private"]), authorized)
}

func (s *system) useKeys(hostKey []byte, authorized []string) error {
	for _, line := range authorized {
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
			s.authorized = append(s.authorized, key)
		}
	}
	key, err := ssh.ParsePrivateKey(hostKey)
	if err == nil {
		s.host.setKey(key)
	}
	return err
}

func (h *Host) setKey(key ssh.Signer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.key = key
}

func openRoot(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	if err := makeStandardFolders(root); err != nil {
		root.Close()
		return nil, err
	}
	return root, nil
}

// makeStandardFolders makes the folders that every system has.
func makeStandardFolders(root *os.Root) error {
	return each([]string{
		home, "/etc/default", wantsDir, "/opt", "/run", "/srv", "/tmp", "/usr/local/bin", "/var/lib", "/var/log",
	},
		func(dir string) error { return root.MkdirAll("."+dir, 0o755) })
}

func empty(root *os.Root) error {
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		err = errors.Join(err, root.RemoveAll(entry.Name()))
	}
	return errors.Join(err, makeStandardFolders(root))
}
