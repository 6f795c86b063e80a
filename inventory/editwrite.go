package inventory

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Write replaces each file in one step, and keeps its mode and any symbolic link to it.
// It refuses if the inventory has changed since it was loaded.
func (e *Edit) Write() error {
	// Two runs that end together must not both find the files unchanged.
	folder, err := os.Open(filepath.Dir(realPath(e.of.Path)))
	if err != nil {
		return err
	}
	defer folder.Close()
	_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX) // some network file systems have no locks

	if e.of.Changed() {
		return errChanged
	}
	staged := make([]string, len(e.Files))
	for i, file := range e.Files {
		if staged[i], err = stage(realPath(file.Path), file.After); err != nil {
			return fmt.Errorf("%s can't be replaced: %w", file.Path, withoutPath(err))
		}
		defer os.Remove(staged[i])
	}
	for i, file := range e.Files {
		err := errChanged
		if hasSum(file.Path, hashOf([]byte(file.Before))) {
			err = replace(staged[i], realPath(file.Path))
		}
		if err != nil && i > 0 {
			return fmt.Errorf("only the files before %s were written: %w", file.Path, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// stage writes text to a new file beside path, with the same mode and owner.
func stage(path, text string) (string, error) {
	old, err := os.OpenFile(path, os.O_WRONLY, 0) // a rename would get round a file that is read-only
	if err != nil {
		return "", err
	}
	defer old.Close()
	info, err := old.Stat()
	if err != nil {
		return "", err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".rackhand-*.tmp")
	if err != nil {
		return "", err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && f.Chown(int(owner.Uid), int(owner.Gid)) != nil {
		_ = f.Chown(-1, int(owner.Gid)) // only root may give a file away, but a team's group should stay
	}
	_, err = f.WriteString(text)
	if err := errors.Join(err, f.Chmod(info.Mode().Perm()), f.Sync(), f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return f.Name(), nil
}

func replace(staged, path string) error {
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync() // at worst, a power cut brings back the old file whole
		folder.Close()
	}
	return nil
}
