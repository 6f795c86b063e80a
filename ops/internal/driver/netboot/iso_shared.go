package netboot

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/fat16"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

const (
	cdSector = 2048
	// The room for a node's own files. GRUB skips the line ends that fill the first, and the kernel the zeros that fill
	// the second.
	configRoom  = 8 << 10
	overlayRoom = 128 << 10

	configPath = "boot/grub/grub.cfg"
	// espName is a FAT file system inside the CD's, since UEFI firmware can read no other.
	espName = "efi.img"
)

// The marks begin the room for a node's own files, which are longer and so cover them.
var configMark, overlayMark = []byte(rand.Text()), []byte(rand.Text())

// sharedISO is a profile's CD, with empty room for a node's own files. Its file has no name, so a crash leaves nothing.
type sharedISO struct {
	file                      *os.File
	size, configAt, overlayAt int64

	key   string
	users int
}

// sharedISOs holds those that are in use, by the names, sizes and times of their files.
var sharedISOs = struct {
	sync.Mutex
	open map[string]*sharedISO
}{open: map[string]*sharedISO{}}

// openSharedISO builds the CD unless it is in use already. The caller releases it.
func openSharedISO(c *bootConfig) (*sharedISO, error) {
	shim, grub, err := signedPrograms(c.profile, cdGRUBFile)
	if err != nil {
		return nil, err
	}
	var key string
	for _, path := range append([]string{shim, grub, c.profile.Kernel}, c.profile.Initrd...) {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		key += fmt.Sprintf("%q %d %d\n", path, info.Size(), info.ModTime().UnixNano())
	}
	sharedISOs.Lock()
	defer sharedISOs.Unlock()
	s := sharedISOs.open[key]
	if s == nil {
		s = &sharedISO{key: key}
		if err := s.build(shim, grub, c.files); err != nil {
			return nil, fmt.Errorf("making the CD of profile %s in %s: %w", c.profile.Name, os.TempDir(), err)
		}
		sharedISOs.open[key] = s
	}
	s.users++
	return s, nil
}

func (s *sharedISO) release() {
	sharedISOs.Lock()
	defer sharedISOs.Unlock()
	s.users--
	if s.users == 0 {
		delete(sharedISOs.open, s.key)
		_ = s.file.Close() // nothing in it is wanted any more
	}
}

func (s *sharedISO) build(shim, grub string, files []bootFile) error {
	work, err := os.MkdirTemp("", "rackhand-iso-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	tree := filepath.Join(work, "tree")
	if err := writeTree(tree, files); err != nil {
		return err
	}
	if err := writeESP(filepath.Join(tree, espName), shim, grub); err != nil {
		return err
	}
	if s.file, err = os.Create(filepath.Join(work, "iso")); err != nil {
		return err
	}
	if err := s.pack(tree); err != nil {
		return errors.Join(err, s.file.Close())
	}
	return nil
}

func writeTree(tree string, files []bootFile) error {
	for name, data := range map[string][]byte{
		".disk/info": []byte("rackhand\n"), // Debian's GRUB knows its CD by this file
		configPath:   slices.Concat(configMark, bytes.Repeat([]byte("\n"), configRoom)),
		overlayName:  slices.Concat(overlayMark, make([]byte, overlayRoom)),
	} {
		path := filepath.Join(tree, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
			return err
		}
	}
	for _, f := range files {
		if f.name == overlayName {
			continue
		}
		to, err := os.Create(filepath.Join(tree, f.name))
		if err != nil {
			return err
		}
		if err := copyAndClose(to, f.path); err != nil {
			return err
		}
	}
	return nil
}

func copyAndClose(to io.WriteCloser, path string) error {
	from, _, err := openFile(path)
	if err == nil {
		defer from.Close()
		// The FAT writer walks a file's clusters for each write, so it gets few and large ones.
		_, err = io.CopyBuffer(to, struct{ io.Reader }{from}, make([]byte, 1<<20))
	}
	return errors.Join(err, to.Close())
}

func writeESP(path, shim, grub string) error {
	const size = 10 << 20
	image, err := os.Create(path)
	if err != nil {
		return err
	}
	defer image.Close()
	if err := image.Truncate(size); err != nil {
		return err
	}
	fat, err := fat16.Create(file.New(image, false), size, 0, 512, "RACKHAND", true)
	if err != nil {
		return err
	}
	if err := fat.Mkdir("/EFI/BOOT"); err != nil {
		return err
	}
	for _, f := range []bootFile{{"BOOTX64.EFI", shim}, {shimNext, grub}} {
		to, err := fat.OpenFile("/EFI/BOOT/"+f.name, os.O_CREATE|os.O_RDWR)
		if err != nil {
			return err
		}
		if err := copyAndClose(to, f.path); err != nil {
			return err
		}
	}
	return nil
}

// pack writes the tree to the file, and finds where the room for a node's own files has gone.
func (s *sharedISO) pack(tree string) error {
	cd, err := iso9660.Create(file.New(s.file, false), 0, 0, cdSector, tree)
	if err != nil {
		return err
	}
	if err := cd.Finalize(iso9660.FinalizeOptions{
		RockRidge: true, VolumeIdentifier: "RACKHAND",
		ElTorito: &iso9660.ElTorito{Entries: []*iso9660.ElToritoEntry{{Platform: iso9660.EFI, BootFile: espName}}},
	}); err != nil {
		return err
	}
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	s.size = (info.Size() + cdSector - 1) / cdSector * cdSector
	if err := s.file.Truncate(s.size); err != nil {
		return err
	}
	return s.findRoom()
}

// findRoom looks for the marks, since go-diskfs can't read the folders of a CD that has one named like .disk.
func (s *sharedISO) findRoom() error {
	head := make([]byte, max(len(configMark), len(overlayMark)))
	for at := int64(0); s.configAt == 0 || s.overlayAt == 0; at += cdSector {
		if _, err := s.file.ReadAt(head, at); err != nil {
			return fmt.Errorf("looking for the room for a node's own files: %w", err)
		}
		switch {
		case bytes.HasPrefix(head, configMark):
			s.configAt = at
		case bytes.HasPrefix(head, overlayMark):
			s.overlayAt = at
		}
	}
	return nil
}
