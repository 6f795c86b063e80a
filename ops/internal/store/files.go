package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// makeFolder makes dir and any missing parents: private, or shared inside a set-group-ID folder.
// A folder that was there is given those modes only while it is empty.
func makeFolder(dir string) error {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return makeMissing(dir)
	} else if err != nil {
		return err
	}
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return fmt.Errorf("its folder is read-only: %w", err)
	}
	if entries, err := os.ReadDir(dir); err == nil && len(entries) == 0 && info.Mode()&fs.ModeSticky == 0 {
		// Only its owner may. The files are protected by their own modes either way.
		if err := os.Chmod(dir, folderMode(info)); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}

func makeMissing(dir string) error {
	parent := filepath.Dir(dir)
	info, err := os.Stat(parent)
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeMissing(parent); err != nil {
			return err
		}
		info, err = os.Stat(parent)
	}
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, folderMode(info)); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := os.Chmod(dir, folderMode(info)); err != nil {
		return err
	}
	return syncFolder(parent)
}

func shared(folder fs.FileInfo) bool { return folder.Mode()&fs.ModeSetgid != 0 }

func folderMode(like fs.FileInfo) fs.FileMode {
	if shared(like) {
		return 0o770 | fs.ModeSetgid
	}
	return 0o700
}

// makeFile makes an empty file that all who may use its folder can write, whatever the umask.
func makeFile(path string) error {
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	if shared(folder) {
		mode = 0o660
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	// One run under sudo must not lock the folder's owner out. Not every root may give files away.
	if owner, ok := folder.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 {
		_ = file.Chown(int(owner.Uid), int(owner.Gid))
	}
	return errors.Join(file.Chmod(mode), file.Close())
}

// syncFolder makes new names last. Like SQLite, it does without where a folder can't be synced.
func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err == nil {
		err = errors.Join(folder.Sync(), folder.Close())
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// refuseNetwork looks at dir or, if it is missing, at the folder that it would be made in.
func refuseNetwork(dir string, name func(*unix.Statfs_t) string) error {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	switch {
	case errors.Is(err, unix.EINTR):
		return refuseNetwork(dir, name)
	case errors.Is(err, unix.ENOENT) && dir != filepath.Dir(dir):
		return refuseNetwork(filepath.Dir(dir), name)
	case err == nil && name(&stat) != "":
		return fmt.Errorf("it is on %s, where SQLite's locks can't be trusted. Set store: to a folder on a local disk",
			name(&stat))
	}
	return err
}
